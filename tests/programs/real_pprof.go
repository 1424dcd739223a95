// pprof as its authors ship it. `go tool pprof` is the same code, but names only Go programs.
package main

import (
	"log"

	"github.com/google/pprof/driver"
)

func main() {
	if err := driver.PProf(&driver.Options{}); err != nil {
		log.Fatal(err)
	}
}
