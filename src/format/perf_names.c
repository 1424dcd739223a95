#include "format/perf_names.h"

#include "base/text.h"

enum frame_kind perf_mapping_kind(const char *path)
{
	static const char *const in_user_space[] = { "[vdso", "[vsyscall", "[vvar", "[uprobes",
						     "[heap", "[stack",	   "[anon", "[unknown" };
	const char *name = path_name(path);

	if (text_after(path, "[jit") || text_equal(path, "//anon") ||
	    (text_after(name, "perf-") && text_ends_with(name, ".map")))
		return FRAME_JIT;
	if (text_equal(path, PYTHON_PATH) || text_equal(path, PHP_PATH) ||
	    text_equal(path, RUBY_PATH) || text_equal(path, JVM_PATH) || text_equal(path, V8_PATH))
		return FRAME_MANAGED;
	for (size_t i = 0; i < ARRAY_SIZE(in_user_space); i++)
		if (text_after(path, in_user_space[i]))
			return FRAME_NATIVE;
	if (*path == '[' || text_after(name, "vmlinux") || text_ends_with(name, ".ko") ||
	    strstr(name, ".ko."))
		return FRAME_KERNEL;
	return FRAME_NATIVE;
}

struct event_name perf_event_without_pmu(const char *name)
{
	const char *first = strchr(name, '/'), *last = strrchr(name, '/');
	struct event_name shared;

	/* Terms alone, as in "intel_pt//" or "cpu/event=0x3c/", mean nothing without their PMU. */
	if (!first || last - first < 2 || first[1 + strcspn(first + 1, "=,/")] == '=')
		snprintf(shared.text, sizeof(shared.text), "%s", name);
	else
		snprintf(shared.text, sizeof(shared.text), "%.*s%s%s", (int)(last - first - 1),
			 first + 1, last[1] && last[1] != ':' ? ":" : "", last + 1);
	return shared;
}

static bool begins_with_word(const char *name, const char *word)
{
	const char *rest = text_after(name, word);

	return rest && (!*rest || strchr(":/,", *rest) || text_ends_with(word, "/"));
}

bool perf_event_answers_to(const char *name, const char *wanted)
{
	return begins_with_word(name, wanted) ||
	       begins_with_word(perf_event_without_pmu(name).text, wanted);
}
