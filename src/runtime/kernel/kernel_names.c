/*
 * Reading /proc/kallsyms takes a tenth of a second, and the kernel's image never changes. So it is
 * read again only for an address outside the image, and then only with a reason: a new BPF program
 * has been sampled, the address is in a page that is new to us and has no name, or the copy is old.
 */
#include "runtime/kernel/kernel_names.h"

#include "base/clock.h"
#include "base/intern.h"

#define LONGEST_AGE (10 * MINUTE) /* a module can take the place of another unnoticed */
#define READING_INTERVAL (10 * SECOND)
#define READING_BURST 10
#define PAGE_SHIFT 12
#define MAX_NAMELESS_PAGES 65536

static struct {
	struct symbols *symbols;
	uint32_t version;
	uint64_t read_at;
	uint64_t paid_until;
	struct intern nameless_pages; /* even after a reading, as those of seccomp filters are */
} copy;

static bool is_nameless(uint64_t address)
{
	struct symbol_answer answer;

	symbols_find(copy.symbols, address, &answer);
	return answer.count == 0;
}

static bool needs_reading(uint32_t version, struct reader addresses, uint64_t now)
{
	if (!copy.symbols)
		return true;
	if (copy.paid_until > now + (READING_BURST - 1) * READING_INTERVAL)
		return false;
	while (reader_left(&addresses)) {
		uint64_t address = reader_u64(&addresses), page = address >> PAGE_SHIFT;

		if (symbols_can_change(copy.symbols, address) &&
		    (version != copy.version || copy.read_at + LONGEST_AGE < now ||
		     (is_nameless(address) &&
		      intern_find(&copy.nameless_pages, &page, sizeof(page)) < 0)))
			return true;
	}
	return false;
}

static void note_nameless(struct reader addresses)
{
	if (intern_count(&copy.nameless_pages) > MAX_NAMELESS_PAGES)
		intern_release(&copy.nameless_pages);
	while (reader_left(&addresses)) {
		uint64_t address = reader_u64(&addresses), page = address >> PAGE_SHIFT;

		if (is_nameless(address))
			(void)intern_add(&copy.nameless_pages, &page, sizeof(page));
	}
}

int kernel_names_get(int file, uint32_t version, struct reader addresses, struct symbols **ret)
{
	uint64_t now = clock_now();

	if (needs_reading(version, addresses, now)) {
		if (file < 0)
			return -EBADF;
		symbols_free(TAKE(copy.symbols));

		int r = symbols_from_kallsyms(file, &copy.symbols);

		if (r < 0)
			return r;
		copy.version = version;
		copy.read_at = now;
		copy.paid_until = MAX(copy.paid_until, now) + READING_INTERVAL;
		note_nameless(addresses);
	}
	*ret = copy.symbols;
	return 0;
}
