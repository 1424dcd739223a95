#include "collect/live/runtimes.h"

#include <fnmatch.h>

#include "base/text.h"
#include "profile/stored.h"

#define NOTABLE_PERCENT 1 /* of all samples */
#define NOT_READ                                                                            \
	"its version or build is not supported, or --runtimes leaves it out, or this is a " \
	"capture; 'pilotlight check -p PID' tells which"

static const struct language_runtime runtimes[] = {
	{ "Node.js",
	  { "node", "nodejs", "libnode.so*" },
	  false,
	  "if its version is not supported, or --runtimes leaves out v8, or this is a capture, run "
	  "node with --perf-basic-prof --interpreted-frames-native-stack" },
	{ "Java",
	  { "java", "libjvm.so" },
	  false,
	  "run java with -XX:+PreserveFramePointer, and have it write its perf map with "
	  "'jcmd PID Compiler.perfmap' or -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
	{ ".NET", { "dotnet", "libcoreclr.so" }, false, "run it with DOTNET_PerfMapEnabled=1" },
	{ "Erlang", { "beam.smp" }, false, "run erl with +JPperf true" },
	{ "Python", { "python3", "python3.*", "libpython3*" }, true, NOT_READ },
	{ "PHP", { "php", "php[0-9]*", "php-*", "libphp*" }, true, NOT_READ },
	{ "Ruby", { "ruby", "ruby[0-9]*", "libruby[-.]*" }, true, NOT_READ },
};

const struct language_runtime unknown_runtime = {
	"Generated", .remedy = "have its runtime write /tmp/perf-PID.map or a jitdump"
};

const struct language_runtime *runtime_of_file(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		for (const char *const *pattern = runtimes[i].files; *pattern; pattern++)
			if (fnmatch(*pattern, path_name(path), 0) == 0)
				return &runtimes[i];
	return NULL;
}

/* The samples of one process. */
struct census {
	const struct language_runtime *runtime;
	int64_t in_runtime; /* that pass through its native code */
	int64_t named;	    /* through generated code with a name */
	int64_t nameless;   /* through generated code, none of it with a name */
};

/* `runtime_of` is by mapping. */
static void census_add(struct census *census, const struct profile *profile,
		       const struct profile_sample *sample,
		       const struct language_runtime *const *runtime_of)
{
	bool in_runtime = false, generated = false, named = false;

	for (size_t i = 0; i < sample->depth; i++) {
		const struct stored_location *location =
			profile_location(profile, sample->locations[i]);

		if (runtime_of[location->mapping]) {
			census->runtime = runtime_of[location->mapping];
			in_runtime = true;
		} else if (location->kind == FRAME_MANAGED) {
			named = true;
		} else if (location->kind == FRAME_JIT) {
			generated = true;
			named |= !text_equal(profile_line_name(profile, location->lines[0]),
					     "[jit]");
		}
	}
	if (!census->runtime && generated)
		census->runtime =
			runtime_of_file(profile_label_text(profile, sample, LABEL_PROCESS) ?: "");
	census->in_runtime += in_runtime ? sample->value : 0;
	census->named += named ? sample->value : 0;
	census->nameless += generated && !named ? sample->value : 0;
}

static int64_t census_lacking(const struct census *census)
{
	if (census->runtime && census->runtime->interprets && !census->named)
		return census->in_runtime;
	return census->nameless > census->named ? census->nameless : 0;
}

/* Fills `lacking`, which has an item for each runtime and a last one for the unknown. */
static void count_lacking(const struct profile *profile, int64_t *lacking)
{
	size_t mappings = intern_count(&profile->mappings);
	CLEANUP(freep)
	const struct language_runtime **runtime_of = calloc(mappings, sizeof(void *));
	CLEANUP(freep)
	struct census *censuses = calloc(intern_count(&profile->label_sets) + 1, sizeof(*censuses));
	CLEANUP(intern_release) struct intern pids = { 0 };

	if (!runtime_of || !censuses)
		return;
	for (size_t i = 0; i < mappings; i++)
		runtime_of[i] = runtime_of_file(profile_module(profile, i));
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		const struct stored_label *pid = profile_label(profile, &sample, LABEL_PID);
		int number = pid ? intern_add(&pids, &pid->number, sizeof(pid->number)) : -1;

		if (number >= 0)
			census_add(&censuses[number], profile, &sample, runtime_of);
	}
	for (const struct census *each = censuses; each < censuses + intern_count(&pids); each++)
		lacking[each->runtime ? (size_t)(each->runtime - runtimes)
				      : ARRAY_SIZE(runtimes)] += census_lacking(each);
}

void runtimes_print_advice(const struct profile *profile, FILE *out)
{
	int64_t lacking[ARRAY_SIZE(runtimes) + 1] = { 0 };

	count_lacking(profile, lacking);
	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++) {
		const struct language_runtime *runtime =
			i < ARRAY_SIZE(runtimes) ? &runtimes[i] : &unknown_runtime;
		double percent = 100 * (double)lacking[i] /
				 (double)MAX(profile->totals[profile->main_type], 1);

		if (percent >= NOTABLE_PERCENT)
			fprintf(out, "%s code has no names in %.0f%% of the samples: %s.\n",
				runtime->name, percent, runtime->remedy);
	}
}
