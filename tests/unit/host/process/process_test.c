/* The event loop never runs here, so no survey ever comes back. */
#include <setjmp.h>
#include <stdarg.h>

#include "host/image/registry.h"
#include "host/process/table.h"

#include <cmocka.h>

#define PID 100

static void apply_mmap(struct processes *table, uint64_t time, struct mmap_event mmap)
{
	processes_on_mmap(table, (struct moment){ PID, PID, time }, &mmap);
}

static void code_generated_where_a_library_was_is_not_taken_for_it(UNUSED void **state)
{
	CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
	struct modules *modules;
	struct processes table;

	assert_true(sd_event_new(&loop) >= 0);
	assert_int_equal(modules_new(loop, &(struct modules_config){ "/nonexistent" }, &modules),
			 0);
	processes_init(&table, modules);
	table.live = true;
	apply_mmap(&table, 1,
		   (struct mmap_event){ 0x1000, 0x3000, .file.inode = 1, .path = "/lib" });
	apply_mmap(&table, 2, (struct mmap_event){ 0x1000, 0x2000, .path = "//anon" });

	const struct process *process = processes_sampled(&table, (struct moment){ PID, PID, 3 },
							  &(struct process_key){ 0 });

	assert_true(mapping_holds_at(space_find(process->space, 0x1800), 1));
	assert_false(mapping_holds_at(space_find(process->space, 0x1800), 3));
	assert_true(mapping_holds_at(space_find(process->space, 0x2800), 3));
	modules_close(modules);
	processes_release(&table);
	modules_free(modules);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_generated_where_a_library_was_is_not_taken_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
