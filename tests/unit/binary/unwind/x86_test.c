#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/unwind/x86_64/x86.h"
#include "subject.h"

static bool does_as_objdump_says(const struct x86_instruction *instruction, const char *text)
{
	static const char *const mnemonics[] = {
		[X86_PUSH] = "push", [X86_PUSH_MEMORY] = "push", [X86_POP] = "pop",
		[X86_CALL] = "call", [X86_JUMP] = "jmp",	 [X86_BRANCH] = "j",
	};
	bool reads_only = strstr(text, "cmp") || strstr(text, "test");
	bool writes_sp = !reads_only && (strstr(text, ",%rsp\n") || strstr(text, ",%esp\n"));
	bool writes_fp = !reads_only && (strstr(text, ",%rbp\n") || strstr(text, ",%ebp\n"));
	enum x86_action action = instruction->action;

	if (action < ARRAY_SIZE(mnemonics) && mnemonics[action])
		return strstr(text, mnemonics[action]);
	if (writes_sp)
		return action == X86_ADD_TO_SP || action == X86_SET_SP;
	return !writes_fp || instruction->reg == R_FP;
}

static void what_is_decoded_agrees_with_objdump(UNUSED void **state)
{
	/* NOLINTNEXTLINE(cert-env33-c): a fixed command */
	FILE *listing = popen("objdump -d --insn-width=16 " LIBRARY("ld-linux-x86-64.so.2"), "r");
	size_t decoded = 0;
	char line[512];

	assert_non_null(listing);
	while (fgets(line, sizeof(line), listing)) {
		char *hex = strchr(line, '\t');
		char *text = hex ? strchr(hex + 1, '\t') : NULL;
		uint8_t bytes[2 * X86_MAX_LENGTH] = { 0 };
		size_t length = 0;

		if (!text)
			continue;
		for (hex++; *hex != ' ' && *hex != '\t'; hex += 3)
			bytes[length++] = strtoul(hex, NULL, 16);

		struct reader code = reader_of(bytes, sizeof(bytes));
		struct x86_instruction instruction = x86_decode(&code);
		if (instruction.action == X86_UNKNOWN)
			continue;
		decoded++;
		if (instruction.length != length || !does_as_objdump_says(&instruction, text))
			fail_msg("action %d, length %d: %s", instruction.action, instruction.length,
				 line);
	}
	assert_int_equal(pclose(listing), 0);
	assert_true(decoded > 20000);
}

static void a_cut_instruction_is_unknown(UNUSED void **state)
{
	struct reader code = reader_of("\xe8\x01\x02\x03", 4);

	assert_int_equal(x86_decode(&code).action, X86_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_decoded_agrees_with_objdump),
		cmocka_unit_test(a_cut_instruction_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
