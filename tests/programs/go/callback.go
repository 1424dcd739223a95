package main

// void c_calls_back(void);
import "C"

// It needs more stack than its goroutine has, which therefore moves under C's feet.
//
//go:noinline
func grow(depth int) int {
	var room [128]int
	if depth > 0 {
		room[depth] = grow(depth - 1)
	}
	return room[sink&127]
}

//export calledBack
func calledBack() {
	sink += grow(100)
	spin()
}

//go:noinline
func callC(done chan bool) {
	C.c_calls_back()
	done <- true
}

func init() {
	scenarios["callBack"] = func() {
		done := make(chan bool)
		go callC(done)
		<-done
	}
}
