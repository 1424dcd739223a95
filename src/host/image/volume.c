#include "host/image/volume.h"

#include "runtime/recognise.h"

#define SMALL (512 * KIB) /* such a volume may grow old */

enum volume_state volume_state(struct volume *volume, const struct volume_limits *limits,
			       size_t own_bytes, uint64_t now)
{
	size_t bytes = own_bytes;

	volume->begun_at = volume->begun_at ?: now;
	for (size_t i = 0; i < LANGUAGES; i++)
		bytes += volume->modules[i] ? intern_footprint(&volume->modules[i]->functions) : 0;
	if (bytes < (now > volume->begun_at + limits->longest ? SMALL : limits->bytes))
		return VOLUME_OPEN;
	return now < volume->begun_at + limits->shortest ? VOLUME_FULL : VOLUME_DONE;
}

struct module *volume_module(struct volume *volume, struct modules *modules, enum language language)
{
	if (!volume->modules[language])
		volume->modules[language] = modules_make(modules, language_runtime_id(language));
	return volume->modules[language];
}

void volume_release(struct volume *volume)
{
	for (size_t i = 0; i < LANGUAGES; i++)
		module_unref(TAKE(volume->modules[i]));
}
