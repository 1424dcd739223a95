// Prints, as JSON, what Go's runtime knows about addresses spread over this program's own code.
package main

import (
	"encoding/json"
	"os"
	"reflect"
	"runtime"
	"strconv"
)

//go:noinline
func larger[T int | string](a, b T) T {
	if a > b {
		return a
	}
	return b
}

// The innermost function and, if that was inlined, the one that holds the code.
func describe(pc uintptr) (chain [][3]string) {
	inner := runtime.FuncForPC(pc)
	if inner == nil {
		return nil
	}
	file, line := inner.FileLine(pc)
	// Func is nil in inlined code. A function that starts with some cannot be asked its name.
	here, _ := runtime.CallersFrames([]uintptr{pc + 1}).Next()
	entry, _ := runtime.CallersFrames([]uintptr{inner.Entry() + 1}).Next()
	if line <= 0 || here.PC != pc || entry.Func == nil {
		return nil
	}
	chain = append(chain, [3]string{inner.Name(), file, strconv.Itoa(line)})
	if here.Func == nil {
		chain = append(chain, [3]string{entry.Function, "", ""})
	}
	return chain
}

func main() {
	chains := map[uintptr][][3]string{}
	end := reflect.ValueOf(main).Pointer()
	for pc := reflect.ValueOf(runtime.GC).Pointer(); pc < end; pc += uintptr(larger(7, 53)) {
		if chain := describe(pc); chain != nil {
			chains[pc] = chain
		}
	}
	json.NewEncoder(os.Stdout).Encode(chains)
}
