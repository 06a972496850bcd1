package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

// micro does the work of examples/micro.cpp.
func micro() {
	report := func(name string, count int, start time.Time) {
		fmt.Printf("%s=%d ", name, time.Since(start).Nanoseconds()/int64(count))
	}

	start := time.Now()
	inGoroutines(2, func(int) {
		for range 2_000_000 {
			runtime.Gosched()
		}
	})
	report("yield", 4_000_000, start)

	start = time.Now()
	var group sync.WaitGroup
	for spawned := 1; spawned <= 1_000_000; spawned++ {
		group.Go(func() {})
		if spawned%1000 == 0 {
			group.Wait()
		}
	}
	report("spawn_join", 1_000_000, start)

	start = time.Now()
	there, back := make(chan int), make(chan int)
	group.Go(func() {
		for value := range there {
			back <- value
		}
	})
	for value := range 1_000_000 {
		there <- value
		<-back
	}
	close(there)
	group.Wait()
	report("channel_round_trip", 1_000_000, start)
	fmt.Println()
}
