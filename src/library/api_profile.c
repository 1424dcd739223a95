/* The public view of a profile. */
#include "format/format.h"
#include "library/api.h"
#include "profile/stored.h"

void pilotlight_profile_free(struct pilotlight_profile *profile)
{
	if (profile)
		profile_free(profile->profile);
	free(profile);
}

uint64_t pilotlight_profile_count(const struct pilotlight_profile *profile,
				  enum pilotlight_outcome outcome)
{
	return (size_t)outcome < ARRAY_SIZE(profile->counts) ? profile->counts[outcome] : 0;
}

int pilotlight_profile_write(const struct pilotlight_profile *profile, const char *format,
			     FILE *out)
{
	API_CALL;
	const struct format *chosen = format ? format_by_name(format) : NULL;

	if (!chosen)
		return log_error(-EINVAL, "unknown format '%s'; the formats are %s",
				 format ? format : "", format_choices());

	int r = chosen->write(profile->profile, out);

	if (r == 0 && (fflush(out) != 0 || ferror(out)))
		r = last_error();
	return r < 0 ? log_error(r, "cannot write the profile: %m") : 0;
}

struct frames {
	ARRAY(struct pilotlight_frame) frames;
	ARRAY(const struct pilotlight_frame *) pointers; /* so that a frame can grow */
};

static void frames_release(struct frames *frames)
{
	free(frames->frames.items);
	free(frames->pointers.items);
}

static struct pilotlight_frame frame_of(const struct profile *profile,
					const struct stored_location *location, size_t level)
{
	struct stored_line line = location->lines[level];

	return (struct pilotlight_frame){
		.name = profile_line_name(profile, line),
		.binary =
			profile_string(profile, profile_mapping(profile, location->mapping)->path),
		.file = profile_string(profile, profile_function(profile, line.function)->file),
		.address = location->address,
		.line = line.line,
		.is_inlined = level + 1 < location->line_count,
		.is_kernel = location->kind == FRAME_KERNEL,
	};
}

static int frames_fill(struct frames *frames, const struct profile *profile,
		       const struct profile_sample *sample)
{
	int r = 0;

	frames->frames.count = frames->pointers.count = 0;
	for (size_t i = 0; i < sample->depth; i++) {
		const struct stored_location *location =
			profile_location(profile, sample->locations[i]);

		for (size_t level = 0; r == 0 && level < location->line_count; level++)
			r = array_push(&frames->frames, frame_of(profile, location, level));
	}
	for (size_t i = 0; r == 0 && i < frames->frames.count; i++)
		r = array_push(&frames->pointers, &frames->frames.items[i]);
	return r;
}

static const char *label_text(const struct profile *profile, const struct profile_sample *sample,
			      const char *key)
{
	const char *text = profile_label_text(profile, sample, key);

	return text ? text : "";
}

int pilotlight_profile_walk(const struct pilotlight_profile *profile, pilotlight_visitor *visit,
			    void *context)
{
	API_CALL;
	CLEANUP(frames_release) struct frames frames = { 0 };
	const struct profile *stored = profile->profile;
	int r = 0;

	for (size_t i = 0; r == 0 && i < profile_sample_count(stored); i++) {
		struct profile_sample sample = profile_sample(stored, i);
		const struct stored_label *pid = profile_label(stored, &sample, LABEL_PID);

		if (frames_fill(&frames, stored, &sample) < 0)
			return log_error(-ENOMEM, "cannot walk the profile: %m");
		r = visit(
			&(struct pilotlight_stack){
				.samples = sample.values[profile_count_type(stored)],
				.cpu_nanoseconds = sample.value,
				.process = label_text(stored, &sample, LABEL_PROCESS),
				.thread = label_text(stored, &sample, LABEL_THREAD),
				.pid = pid ? (pid_t)pid->number : 0,
				.depth = frames.pointers.count,
				.frames = frames.pointers.items,
			},
			context);
	}
	return r;
}
