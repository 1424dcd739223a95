/* Calls a function whose first instruction the kernel refuses to probe. */
#ifdef __aarch64__
#define LOCKED "ldxr w1, [x0]; clrex"
#else
#define LOCKED "lock incl (%rdi)"
#endif

void locked(int *word);
__asm__(".text; .type locked, %function; locked: " LOCKED "; ret; .size locked, . - locked");

int main(void)
{
	int word = 0;

	locked(&word);
	return 0;
}
