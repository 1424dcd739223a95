#include <setjmp.h>
#include <stdarg.h>

#include "net/url.h"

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
		CLEANUP(freep) char *url = url_with_path(cases[i][0], cases[i][1]);

		assert_null(url_check(cases[i][0], (char[UPLOAD_HOST_SIZE]){ 0 }));
		assert_string_equal(url, cases[i][2]);
	}
}

static void refuses_other_schemes_and_credentials(UNUSED void **state)
{
	static const char *const urls[] = { "",		  "host:4040",	"file:///tmp/x",
					    "http://",	  "http://:1",	"http:///in",
					    "http://a b", "http://a\n", "https://me:secret@host" };
	char host[UPLOAD_HOST_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(urls); i++)
		assert_non_null(url_check(urls[i], host));
	assert_null(url_check("HTTPS://[::1]:443/me@home", host));
	assert_string_equal(host, "[::1]:443");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(adds_a_path_once_and_before_the_query),
		cmocka_unit_test(refuses_other_schemes_and_credentials),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
