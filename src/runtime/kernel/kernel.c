/*
 * Reading /proc/kallsyms takes a tenth of a second, and the kernel's image never changes. So it is
 * read again only for an address outside the image, and then only with a reason: a new BPF program
 * has been sampled, the address is in a page that is new to us and has no name, or the copy is old.
 */
#include "runtime/kernel/kernel.h"

#include "base/clock.h"
#include "base/intern.h"
#include "binary/symbol/speller.h"
#include "runtime/kernel/kallsyms.h"
#include "runtime/kernel/packed.h"

#define LONGEST_AGE (10 * MINUTE) /* a module can take the place of another unnoticed */
#define READING_INTERVAL (10 * SECOND)
#define READING_BURST 10
#define PAGE_SHIFT 12
#define MAX_NAMELESS_PAGES 65536

struct kernel_copy {
	struct packed_symtab symbols;
	struct kallsyms kallsyms; /* whose symtab is a view of those */
	uint32_t version;
	uint64_t read_at; /* or 0 */
	uint64_t paid_until;
	struct intern nameless_pages; /* even after a reading, as those of seccomp filters are */
	struct speller speller;
};

static bool is_hidden(const struct kernel_copy *copy)
{
	return copy->symbols.runs.count == 0;
}

static bool can_change(const struct kernel_copy *copy, uint64_t address)
{
	return !is_hidden(copy) && !kallsyms_in_image(&copy->kallsyms, address);
}

static bool has_name(struct kernel_copy *copy, uint64_t address)
{
	return packed_symtab_view(&copy->symbols, address, &copy->kallsyms.symtab) &&
	       symtab_find(&copy->kallsyms.symtab, address);
}

static bool needs_reading(struct kernel_copy *copy, const struct name_input *input, uint64_t now)
{
	if (!copy->read_at)
		return true;
	if (input->version == VERSION_OF_ANOTHER_TIME ||
	    copy->paid_until > now + (READING_BURST - 1) * READING_INTERVAL)
		return false;
	for (struct reader places = input->places; reader_left(&places);) {
		uint64_t address = reader_u64(&places), page = address >> PAGE_SHIFT;

		if (can_change(copy, address) &&
		    (input->version != copy->version || copy->read_at + LONGEST_AGE < now ||
		     (!has_name(copy, address) &&
		      intern_find(&copy->nameless_pages, &page, sizeof(page)) < 0)))
			return true;
	}
	return false;
}

static void note_nameless(struct kernel_copy *copy, struct reader places)
{
	if (intern_count(&copy->nameless_pages) > MAX_NAMELESS_PAGES)
		intern_release(&copy->nameless_pages);
	while (reader_left(&places)) {
		uint64_t address = reader_u64(&places), page = address >> PAGE_SHIFT;

		if (!has_name(copy, address))
			(void)intern_add(&copy->nameless_pages, &page, sizeof(page));
	}
}

static int refresh(void **state, const struct name_input *input)
{
	struct kernel_copy *copy = *state = *state ?: calloc(1, sizeof(*copy));
	uint64_t now = clock_now();

	if (!copy)
		return -ENOMEM;
	copy->speller.style = input->style;
	if (!needs_reading(copy, input, now))
		return 0;
	if (input->file < 0)
		return -EBADF;
	symtab_release(&copy->kallsyms.symtab);
	packed_symtab_release(&copy->symbols);
	copy->read_at = 0;

	int r = kallsyms_read(input->file, input->version != VERSION_OF_ANOTHER_TIME,
			      &copy->kallsyms)
			?: packed_symtab_fill(&copy->symbols, &copy->kallsyms.symtab);

	symtab_release(&copy->kallsyms.symtab);
	if (r < 0)
		return r;
	copy->version = input->version;
	copy->read_at = now;
	copy->paid_until = MAX(copy->paid_until, now) + READING_INTERVAL;
	note_nameless(copy, input->places);
	return 0;
}

static void find(void *state, uint64_t place, struct symbol_answer *ret)
{
	struct kernel_copy *copy = state;
	bool is_certain = packed_symtab_view(&copy->symbols, place, &copy->kallsyms.symtab);

	if (is_hidden(copy))
		answer_with_name(ret, 0, kernel_runtime.placeholder);
	else
		answer_with_name(ret, kallsyms_disguise(&copy->kallsyms, place),
				 symtab_name_at(&copy->kallsyms.symtab, place));
	ret->is_fleeting = !is_certain || can_change(copy, place);
	speller_apply(&copy->speller, ret, false);
}

static size_t footprint(const void *state)
{
	const struct kernel_copy *copy = state;

	return sizeof(*copy) + packed_symtab_footprint(&copy->symbols);
}

static void free_state(void *state)
{
	struct kernel_copy *copy = state;

	symtab_release(&copy->kallsyms.symtab);
	packed_symtab_release(&copy->symbols);
	intern_release(&copy->nameless_pages);
	speller_release(&copy->speller);
	free(copy);
}

const struct runtime kernel_runtime = {
	.kind = FRAME_KERNEL,
	.origin = ORIGIN_KALLSYMS,
	.module_path = "[kernel.kallsyms]",
	.placeholder = "[kernel]",
	.read = refresh,
	.find = find,
	.footprint = footprint,
	.free = free_state,
};
