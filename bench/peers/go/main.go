// Go's side of the benchmarks.
//
// usage: peers echo|http PORT, or peers micro|timers
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

func echo(address string) error {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var link net.Conn
		if link, err = listener.Accept(); err != nil {
			break
		}
		go func() {
			defer link.Close()
			for buffer := make([]byte, 1024); ; {
				count, err := link.Read(buffer)
				if err == nil {
					_, err = link.Write(buffer[:count])
				}
				if err != nil {
					return
				}
			}
		}()
	}
	return err
}

func inGoroutines(count int, body func(int)) {
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() { body(index) })
	}
	group.Wait()
}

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

func main() {
	switch os.Args[1] {
	case "echo":
		log.Fatal(echo("127.0.0.1:" + os.Args[2]))
	case "http":
		hello := func(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, "Hello, World!") }
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(hello)))
	case "timers":
		timers()
	default:
		micro()
	}
}
