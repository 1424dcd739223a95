package main

// A file that exports a function may define none in C, so callback.go's are here.

/*
#cgo CFLAGS: -O2 -g0 -fomit-frame-pointer

void calledBack(void);

__attribute__((noipa)) void c_afterwards(void)
{
	for (int i = 0; i < 5000000; i++)
		__asm__ volatile("");
}

__attribute__((noipa)) void c_calls_back(void)
{
	calledBack();
	c_afterwards();
	__asm__ volatile(""); // no tail call
}
*/
import "C"
