// Writes its own CPU profile, with Go's profiler, to the file that its argument names.
package main

import (
	"crypto/sha256"
	"os"
	"runtime/pprof"
	"sort"
	"strconv"
	"syscall"
)

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() / 1e6
}

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func sortWords() {
	words := make([]string, 20000)
	for i := range words {
		words[i] = strconv.Itoa(i * 7919 % 10007)
	}
	sort.Strings(words)
}

func main() {
	file, err := os.Create(os.Args[1])
	if err != nil || pprof.StartCPUProfile(file) != nil {
		os.Exit(1)
	}
	for data := make([]byte, 1<<20); cpuMilliseconds() < 1000; {
		data[0] = byte(fibonacci(28))
		sortWords()
		data[1] = sha256.Sum256(data)[0]
	}
	pprof.StopCPUProfile()
}
