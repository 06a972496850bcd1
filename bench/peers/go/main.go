// Go's side of the benchmarks.
//
// usage: peers echo|http PORT, or peers micro|timers
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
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

// WASI has no CPU clock, so timers_linux.go adds its own.
var measures = map[string]func(){"micro": micro}

func main() {
	switch os.Args[1] {
	case "echo":
		log.Fatal(echo("127.0.0.1:" + os.Args[2]))
	case "http":
		hello := func(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, "Hello, World!") }
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(hello)))
	default:
		measures[os.Args[1]]()
	}
}
