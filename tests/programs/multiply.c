/* Spends its time in GMP's assembly, which has no CFI. Usage: multiply MILLISECONDS */
#include <gmp.h>

#include "spin.h"

static FRAME void multiply(long milliseconds)
{
	mpz_t a, b, product;

	mpz_inits(a, b, product, NULL);
	mpz_ui_pow_ui(a, 3, 20000);
	mpz_ui_pow_ui(b, 7, 10000);
	REPEAT(milliseconds, 10, mpz_mul(product, a, b));
}

int main(int argc, char **argv)
{
	multiply(number_from(argv[argc - 1]));
	return 0;
}
