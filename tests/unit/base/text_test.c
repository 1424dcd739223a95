#include <setjmp.h>
#include <stdarg.h>

#include "base/text.h"

#include <cmocka.h>

static void assert_cleaned(const char *text, const char *expected)
{
	char copy[64];

	snprintf(copy, sizeof(copy), "%s", text);
	text_clean(copy, strlen(copy));
	assert_string_equal(copy, expected);
}

static void printable_text_is_left_alone(UNUSED void **state)
{
	assert_cleaned("a ~;é€語🔥", "a ~;é€語🔥");
}

static void control_characters_are_replaced(UNUSED void **state)
{
	assert_cleaned("a\n\t\x1b[\x7f", "a???[?");
	assert_cleaned("\xc2\x9b", "??");
}

static void invalid_utf8_is_replaced_byte_by_byte(UNUSED void **state)
{
	assert_cleaned("\xff\x80", "??");
	assert_cleaned("cut\xe2\x82", "cut??");
	assert_cleaned("\xe2\x82z", "??z");
	assert_cleaned("\xe0\x80\xaf", "???");	    /* overlong */
	assert_cleaned("\xed\xa0\x80", "???");	    /* a surrogate */
	assert_cleaned("\xf4\x90\x80\x80", "????"); /* beyond Unicode */
}

static void an_affix_longer_than_the_text_does_not_match(UNUSED void **state)
{
	assert_string_equal(text_after("a.so", "a."), "so");
	assert_null(text_after("a", "a."));
	assert_true(text_ends_with("a.so", ".so"));
	assert_false(text_ends_with("so", ".so"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printable_text_is_left_alone),
		cmocka_unit_test(control_characters_are_replaced),
		cmocka_unit_test(invalid_utf8_is_replaced_byte_by_byte),
		cmocka_unit_test(an_affix_longer_than_the_text_does_not_match),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
