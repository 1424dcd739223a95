#include "cli/label_options.h"

#include <ctype.h>

#include "base/text.h"
#include "host/process/labels.h"
#include "profile/profile.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_LABEL 1024

/* The host may go by another name. The rest differ from sample to sample. */
static bool is_reserved(const char *label)
{
	static const char *const keys[] = { LABEL_PROCESS, LABEL_THREAD,     LABEL_SERVICE,
					    LABEL_UNIT,	   LABEL_EXECUTABLE, LABEL_CONTAINER,
					    LABEL_POD,	   LABEL_NAMESPACE,  LABEL_PID,
					    LABEL_TID,	   LABEL_CPU };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *rest = text_after(label, keys[i]);

		if (rest && *rest == '=')
			return true;
	}
	return text_after(label, "__");
}

const char *option_label(const char *text, void *field)
{
	size_t length = strspn(text, KEY_CHARACTERS);

	if (!length || text[length] != '=' || isdigit((unsigned char)*text))
		return "KEY=VALUE, with a key of letters, digits and underscores, and no digit "
		       "first";
	if (is_reserved(text))
		return "a key that pilotlight and the back ends do not set themselves";
	if (strlen(text) > MAX_LABEL || ((string_list *)field)->count == MAX_FIXED_LABELS)
		return "at most 32 labels, of at most 1024 bytes";
	return option_strings(text, field);
}

const char *option_service_rule(const char *text, void *field)
{
	const char *equals = strrchr(text, '=');

	if (!equals || equals == text || !equals[1])
		return "CGROUP-GLOB=NAME, such as /batch.slice/*=batch";
	return option_strings(text, field);
}
