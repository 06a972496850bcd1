// Go's side of the benchmarks.
//
// usage: peers echo|http PORT, peers https PORT ROOT CERTIFICATE KEY, or peers micro|scheduler|timers
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
)

func serveTCP(address string, handle func(net.Conn)) error {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var link net.Conn
		if link, err = listener.Accept(); err != nil {
			break
		}
		go func() {
			defer link.Close()
			handle(link)
		}()
	}
	return err
}

func echo(address string) error {
	return serveTCP(address, func(link net.Conn) {
		for buffer := make([]byte, 1024); ; {
			count, err := link.Read(buffer)
			if err == nil {
				_, err = link.Write(buffer[:count])
			}
			if err != nil {
				return
			}
		}
	})
}

func hello(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, "Hello, World!") }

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
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(hello)))
	case "https":
		routes := http.NewServeMux() // gRPC adds its own to the default one.
		routes.HandleFunc("GET /hello", hello)
		routes.Handle("GET /", http.FileServer(http.Dir(os.Args[3])))
		server := http.Server{Addr: "127.0.0.1:" + os.Args[2], Handler: routes, ErrorLog: log.New(io.Discard, "", 0)}
		log.Fatal(server.ListenAndServeTLS(os.Args[4], os.Args[5]))
	default:
		measures[os.Args[1]]()
	}
}
