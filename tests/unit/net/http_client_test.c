#include <setjmp.h>
#include <stdarg.h>

#include "net/http_client.h"

#include <cmocka.h>

static void adds_a_path_once_and_before_the_query(UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ "http://host", "/Push", "http://host/Push" },
		{ "http://host:1//", "/Push", "http://host:1/Push" },
		{ "https://host/under/?a=/b", "/Push", "https://host/under/Push?a=/b" },
		{ "http://host/Push", "/Push", "http://host/Push" },
		{ "http://host/Push/", "/Push", "http://host/Push" },
		{ "http://host/in/", "", "http://host/in/" },
		{ "http://h", "/longer/than/the/url", "http://h/longer/than/the/url" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(freep) char *url = http_url_with(cases[i][0], cases[i][1]);

		assert_null(http_check_url(cases[i][0]));
		assert_string_equal(url, cases[i][2]);
	}
}

static void refuses_other_schemes_and_credentials(UNUSED void **state)
{
	static const char *const urls[] = { "",		  "host:4040",	"file:///tmp/x",
					    "http://",	  "http://:1",	"http:///in",
					    "http://a b", "http://a\n", "https://me:secret@host" };

	for (size_t i = 0; i < ARRAY_SIZE(urls); i++)
		assert_non_null(http_check_url(urls[i]));
	assert_null(http_check_url("HTTPS://[::1]:443/me@home"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(adds_a_path_once_and_before_the_query),
		cmocka_unit_test(refuses_other_schemes_and_credentials),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
