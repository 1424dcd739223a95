// Keeps the first thread in calls of many frame sizes, and in the vDSO, without allocating.
package main

import (
	"runtime"
	"time"
)

func init() {
	runtime.LockOSThread()
}

//go:noinline
func descend(depth int) int {
	var large [100]int
	if depth == 0 {
		return time.Now().Nanosecond()
	}
	large[depth] = small(depth - 1)
	return large[depth/2]
}

//go:noinline
func small(depth int) int {
	return descend(depth) + 1
}

func main() {
	for i := 0; ; i++ {
		descend(i % 8)
	}
}
