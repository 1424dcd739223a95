#include <setjmp.h>
#include <stdarg.h>

#include "host/process/space.h"

#include <cmocka.h>

#define PAGE UINT64_C(4096)
#define PAGES 64
#define FILES 3

static struct mapped_file *new_file(uint64_t inode)
{
	struct mapped_file *file = calloc(1, sizeof(*file));

	file->references = 1;
	file->id.inode = inode;
	return file;
}

static int map(struct space **space, uint64_t first, uint64_t pages, struct mapped_file *file,
	       uint64_t offset, uint64_t generation)
{
	return space_insert(
		space,
		(struct mapping){ first * PAGE, (first + pages) * PAGE, offset * PAGE, file },
		generation);
}

struct page {
	bool mapped;
	struct mapped_file *file;
	uint64_t offset;
	uint64_t replaced;
};

static void assert_matches(const struct space *space, const struct page *pages)
{
	for (uint64_t i = 0; i < PAGES; i++) {
		const struct mapping *mapping = space_find(space, i * PAGE + i);

		assert_int_equal(mapping != NULL, pages[i].mapped);
		if (!mapping)
			continue;
		assert_ptr_equal(mapping->file, pages[i].file);
		if (mapping->file)
			assert_int_equal(mapping->offset + i * PAGE - mapping->start,
					 pages[i].offset * PAGE);
		assert_true(mapping->replaced >= pages[i].replaced);
		assert_true(space->replaced >= mapping->replaced);
	}
}

static void a_space_agrees_with_a_table_of_pages_and_its_copies_never_change(UNUSED void **state)
{
	struct mapped_file *files[FILES + 1] = { new_file(1), new_file(2), new_file(3), NULL };
	unsigned seed = 1;

	for (int round = 0; round < 100; round++) {
		struct page pages[PAGES] = { 0 }, pages_before[PAGES];
		struct space *space = NULL;

		for (uint64_t generation = 1; generation < 40; generation++) {
			uint64_t first = rand_r(&seed) % (PAGES - 8), count = 1 + rand_r(&seed) % 8,
				 offset = rand_r(&seed) % 3 + first;
			struct mapped_file *file = files[rand_r(&seed) % ARRAY_SIZE(files)];
			struct space *before = rand_r(&seed) % 2 ? space_ref(space) : NULL;
			bool changed = false;

			memcpy(pages_before, pages, sizeof(pages));
			for (struct page *page = pages + first; page < pages + first + count;
			     page++) {
				struct page fresh = { true, file,
						      file ? offset + (page - pages - first) : 0,
						      page->replaced };

				if (page->mapped &&
				    (page->file != file || page->offset != fresh.offset)) {
					fresh.replaced = generation;
					changed = true;
				}
				*page = fresh;
			}
			assert_int_equal(map(&space, first, count, file, offset, generation),
					 changed);
			assert_matches(space, pages);
			if (before)
				assert_matches(before, pages_before);
			space_unref(before);
		}
		space_unref(space);
	}
	for (size_t i = 0; i < FILES; i++) {
		assert_int_equal(files[i]->references, 1);
		mapped_file_unref(files[i]);
	}
}

static void a_jit_that_grows_stays_one_mapping_and_replaces_nothing(UNUSED void **state)
{
	struct space *space = NULL;

	for (uint64_t i = 0; i < 100; i++) {
		assert_int_equal(map(&space, 1000 + i, 1, NULL, 0, 1), 0);
		assert_int_equal(map(&space, 999 - i, 1, NULL, 0, 1), 0);
	}
	assert_int_equal(space->mappings.count, 1);
	assert_int_equal(space->replaced, 0);
	space_unref(space);
}

static void countless_scattered_pages_of_code_are_all_kept_in_few_mappings(UNUSED void **state)
{
	struct space *space = NULL;

	for (uint64_t i = 0; i < 60000; i += 2)
		assert_int_equal(map(&space, i, 1, NULL, 0, 1), 0);
	for (uint64_t i = 0; i < 60000; i += 2)
		assert_non_null(space_find(space, i * PAGE));
	assert_true(space->mappings.count <= MAX_PROCESS_MAPPINGS);
	space_unref(space);
}

static void a_new_file_with_a_reused_inode_number_replaces_the_old(UNUSED void **state)
{
	struct mapped_file *old = new_file(1), *surveyed = new_file(1), *new = new_file(1);
	struct space *space = NULL;

	old->id.generation = 7;
	new->id.generation = 8;
	map(&space, 0, 1, surveyed, 0, 1); /* /proc tells no generation */
	map(&space, 0, 1, old, 0, 2);
	assert_int_equal(space->replaced, 0);
	map(&space, 0, 1, new, 0, 3);
	assert_int_equal(space_find(space, 0)->replaced, 3);
	space_unref(space);
	mapped_file_unref(old);
	mapped_file_unref(surveyed);
	mapped_file_unref(new);
}

static void splitting_a_mapping_does_not_pass_the_limit(UNUSED void **state)
{
	struct mapped_file *file = new_file(1);
	struct space *space = NULL;

	map(&space, 0, 4ULL * MAX_MAPPINGS, file, 0, 1);
	for (uint64_t page = 1; page < 2ULL * MAX_MAPPINGS; page += 2) {
		const struct mapping *mapping;

		map(&space, page, 1, file, 0, 1);
		mapping = space_find(space, page * PAGE);
		assert_true(!mapping || mapping->offset == 0);
	}
	assert_in_range(space->mappings.count, MAX_MAPPINGS - 1, MAX_MAPPINGS);
	space_unref(space);
	assert_int_equal(file->references, 1);
	mapped_file_unref(file);
}

static void code_in_the_gap_after_a_files_text_replaces_nothing(UNUSED void **state)
{
	static struct image image = { .layout = { .segment_count = 1,
						  .segments = { { .size = 3 * PAGE + 1 } } } };
	struct module loader = { .image = &image };
	struct mapped_file *file = new_file(1);
	struct space *space = NULL;

	file->module = &loader;
	map(&space, 100, 20, file, 0, 1);
	assert_true(mapping_may_have_code(space_find(space, 103 * PAGE), 103 * PAGE, 105 * PAGE));
	assert_false(mapping_may_have_code(space_find(space, 104 * PAGE), 104 * PAGE, 105 * PAGE));

	assert_int_equal(map(&space, 104, 1, NULL, 0, 2), 1);
	assert_null(space_find(space, 104 * PAGE)->file);
	assert_int_equal(space->replaced, 0);
	map(&space, 103, 1, NULL, 0, 3);
	assert_int_equal(space->replaced, 3);

	space_unref(space);
	file->module = NULL;
	mapped_file_unref(file);
}

static void forgetting_takes_a_range_out_of_older_mappings_alone(UNUSED void **state)
{
	struct space *space = NULL;

	assert_int_equal(space_insert(&space, (struct mapping){ 0x1000, 0x9000, .since = 1 }, 1),
			 0);
	assert_int_equal(space_insert(&space, (struct mapping){ 0xa000, 0xb000, .since = 5 }, 1),
			 0);

	struct space *shared = space_ref(space);

	assert_int_equal(space_forget(&space, 0x2000, 0x3000, 5), 0);
	assert_int_equal(space_forget(&space, 0x8000, UINT64_MAX, 5), 0);
	for (uint64_t page = 1; page <= 0xa; page++) {
		assert_int_equal(!space_find(space, page << 12),
				 page == 2 || page == 8 || page == 9);
		assert_int_equal(!space_find(shared, page << 12), page == 9);
	}
	space_unref(shared);
	space_unref(space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forgetting_takes_a_range_out_of_older_mappings_alone),
		cmocka_unit_test(a_space_agrees_with_a_table_of_pages_and_its_copies_never_change),
		cmocka_unit_test(a_jit_that_grows_stays_one_mapping_and_replaces_nothing),
		cmocka_unit_test(countless_scattered_pages_of_code_are_all_kept_in_few_mappings),
		cmocka_unit_test(a_new_file_with_a_reused_inode_number_replaces_the_old),
		cmocka_unit_test(splitting_a_mapping_does_not_pass_the_limit),
		cmocka_unit_test(code_in_the_gap_after_a_files_text_replaces_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
