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

uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = key[0] + size;
	uint64_t word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = fold(hash ^ word, key[1]);
	}
	word = 0;
	if (size)
		memcpy(&word, bytes, size);
	return fold(hash ^ word, 0x9e3779b97f4a7c15);
}
