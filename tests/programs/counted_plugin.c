/* Built twice, with names of one length, so that both libraries have the same layout. */
#ifndef WORK
#define WORK hit_one
#endif

__attribute__((noinline)) static void WORK(void)
{
	__asm__ volatile("");
}

__attribute__((constructor)) static void hit_constructor(void)
{
	__asm__ volatile("");
}

__attribute__((destructor)) static void hit_destructor(void)
{
	__asm__ volatile("");
}

void entry(void)
{
	WORK();
}
