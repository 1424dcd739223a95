/* Calls through each kind of PLT stub. It is linked, but never run. */
void first(void);
void second(void) __asm__("_ZN5space6secondEv");
void taken(void); /* GNU ld gives a function whose address is taken a stub in .plt.got */

static void (*choose(void))(void)
{
	return taken;
}

__attribute__((visibility("protected"), ifunc("choose"))) void chosen(void);

int calls(void)
{
	first();
	second();
	taken();
	chosen();
	return 0;
}
