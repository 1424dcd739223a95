package main

/*
#cgo CFLAGS: -O2 -g0 -fomit-frame-pointer

__attribute__((noipa)) void c_spin(void)
{
	for (int i = 0; i < 5000000; i++)
		__asm__ volatile("");
}

__attribute__((noipa)) void c_outer(void)
{
	c_spin();
	__asm__ volatile(""); // no tail call
}
*/
import "C"

//go:noinline
func intoC() {
	C.c_outer()
	sink++
}

func init() {
	scenarios["intoC"] = intoC
}
