#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>

static uint64_t key[2];

__attribute__((constructor)) static void choose_key(void)
{
	memcpy(key, (const void *)getauxval(AT_RANDOM), sizeof(key));
	/* Those bytes are also libc's stack canary, which must not be kept as it is. */
	key[0] = key[0] * 0x9e3779b97f4a7c15 + key[1];
	key[1] = (key[0] >> 7) * 0xd6e8feb86659fd93 | 1;
}

static uint64_t fold(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = key[0] + size;
	uint64_t last = 0;

	for (; size >= 16; bytes += 16, size -= 16)
		hash = fold(hash ^ word_at(bytes), key[1] ^ word_at(bytes + 8));
	for (; size >= 8; bytes += 8, size -= 8)
		hash = fold(hash ^ word_at(bytes), key[1]);
	while (size)
		last = last << 8 | bytes[--size];
	return fold(hash ^ last, 0x9e3779b97f4a7c15);
}
