/* What grew and what shrank between two profiles, and which of it is more than sampling noise. */
#pragma once

#include "profile/breakdown.h"

enum normalization {
	NORMALIZE_TIME,	 /* as if both had lasted equally long */
	NORMALIZE_TOTAL, /* as if both had the same total: shares are compared */
	NORMALIZE_NONE,
};

enum side {
	BEFORE,
	AFTER,
};

enum verdict {
	VERDICT_NOISE,
	VERDICT_GREW,
	VERDICT_SHRANK,
};

/* A change counts only if it is at least this much of the thing itself, and of the profile. */
#define COMPARISON_MIN_CHANGE 0.05
#define COMPARISON_MIN_SHARE 0.005

struct change {
	struct amount amounts[2]; /* by side, as recorded */
	double before;		  /* scaled to the other side */
	double after;
	enum verdict verdict;
};

struct comparison_row {
	const struct subject *subject;
	struct change self;
	struct change total;
	double nearness; /* its total's growth, which counts half for each changed row below it */
};

struct comparison {
	struct profile *profile; /* both sides, each as the slice of its number */
	enum normalization normalization;
	struct amount totals[2];
	double scale; /* multiplies the values of BEFORE */
	bool compares_shares;
	double chance_of_after; /* that a sample of something unchanged is on that side */
	double threshold;	/* in standard deviations; less is noise */
	struct breakdown breakdown;
	/*
	 * One for each subject: what changed in itself, then what changed through its callees, then
	 * noise. In each part growth comes first, and the largest first.
	 */
	ARRAY(struct comparison_row) rows;
};

/*
 * Fills a zeroed comparison, which must be released also after a failure. Neither profile may be
 * empty, and NORMALIZE_TIME needs both durations. Fails as profile_merge() does.
 */
int comparison_build(struct comparison *comparison, const struct profile *before,
		     const struct profile *after, enum normalization normalization,
		     const struct breakdown_options *options);
void comparison_release(struct comparison *comparison);

/* How far the split of these samples lies from chance, in standard deviations. */
double split_deviations(const struct amount amounts[2], double chance_of_after);
/* Fills in the rest of a change from its `amounts`. */
void comparison_judge(const struct comparison *comparison, struct change *change);
/* The change that speaks for a row: its own, unless only its total is more than noise. */
const struct change *comparison_row_change(const struct comparison_row *row);
/* Growth as a fraction of what was there before; infinite for something new. */
double change_ratio(const struct change *change);
/* Whether it grew beyond noise, and by more than this fraction. */
bool change_exceeds(const struct change *change, double limit);

const char *verdict_name(enum verdict verdict);
const char *normalization_name(enum normalization normalization);
/* The enum normalization with this name, or -ENOENT. */
int normalization_parse(const char *name);
