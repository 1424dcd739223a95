#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "host/file/script.h"

#include <cmocka.h>

/* Each space ends a word. Gives "" for none. */
static const char *script_of(const char *line)
{
	static char words[256];
	size_t size = strlen(line);

	for (size_t i = 0; i < size; i++)
		words[i] = (char)(line[i] == ' ' ? '\0' : line[i]);
	return script_in(words, size) ?: "";
}

static void script_follows_the_options(UNUSED void **state)
{
	static const char *const lines[] = {
		"/bin/sh job secret ",
		"bash -euo pipefail +x --norc -- job ",
		"/usr/bin/python3.11 -uB -X dev -Wignore job -c secret ",
		"perl -w -I lib -MPOSIX job ",
		"python3.13t job ",
		"perl -d:NYTProf job ",
		"ruby -W0 -W:no-deprecated job ",
		"ruby3.1 --yjit -r set job ",
		"node --max-old-space-size=64 --no-warnings -r hook job ",
		"php8.2 -d a=b -f job secret ",
		"awk -v key=secret -F: -fjob input ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_string_equal(script_of(lines[i]), "job");
}

static void no_argument_is_taken_for_a_script(UNUSED void **state)
{
	static const char *const lines[] = {
		"",
		"cat secret ",
		"shred secret ",
		"sh4-linux-gnu-gcc secret ",
		"node2nix secret ",
		"sh -c secret secret ",
		"bash -xec secret ",
		"bash -s secret ",
		"bash --rcfile secret ",
		"python3 -m json.tool secret ",
		"python3 -ucsecret secret ",
		"python3 - secret ",
		"python3 -- - secret ",
		"perl -lne secret secret ",
		"perl -pi.bak -E secret ",
		"perl -de0 secret ",
		"ruby -e secret ",
		"ruby -We secret ",
		"ruby -Kue secret ",
		"node --eval=secret secret ",
		"node --title secret ",
		"node -p secret ",
		"php -r secret ",
		"php -- secret ",
		"tclsh -- secret ",
		"awk secret secret ",
		"awk -- secret ",
		"sh cut-sho",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_string_equal(script_of(lines[i]), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(script_follows_the_options),
		cmocka_unit_test(no_argument_is_taken_for_a_script),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
