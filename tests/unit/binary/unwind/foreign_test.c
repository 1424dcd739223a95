#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/syscall.h>
#include <sys/wait.h>

#include "binary/unwind/foreign.h"
#include "host/helper/confine.h"
#include "subject.h"

#define BIAS UINT64_C(0x7f1200000000)
#define STACK UINT64_C(0x7ffd00001000)

/* Each word of the stack holds its own number, plus 1000. */
static int step_in(struct subject subject, const char *label, bool is_return_address,
		   size_t stack_size, struct registers *registers)
{
	uint64_t address = subject_symbol(&subject, label).st_value;
	uint64_t words[32];
	struct stack_copy stack = { .start = STACK, .size = stack_size, .bytes = (uint8_t *)words };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = 1000 + i;
	*registers = (struct registers){
		.value = { [R_PC] = BIAS + address + is_return_address,
			   [R_SP] = STACK + 24,
			   [R_FP] = 7 },
		.known = R_BIT(R_PC) | R_BIT(R_SP) | R_BIT(R_FP),
	};

	CLEANUP(foreign_file_release) struct foreign_file file = { 0 };
	int r = foreign_file_load(&file, subject.binary);

	return r < 0 ? r
		     : unwind_foreign_step(&file, subject_offset(&subject, address),
					   is_return_address, &stack, registers);
}

static int step_at(const char *path, const char *label, bool is_return_address, size_t stack_size,
		   struct registers *registers)
{
	SUBJECT subject = subject_open(path);

	return step_in(subject, label, is_return_address, stack_size, registers);
}

/* The first test, so that libunwind also sets itself up in the sandbox. */
static void works_in_a_confined_process(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("rules.bfd"));
	struct registers registers;
	int status = -1;
	pid_t child = fork();

	if (child == 0)
		syscall(SYS_exit_group,
			confine() < 0 || step_in(subject, "masked", false, 256, &registers) != 1 ||
				registers.value[R_PC] != 1009);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void check_masked(const char *path, bool is_return_address)
{
	struct registers registers;

	assert_int_equal(step_at(path, "masked", is_return_address, 256, &registers), 1);
	assert_int_equal(registers.known, R_BIT(R_PC) | R_BIT(R_SP) | R_BIT(R_FP) | R_BIT(R_BX));
	assert_int_equal(registers.value[R_SP], STACK + 80);
	assert_int_equal(registers.value[R_PC], 1009);
	assert_int_equal(registers.value[R_BX], 1008);
	assert_int_equal(registers.value[R_FP], 7);
}

static void steps_by_a_rule_that_no_table_can_hold(UNUSED void **state)
{
	check_masked(FIXTURE("rules.bfd"), false);
	check_masked(FIXTURE("rules.lld"), false);
}

static void needs_no_eh_frame_hdr(UNUSED void **state)
{
	check_masked(FIXTURE("rules.no_header"), false);
}

static void a_return_address_takes_the_rule_of_its_call(UNUSED void **state)
{
	check_masked(FIXTURE("rules.bfd"), true);
}

static void knows_an_outermost_frame(UNUSED void **state)
{
	struct registers registers;

	assert_int_equal(step_at(FIXTURE("rules.bfd"), "outermost", false, 256, &registers), 0);
}

static void does_not_guess_without_an_fde(UNUSED void **state)
{
	struct registers registers;

	assert_int_equal(step_at(FIXTURE("rules.bfd"), "gap", false, 256, &registers), -ENOENT);
}

static void fails_for_want_of_stack_or_of_a_register(UNUSED void **state)
{
	struct registers registers;

	assert_int_equal(step_at(FIXTURE("rules.bfd"), "masked", false, 64, &registers), -EFAULT);
	assert_int_equal(registers.value[R_SP], STACK + 24);
	assert_int_equal(step_at(FIXTURE("rules.bfd"), "from_r11", false, 256, &registers),
			 -EFAULT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(works_in_a_confined_process),
		cmocka_unit_test(steps_by_a_rule_that_no_table_can_hold),
		cmocka_unit_test(needs_no_eh_frame_hdr),
		cmocka_unit_test(a_return_address_takes_the_rule_of_its_call),
		cmocka_unit_test(knows_an_outermost_frame),
		cmocka_unit_test(does_not_guess_without_an_fde),
		cmocka_unit_test(fails_for_want_of_stack_or_of_a_register),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
