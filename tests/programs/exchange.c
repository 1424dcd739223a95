/* Spends its time in libsodium's X25519, which has no CFI. Usage: exchange MILLISECONDS */
#include <sodium.h>

#include "spin.h"

static FRAME void exchange(long milliseconds)
{
	unsigned char secret[crypto_scalarmult_SCALARBYTES] = { 1 };
	unsigned char point[crypto_scalarmult_BYTES] = { 9 }, shared[crypto_scalarmult_BYTES];

	REPEAT(milliseconds, 10, secret[1] += 1 + crypto_scalarmult(shared, secret, point));
}

int main(int argc, char **argv)
{
	if (sodium_init() < 0)
		return 1;
	exchange(number_from(argv[argc - 1]));
	return 0;
}
