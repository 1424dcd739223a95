#include "host/cache/digest.h"

#include <sodium.h>

#define BLOCK_SIZE (128 * KIB)

static void begin(crypto_generichash_state *state)
{
	/* This only chooses the fastest code for the CPU: without it, the result is the same. */
	UNUSED int chosen = sodium_init();

	crypto_generichash_init(state, NULL, 0, sizeof(struct digest));
}

static struct digest end(crypto_generichash_state *state)
{
	struct digest digest;

	crypto_generichash_final(state, digest.bytes, sizeof(digest));
	return digest;
}

struct digest digest_of(const void *data, size_t size)
{
	return digest_derive(&(struct digest){ 0 }, "", data, size);
}

struct digest digest_derive(const struct digest *base, const char *purpose, const void *data,
			    size_t size)
{
	crypto_generichash_state state;

	begin(&state);
	crypto_generichash_update(&state, base->bytes, sizeof(*base));
	crypto_generichash_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
	if (size)
		crypto_generichash_update(&state, data, size);
	return end(&state);
}

int digest_of_file(int fd, uint64_t limit, struct digest *ret)
{
	CLEANUP(freep) uint8_t *block = malloc(BLOCK_SIZE);
	crypto_generichash_state state;
	ssize_t got;

	if (!block)
		return -ENOMEM;
	begin(&state);
	for (uint64_t done = 0; (got = pread(fd, block, BLOCK_SIZE, (off_t)done)) > 0;) {
		done += got;
		if (done > limit)
			return -EFBIG;
		crypto_generichash_update(&state, block, got);
	}
	if (got < 0)
		return last_error();
	*ret = end(&state);
	return 0;
}
