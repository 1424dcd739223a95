// Go's stack switches. Usage: PROGRAM SCENARIO MILLISECONDS
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var scenarios = map[string]func(){"outer": outer, "clock": clock, "callers": callers}
var sink int

// A leaf without a frame, whose caller a walk by frame pointers would skip.
//
//go:noinline
func spin() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func outer() {
	spin()
	sink++
}

// time.Now calls the vDSO on the thread's own stack.
//
//go:noinline
func clock() {
	for i := 0; i < 20000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// runtime.Callers works inside runtime.systemstack.
//
//go:noinline
func callers() {
	var addresses [16]uintptr
	for i := 0; i < 2000; i++ {
		sink += runtime.Callers(0, addresses[:])
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[2])
	for cpuTime() < time.Duration(milliseconds)*time.Millisecond {
		scenarios[os.Args[1]]()
	}
}
