package main

import (
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"
)

func init() { measures["timers"] = timers }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(0, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func timers() {
	before := cpuTime()
	inGoroutines(10_000, func(index int) {
		for round := range 20 {
			time.Sleep(10*time.Millisecond + time.Duration((index*7+round)%1000)*10*time.Microsecond)
		}
	})
	fmt.Printf("cpu_ns=%d ", (cpuTime()-before)/200_000)

	overshoots := make([]time.Duration, 201)
	for round := range overshoots {
		start := time.Now()
		time.Sleep(100 * time.Microsecond)
		overshoots[round] = time.Since(start) - 100*time.Microsecond
	}
	slices.Sort(overshoots)
	fmt.Printf("overshoot_us=%d\n", overshoots[100].Microseconds())
}
