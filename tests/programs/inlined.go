// inlined MILLISECONDS: a Go chain whose last two calls are inlined.
package main

import (
	"os"
	"strconv"
	"syscall"
)

var sink int

func innermost() {
	for i := 0; i < 1000000; i++ { sink += i } // BURN
}

func middle() {
	innermost()
}

//go:noinline
func work() {
	middle()
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < int64(milliseconds)*1e6; {
		work()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
