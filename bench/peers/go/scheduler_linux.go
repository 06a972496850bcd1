package main

import (
	"fmt"
	"sync"
	"time"
)

func init() { measures["scheduler"] = scheduler }

func reportTime(name string, operations float64, work func()) {
	start := time.Now()
	work()
	fmt.Printf("%s=%.1f ", name, float64(time.Since(start))/operations)
}

func branch(depth int) {
	if depth > 0 {
		inGoroutines(10, func(int) { branch(depth - 1) })
	}
}

func contend() {
	var mutex sync.Mutex
	total := 0
	inGoroutines(100, func(int) {
		for range 20_000 {
			mutex.Lock()
			total++
			mutex.Unlock()
		}
	})
}

func shareAChannel() {
	channel := make(chan int, 128)
	inGoroutines(16, func(index int) {
		for round := range 250_000 {
			if index < 8 {
				channel <- round
			} else {
				<-channel
			}
		}
	})
}

func scheduler() {
	reportTime("spawn", 1e6, func() {
		for range 1000 {
			inGoroutines(1000, func(int) {})
		}
	})
	reportTime("tree", 111_110, func() { branch(5) })
	reportTime("mutex", 2e6, contend)
	reportTime("queue", 2e6, shareAChannel)
	before := cpuTime()
	inGoroutines(20_000, func(index int) {
		for round := range 20 {
			time.Sleep(time.Duration(10_000+(index*7919+round*104_729)%90_000) * time.Microsecond)
		}
	})
	fmt.Printf("sleepers=%d\n", (cpuTime()-before)/400_000)
}
