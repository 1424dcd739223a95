/* The event loop never runs here, so no survey ever comes back. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "host/image/registry.h"
#include "host/process/table.h"

#include <cmocka.h>

#define PID 100

static void apply_mmap(struct processes *table, uint64_t time, struct mmap_event mmap)
{
	processes_on_mmap(table, (struct moment){ PID, PID, time }, &mmap);
}

static sd_event *loop;
static struct modules *modules;
static struct processes table;
static uint64_t now;

static uint64_t read_now(void)
{
	return now;
}

static int set_up(UNUSED void **state)
{
	assert_true(sd_event_new(&loop) >= 0);
	assert_int_equal(modules_new(loop, &(struct modules_config){ "/nonexistent" }, &modules),
			 0);
	processes_init(&table, modules);
	table.live = true;
	table.clock = read_now;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	modules_close(modules);
	processes_release(&table);
	modules_free(modules);
	sd_event_unref(loop);
	return 0;
}

static struct process *sample(uint32_t pid, uint64_t time)
{
	return processes_sampled(&table, (struct moment){ pid, pid, time },
				 &(struct process_key){ 0 });
}

static void code_generated_where_a_library_was_is_not_taken_for_it(UNUSED void **state)
{
	apply_mmap(&table, 1,
		   (struct mmap_event){ 0x1000, 0x3000, .file.inode = 1, .path = "/lib" });
	apply_mmap(&table, 2, (struct mmap_event){ 0x1000, 0x2000, .path = "//anon" });

	const struct process *process = sample(PID, 3);

	assert_true(mapping_holds_at(space_find(process->space, 0x1800), 1));
	assert_false(mapping_holds_at(space_find(process->space, 0x1800), 3));
	assert_true(mapping_holds_at(space_find(process->space, 0x2800), 3));
}

static void a_loss_casts_doubt_also_on_what_is_born_while_it_lasts(UNUSED void **state)
{
	processes_on_exec(&table, (struct moment){ PID, PID, 1 });
	processes_on_loss(&table, 10);
	processes_on_exec(&table, (struct moment){ PID + 1, PID + 1, 5 });
	processes_on_exec(&table, (struct moment){ PID + 2, PID + 2, 11 });
	processes_on_fork(&table, (struct moment){ PID + 3, PID + 3, 12 }, PID);
	for (uint32_t i = 0; i < 4; i++)
		assert_int_equal(process_trusted_since(sample(PID + i, 13)), i == 2 ? 0 : 10);
}

static void a_process_whose_exit_went_untold_is_forgotten(UNUSED void **state)
{
	sample(PID_LIMIT + 1, 1); /* no process has it */
	now = MINUTE;
	processes_sweep(&table, now);
	assert_int_equal(table.by_pid.count, 1);
	processes_sweep(&table, now + 2 * SECOND);
	assert_int_equal(table.by_pid.count, 0);
}

static void a_recorded_process_in_exec_is_not_the_kernel(UNUSED void **state)
{
	struct sighting sighting = { PID, 2, .name = "new", .is_kernel_thread = true };

	assert_string_equal(processes_label(&table, sighting, NULL).service, "kernel");
	processes_on_exec(&table, (struct moment){ PID, PID, 1 });
	assert_string_equal(processes_label(&table, sighting, NULL).service, "new");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(code_generated_where_a_library_was_is_not_taken_for_it),
		TEST(a_loss_casts_doubt_also_on_what_is_born_while_it_lasts),
		TEST(a_process_whose_exit_went_untold_is_forgotten),
		TEST(a_recorded_process_in_exec_is_not_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
