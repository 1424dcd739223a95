#include "support.h"

static void check(enum demangle_style style, const char *name, const char *expected)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };

	assert_string_equal(demangle(name, style, &room), expected);
}

static void short_cplusplus_has_no_parameters_or_template_arguments(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back" },
		{ "_ZNK1A3getB5cxx11Ev", "A::get" },
		{ "_ZN12_GLOBAL__N_14workEi.cold", "(anonymous namespace)::work" },
		{ "_ZZNK1A3runEiENKUliE_clEi", "A::run::{lambda#1}::operator()" },
		{ "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<" },
		{ "_ZNK1AIiEltERKS0_", "A::operator<" },
		{ "_ZNK1AIiEgtIcEEbT_", "A::operator>" },
		{ "_ZNK1AIPFviEEptEv", "A::operator->" },
		{ "_ZN1AIXadL_ZltRK1BRK1CEEE1fEv", "A::f" },
		{ "_ZN1AIXltLi1ELi2EEE1fEv", "A::f" },
		{ "_ZN1AIXgtLi1ELi2EEE1fEv", "A::f" },
		{ "_ZN1AIXlsLi1ELi2EEE1fEv", "A::f" },
		{ "_ZN1AIXrsLi1ELi2EEE1fEv", "A::f" },
		{ "_ZN1AIXleLi1ELi2EEE1fEv", "A::f" },
		{ "_ZN1AIL1E1EE1fEv", "A::f" },
		{ "_ZN11my_operatorIiE1fEv", "my_operator::f" },
		{ "_ZThn8_N1AIiED1Ev", "non-virtual thunk to A::~A" },
		{ "_Znwm@plt", "operator new@plt" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check(DEMANGLE_SHORT, cases[i][0], cases[i][1]);
}

static void short_rust_has_no_hashes_or_arguments(UNUSED void **state)
{
	check(DEMANGLE_SHORT, "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123",
	      "core::fmt::write");
	check(DEMANGLE_SHORT,
	      "_ZN70_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$"
	      "4drop17h0123456789abcdefE",
	      "<alloc::vec::Vec as core::ops::drop::Drop>::drop");
	check(DEMANGLE_SHORT, "_RINvNtCs1234_4core3mem4swapFhEmE", "core::mem::swap");
}

static void d_is_demangled_in_both_styles(UNUSED void **state)
{
	check(DEMANGLE_FULL, "_D3app4shop5totalFiZi", "app.shop.total(int)");
	check(DEMANGLE_SHORT, "_D3app4shop5totalFiZi", "app.shop.total");
	check(DEMANGLE_SHORT, "_D3app__T3BoxTiZQh3getMxFZi", "app.Box.Box.get");
	check(DEMANGLE_SHORT, "_DYNAMIC", "_DYNAMIC");
}

static void short_go_has_no_type_arguments(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };
	const char *name = "main.(*List[go.shape.[]int]).Push";

	assert_string_equal(demangle_go_name(name, DEMANGLE_SHORT, &room),
			    "main.(*List[...]).Push");
	assert_string_equal(demangle_go_name(name, DEMANGLE_FULL, &room), name);
}

static void the_other_styles_leave_nothing_out(UNUSED void **state)
{
	check(DEMANGLE_FULL, "_ZNK1AIiE3getEPKc", "A<int>::get(char const*) const");
	check(DEMANGLE_FULL, "_ZN4core3fmt5write17h0123456789abcdefE",
	      "core::fmt::write::h0123456789abcdef");
	check(DEMANGLE_FULL, "helper.llvm.123", "helper.llvm.123");
	check(DEMANGLE_NONE, "_ZNK1AIiE3getEPKc", "_ZNK1AIiE3getEPKc");
}

static void other_names_lose_only_a_compilers_hash(UNUSED void **state)
{
	static const char *const names[] = { "main",	  "f",
					     "_Z",	  "_Zbroken",
					     "_R",	  "@plt",
					     "work.cold", "void org.llvm.A.<init>(int)" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		check(DEMANGLE_SHORT, names[i], names[i]);
	check(DEMANGLE_SHORT, "helper.llvm.123", "helper");
}

static void names_from_the_source_are_shortened_too(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };

	assert_string_equal(
		demangle_source_name("call<main()::<lambda(int)> >", DEMANGLE_SHORT, &room),
		"call");
	assert_string_equal(demangle_source_name("operator()<int>", DEMANGLE_SHORT, &room),
			    "operator()");
	assert_string_equal(demangle_source_name("f<int>", DEMANGLE_FULL, &room), "f<int>");
}

static void a_name_beyond_libibertys_own_limit_is_demangled(UNUSED void **state)
{
	char name[4096];

	snprintf(name, sizeof(name), "_ZN1AI3000x%02999dE1fEv", 0);
	check(DEMANGLE_SHORT, name, "A::f");
}

static void a_name_that_doubles_thirty_times_is_left_alone(UNUSED void **state)
{
	char name[1024] = "_Z1f1AIiiE";

	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRST"; *digit; digit++)
		snprintf(name + strlen(name), 16, "S_IS%c_S%c_E", *digit, *digit);
	check(DEMANGLE_FULL, name, name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_cplusplus_has_no_parameters_or_template_arguments),
		cmocka_unit_test(short_rust_has_no_hashes_or_arguments),
		cmocka_unit_test(d_is_demangled_in_both_styles),
		cmocka_unit_test(short_go_has_no_type_arguments),
		cmocka_unit_test(the_other_styles_leave_nothing_out),
		cmocka_unit_test(other_names_lose_only_a_compilers_hash),
		cmocka_unit_test(names_from_the_source_are_shortened_too),
		cmocka_unit_test(a_name_beyond_libibertys_own_limit_is_demangled),
		cmocka_unit_test(a_name_that_doubles_thirty_times_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
