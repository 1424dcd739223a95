#include "collect/live/summary.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "collect/live/runtimes.h"
#include "profile/waits.h"

#define TOP_FUNCTIONS 8

void print_progress(const struct sample_stats *stats, uint64_t elapsed, uint64_t duration)
{
	fprintf(stderr, "\r\033[KProfiling: %" PRIu64 " samples, %.0f s", stats->samples,
		(double)elapsed / SECOND);
	if (duration)
		fprintf(stderr, " of %g s", (double)duration / SECOND);
	fputs(". Ctrl-C ends it.\r", stderr);
}

void clear_progress(void)
{
	fputs("\r\033[K", stderr);
}

static void print_outcomes(const struct sample_stats *stats, const struct profile *profile)
{
	/* Rounded down, so that 100% means every one. */
	fprintf(stderr, "%" PRIu64 " samples in %.1f s, %.1f%% with a complete stack.\n",
		stats->samples, (double)profile->duration / SECOND,
		floor(stats_complete_share(stats) * 1000) / 10);
	for (enum stop stop = 0; stop < STOP_COUNT; stop++)
		if (stop_reason(stop) && stats->by_stop[stop])
			fprintf(stderr, "%8" PRIu64 " incomplete: %s\n", stats->by_stop[stop],
				stop_reason(stop));
	if (stats->lost)
		fprintf(stderr, "%8" PRIu64 " lost, because the profiler fell behind; lower -F\n",
			stats->lost);
	if (stats->filtered)
		fprintf(stderr, "%8" PRIu64 " left out by --comm or --module\n", stats->filtered);
}

/* As a shell needs it. */
static void print_quoted(const char *path)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+,:=@";
	const char *quote = path[strspn(path, plain)] ? "'" : "";
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%s", path);
	text_clean(text, strlen(text));
	fputs(quote, stderr);
	for (const char *letter = text; *letter; letter++)
		if (*letter == '\'')
			fputs("'\\''", stderr);
		else
			fputc(*letter, stderr);
	fputs(quote, stderr);
}

static void print_waits(const struct profile *profile)
{
	CLEANUP(profile_freep) struct profile *waits = NULL;

	if (profile_copy_time(profile, (struct time_choice){ TIME_OFF_CPU }, &waits) < 0)
		return;
	fprintf(stderr,
		"Threads waited for %.1f s, and rested for %.1f s; see 'report --time "
		"off-cpu'.\n\n",
		(double)waits->totals[waits->main_type] / SECOND,
		(double)waits->idle_hidden / SECOND);
	if (waits->totals[waits->main_type] &&
	    format_top_functions(waits, TOP_FUNCTIONS, stderr) == 0)
		fputc('\n', stderr);
}

void print_summary(const struct sample_stats *stats, const struct profile *profile,
		   const struct outputs *outputs)
{
	if (stats->samples)
		print_outcomes(stats, profile);
	else
		fputs("0 samples: nothing in scope used the CPU for long enough. Record for "
		      "longer, or raise -F.\n",
		      stderr);
	if (stats->samples > stats->filtered + stats->lost) {
		fputc('\n', stderr);
		(void)format_top_functions(profile, TOP_FUNCTIONS, stderr);
		fputc('\n', stderr);
		runtimes_print_advice(profile, stderr);
	}
	if (profile_has_waits(profile))
		print_waits(profile);
	for (size_t i = 0; i < outputs->paths.count; i++) {
		const char *path = outputs->paths.items[i];

		if (text_equal(path, "-"))
			continue;
		fputs("Wrote ", stderr);
		print_quoted(path);
		fprintf(stderr, ". Open it with: %s ", outputs_format(outputs, path)->viewer);
		print_quoted(path);
		fputc('\n', stderr);
	}
}
