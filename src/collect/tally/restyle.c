#include "collect/tally/restyle.h"

#include "base/text.h"
#include "profile/merge.h"

struct restyler {
	enum demangle_style style;
	struct buffer room;
};

static const char *restyle(void *context, const char *name, const char *raw)
{
	struct restyler *restyler = context;
	const char *readable = demangle(raw, restyler->style, &restyler->room);

	if (readable != raw || restyler->style == DEMANGLE_NONE)
		return readable;
	/*
	 * It is as the source spells it, and the full form has its type arguments. Other names
	 * stay, such as strlen for the linker's __GI_strlen.
	 */
	if (restyler->style == DEMANGLE_FULL)
		return strpbrk(raw, "<[") ? raw : name;
	return name;
}

int profile_restyle(const struct profile *profile, enum demangle_style style, struct profile **ret)
{
	CLEANUP(profile_freep) struct profile *copy = NULL;
	struct restyler restyler = { style };
	int r = profile_merge(&copy, profile,
			      &(struct merge_options){ .rename = restyle, .context = &restyler });

	buffer_release(&restyler.room);
	if (r == 0)
		*ret = TAKE(copy);
	return r;
}
