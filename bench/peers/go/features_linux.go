// The peer of ../../features.cpp.
package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

func init() {
	measures["features"] = func() {
		for _, count := range []int{2, 200} {
			channels(count)
			waits(count)
			parsers(count)
		}
		for _, size := range []int{300, 700_000} {
			streams(size, os.Args[2])
			web(size, os.Args[2])
			forms(size)
			grpcCalls(size)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func measure(name string, size int, step func()) {
	for count := 1; ; count *= 2 {
		start := time.Now()
		for range count {
			step()
		}
		if taken := time.Since(start); taken > 40*time.Millisecond && count > 2 {
			fmt.Printf("%s_%d=%d\n", name, size, int(taken)/count)
			return
		}
	}
}

// The other goroutine stays blocked afterwards.
func measureBeside(name string, size int, other, step func()) {
	go func() {
		for {
			other()
		}
	}()
	measure(name, size, step)
}

func jsonOf(size int) []byte {
	var text []byte
	for id := uint32(1); len(text) < size; id = id*69069 + 1 {
		text = fmt.Appendf(text, `{"id":%d,"name":"user"},`, id>>12)
	}
	return text[:size]
}

func channels(count int) {
	texts, text := make(chan string, count), strings.Repeat("x", 40)
	measureBeside("string_channel", count, func() { texts <- strings.Clone(text) }, func() { <-texts })
	var last chan int
	cases := make([]reflect.SelectCase, count)
	for index := range cases {
		last = make(chan int)
		cases[index] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(last)}
	}
	measureBeside("select", count, func() { last <- 1 }, func() { reflect.Select(cases) })
}

func waits(count int) {
	each := func(name string, body func(int)) { measure(name, count, func() { inGoroutines(count, body) }) }
	measure("event", count, func() {
		event := make(chan bool)
		var waiters sync.WaitGroup
		waiters.Go(func() { inGoroutines(count, func(int) { <-event }) })
		runtime.Gosched()
		close(event)
		waiters.Wait()
	})
	permits := make(chan bool, 1)
	each("semaphore", func(int) { permits <- true; runtime.Gosched(); <-permits })
	var shared sync.RWMutex
	each("shared_mutex", func(int) {
		for range 100 {
			shared.RLock()
			shared.RUnlock()
		}
		shared.Lock()
		defer shared.Unlock()
		runtime.Gosched()
	})
	measure("condition", count, func() {
		changed, arrived := sync.NewCond(new(sync.Mutex)), 0
		inGoroutines(count, func(int) {
			changed.L.Lock()
			defer changed.L.Unlock()
			if arrived++; arrived == count {
				changed.Broadcast()
			}
			for arrived != count {
				changed.Wait()
			}
		})
	})
	each("timeout", func(int) {
		_, cancel := context.WithTimeout(context.Background(), time.Hour)
		defer cancel()
		runtime.Gosched()
	})
	type key struct{}
	each("fiber_local", func(int) { *context.WithValue(context.Background(), key{}, new(int)).Value(key{}).(*int)++ })
	pool := make(chan int, 4)
	for connection := range 4 {
		pool <- connection
	}
	each("pool", func(int) { connection := <-pool; runtime.Gosched(); pool <- connection })
	measure("limited_group", count, func() {
		places := make(chan bool, 8)
		var group sync.WaitGroup
		for range count {
			places <- true
			group.Go(func() { runtime.Gosched(); <-places })
		}
		group.Wait()
	})
}

func parsers(count int) {
	text := "https://example.org/" + url.QueryEscape(string(jsonOf(10*count))) + "?page=2"
	measure("url", count, func() { must(url.Parse(text)) })
	measure("resolve", count, func() { inGoroutines(count, func(int) { must(net.LookupHost("localhost")) }) })
}

func forms(size int) {
	fields := "text=" + url.QueryEscape(string(jsonOf(size))) + "&page=2"
	measure("form", size, func() { must(url.ParseQuery(fields)) })
	body := fmt.Sprintf("--boundary\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n%s\r\n--boundary--", jsonOf(size))
	buffer := make([]byte, size)
	measure("multipart", size, func() {
		must(io.ReadFull(must(multipart.NewReader(strings.NewReader(body), "boundary").NextPart()), buffer))
	})
}

func streams(size int, folder string) {
	text, buffer := jsonOf(size), make([]byte, size)
	through := func(name string, writer io.Writer, reader io.Reader) {
		measureBeside(name, size, func() { must(writer.Write(text)) }, func() { must(io.ReadFull(reader, buffer)) })
	}
	near, far := net.Pipe()
	through("memory_stream", near, far)
	lineReader, lineWriter := io.Pipe()
	line, lines := append(jsonOf(size-1), '\n'), bufio.NewScanner(lineReader)
	lines.Buffer(nil, 2*size)
	measureBeside("read_line", size, func() { must(lineWriter.Write(line)) }, func() { lines.Scan() })

	out := must(os.Create(folder + "/scratch"))
	measure("file_write", size, func() { must(out.WriteAt(buffer, 0)) })
	measure("file_read", size, func() {
		in := must(os.Open(folder + "/scratch"))
		defer in.Close()
		must(io.ReadFull(in, buffer))
	})
	pipeReader, pipeWriter, err := os.Pipe()
	check(err)
	through("pipe", pipeWriter, pipeReader)
	listener := must(net.Listen("unix", folder+"/socket"))
	defer listener.Close()
	dialled := must(net.Dial("unix", folder+"/socket"))
	accepted := must(listener.Accept())
	through("unix_socket", dialled, accepted)
	kept = append(kept, pipeReader, accepted)
	measure("process", size, func() {
		child := exec.Command("cat", folder+"/scratch")
		output := must(child.StdoutPipe())
		check(child.Start())
		must(io.ReadFull(output, buffer))
		check(child.Wait())
	})
}

// The collector would close these under their blocked writers.
var kept []io.Closer

func routesFor(text []byte) http.Handler {
	router := http.NewServeMux()
	send := func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Content-Type", "application/json")
		_, _ = reply.Write(text)
	}
	router.HandleFunc("GET /plain", send)
	encoders := sync.Pool{New: func() any { return must(gzip.NewWriterLevel(nil, 4)) }}
	router.HandleFunc("GET /gzip", func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Content-Encoding", "gzip")
		encoder := encoders.Get().(*gzip.Writer)
		defer encoders.Put(encoder)
		encoder.Reset(reply)
		must(encoder.Write(text))
		check(encoder.Close())
	})
	var requests atomic.Int64
	router.HandleFunc("GET /observed", func(reply http.ResponseWriter, request *http.Request) {
		start := time.Now()
		send(reply, request)
		requests.Add(1)
		fmt.Fprintln(io.Discard, request.RemoteAddr, start, request.Method, request.URL, time.Since(start))
	})
	for route := range 100 {
		router.HandleFunc(fmt.Sprintf("GET /things%d/{id}", route), send)
	}
	router.HandleFunc("POST /upload", func(_ http.ResponseWriter, request *http.Request) { must(io.ReadAll(request.Body)) })
	router.HandleFunc("GET /events", func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Content-Type", "text/event-stream")
		reply.(http.Flusher).Flush()
		for start := 0; start < len(text); start += 100 {
			fmt.Fprintf(reply, "data: %s\n\n", text[start:start+100])
			reply.(http.Flusher).Flush()
		}
	})
	router.Handle("GET /ws", upgraded(func(socket *websocket.Conn) {
		passOnMessages(socket, func(kind int, data []byte) error {
			check(socket.WriteMessage(kind, data))
			return socket.WriteMessage(kind, []byte("done"))
		})
	}))
	return router
}

func readAll(reply *http.Response, err error) {
	check(err)
	defer reply.Body.Close()
	if must(io.ReadAll(reply.Body)); reply.StatusCode != http.StatusOK {
		log.Fatal("a wrong status")
	}
}

func web(size int, folder string) {
	text := jsonOf(size)
	plainListener, secureListener := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { check(http.Serve(plainListener, routesFor(text))) }()
	go func() { check(http.ServeTLS(secureListener, routesFor(text), folder+"/site.pem", folder+"/site.key")) }()
	plain := "://" + plainListener.Addr().String()
	https := fmt.Sprint("https://localhost:", secureListener.Addr().(*net.TCPAddr).Port)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(folder + "/site.pem")))
	sessions := tls.NewLRUClientSessionCache(0)
	newClient := func() *http.Client {
		return &http.Client{Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots, ClientSessionCache: sessions}, ForceAttemptHTTP2: true}}
	}

	client := newClient()
	for name, path := range map[string]string{"http_get": "/plain", "gzip": "/gzip", "observers": "/observed",
		"router": "/things77/a?page=2", "events": "/events"} {
		measure(name, size, func() { readAll(client.Get("http" + plain + path)) })
	}
	measure("http_upload", size, func() { readAll(client.Post("http"+plain+"/upload", "text/plain", bytes.NewReader(text))) })
	measure("http2_get", size, func() { readAll(client.Get(https + "/plain")) })
	measure("http2_upload", size, func() { readAll(client.Post(https+"/upload", "text/plain", bytes.NewReader(text))) })
	measure("new_https_client", size, func() {
		fresh := newClient()
		defer fresh.CloseIdleConnections()
		readAll(fresh.Get(https + "/plain"))
	})
	for name, compresses := range map[string]bool{"websocket_client": false, "websocket_deflate": true} {
		socket, _, err := (&websocket.Dialer{EnableCompression: compresses}).Dial("ws"+plain+"/ws", nil)
		check(err)
		measure(name, size, func() {
			check(socket.WriteMessage(websocket.TextMessage, text))
			for range 2 {
				_, _, err := socket.ReadMessage()
				check(err)
			}
		})
	}
}
