#include "profile/frames.h"

#include <fnmatch.h>

#include "base/text.h"

enum frame_class {
	CLASS_OTHER,
	CLASS_MARKER,
	CLASS_MANAGED,
	CLASS_GENERATED,
	CLASS_VM,
	CLASS_EVALUATOR,
};

/*
 * These go by name, since a stored profile has nothing else. A program that has an interpreter
 * linked into it is not among the files, so its own functions are never hidden.
 */
static const char *const vm_files[] = { "python[0-9]*", "python",    "libpython[0-9]*",
					"php",		"php[0-9]*", "php-*",
					"libphp*",	"ruby",	     "ruby[0-9]*",
					"libruby[-.]*", "node",	     "nodejs",
					"libnode.so*" };
static const char *const evaluators[] = { "_PyEval_EvalFrameDefault*", "execute_ex*", "vm_exec*",
					  "rb_vm_exec*", "Builtins_*" };

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

bool frames_are_chosen(const struct profile *profile, enum frame_choice choice)
{
	for (size_t i = 0; choice != FRAMES_ALL && i < intern_count(&profile->locations); i++)
		if (profile_location(profile, i)->kind == FRAME_MANAGED)
			return true;
	return choice == FRAMES_MANAGED;
}

static enum frame_class class_of(const struct profile *profile,
				 const struct stored_location *location, const bool *is_vm)
{
	switch (location->kind) {
	case FRAME_MARKER:
		return CLASS_MARKER;
	case FRAME_MANAGED:
		return CLASS_MANAGED;
	case FRAME_JIT:
		return CLASS_GENERATED;
	case FRAME_NATIVE:
		if (matches_any(
			    evaluators, ARRAY_SIZE(evaluators),
			    profile_line_name(profile, location->lines[location->line_count - 1])))
			return CLASS_EVALUATOR;
		return is_vm[location->mapping] ? CLASS_VM : CLASS_OTHER;
	default:
		return CLASS_OTHER;
	}
}

uint8_t *frames_classify(const struct profile *profile)
{
	CLEANUP(freep) bool *is_vm = calloc(intern_count(&profile->mappings), sizeof(*is_vm));
	uint8_t *classes = is_vm ? calloc(intern_count(&profile->locations) + 1, 1) : NULL;

	for (size_t i = 0; classes && i < intern_count(&profile->mappings); i++)
		is_vm[i] = matches_any(
			vm_files, ARRAY_SIZE(vm_files),
			path_name(profile_string(profile, profile_mapping(profile, i)->path)));
	for (size_t i = 0; classes && i < intern_count(&profile->locations); i++)
		classes[i] = class_of(profile, profile_location(profile, i), is_vm);
	return classes;
}

/* Generated code is the VM's own if nothing else has called it. */
static bool is_plumbing(const uint8_t *classes, const uint32_t *location, const uint32_t *root)
{
	while (location < root && classes[*location] == CLASS_GENERATED)
		location++;
	return classes[*location] >= CLASS_MANAGED;
}

static size_t choose_usual(const uint8_t *classes, const struct profile_sample *sample,
			   uint32_t *kept)
{
	const uint32_t *locations = sample->locations;
	size_t innermost = sample->depth, outermost = 0, count = 0;

	for (size_t i = 0; i < sample->depth; i++)
		if (classes[locations[i]] == CLASS_MANAGED) {
			innermost = MIN(innermost, i);
			outermost = i;
		}

	size_t end = outermost + 1;

	while (end < sample->depth && (classes[locations[end]] == CLASS_EVALUATOR ||
				       classes[locations[end]] == CLASS_GENERATED))
		end++;
	for (size_t i = 0; i < sample->depth; i++)
		if (i <= innermost || i >= end || classes[locations[i]] == CLASS_MANAGED ||
		    !is_plumbing(classes, &locations[i], &locations[sample->depth - 1]))
			kept[count++] = locations[i];
	return count;
}

size_t frames_choose(const uint8_t *classes, enum frame_choice choice,
		     const struct profile_sample *sample, uint32_t *kept)
{
	size_t count = 0, managed = 0;

	if (choice == FRAMES_USUAL)
		return choose_usual(classes, sample, kept);
	for (size_t i = 0; i < sample->depth; i++) {
		enum frame_class class = classes[sample->locations[i]];

		managed += class == CLASS_MANAGED;
		if (class == CLASS_MARKER || (class == CLASS_MANAGED) == (choice == FRAMES_MANAGED))
			kept[count++] = sample->locations[i];
	}
	return choice == FRAMES_MANAGED && !managed ? 0 : count;
}
