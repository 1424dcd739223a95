// C++ names, and a function whose first instruction the kernel refuses to probe.
namespace shop
{
__attribute__((noinline)) int price(int n)
{
	return n + 1;
}
__attribute__((noinline)) int price(double n)
{
	return (int)n + 2;
}
} // namespace shop

extern "C" void locked(int *);
__asm__(".text; .type locked, @function; locked: lock incl (%rdi); ret; .size locked, . - locked");

int main(int argc, char **)
{
	volatile int one = argc;

	for (int i = 0; i < 5; i++)
		one = shop::price(one);
	for (int i = 0; i < 3; i++)
		one = shop::price(one * 1.5);
	locked(&argc);
	return 0;
}
