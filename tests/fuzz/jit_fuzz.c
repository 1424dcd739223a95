/* A perf map or a jitdump gives the same names whether it is read at once or as it grows. */
#include "fuzz.h"
#include "runtime/perfmap/jit.h"

#define PIECES 3

static void jit_release(struct jit *jit)
{
	jit_names_release(&jit->names);
}

static void check_agree(const struct jit_names *names, const struct jit_names *others)
{
	for (size_t i = 0; i < 2 * names->settled.count; i++) {
		const struct span *span = &names->settled.items[i / 2];
		uint64_t address = i % 2 ? span->end - 1 : span->start;
		const char *name = jit_names_find(names, address);
		const char *other = jit_names_find(others, address);

		REQUIRE(name && other && strcmp(name, other) == 0);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, 0);
	CLEANUP(jit_release) struct jit followed = { 0 };
	CLEANUP(jit_release) struct jit whole = { 0 };

	for (size_t piece = 1; piece <= PIECES; piece++) {
		REQUIRE(pwrite(fd, data, size * piece / PIECES, 0) >= 0);
		(void)jit_update(&followed, fd);
	}
	(void)jit_update(&whole, fd);
	check_agree(&whole.names, &followed.names);
	check_agree(&followed.names, &whole.names);
	return 0;
}
