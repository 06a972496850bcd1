// The peer of ../../services.cpp.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/gorilla/websocket"
)

func init() {
	measures["services"] = func() { log.Fatal(serveRoutes(os.Args[2:])) }
	measures["tcp-proxy"] = func() { log.Fatal(proxyTCP("127.0.0.1:"+os.Args[3], "127.0.0.1:"+os.Args[2])) }
}

// Gorilla leaves the check of UTF-8 to its user.
func passOnMessages(socket *websocket.Conn, pass func(int, []byte) error) {
	for {
		kind, data, err := socket.ReadMessage()
		if err != nil || kind == websocket.TextMessage && !utf8.Valid(data) || pass(kind, data) != nil {
			return
		}
	}
}

func upgraded(talk func(*websocket.Conn)) http.HandlerFunc {
	return func(reply http.ResponseWriter, request *http.Request) {
		if socket, err := (&websocket.Upgrader{EnableCompression: true}).Upgrade(reply, request, nil); err == nil {
			defer socket.Close()
			talk(socket)
		}
	}
}

// The usual hub, with a queue and a writer for each member.
type room struct {
	sync.Mutex
	queues map[chan *websocket.PreparedMessage]bool
}

func (room *room) join(socket *websocket.Conn) {
	queue := make(chan *websocket.PreparedMessage, 64)
	go func() {
		for message := range queue {
			_ = socket.WritePreparedMessage(message)
		}
	}()
	room.Lock()
	room.queues[queue] = true
	room.Unlock()
	passOnMessages(socket, func(kind int, data []byte) error {
		message, err := websocket.NewPreparedMessage(kind, data)
		room.Lock()
		defer room.Unlock()
		for member := range room.queues {
			member <- message
		}
		return err
	})
	room.Lock()
	defer room.Unlock()
	delete(room.queues, queue)
	close(queue)
}

func serveRoutes(words []string) error {
	mebibyte := bytes.Repeat([]byte("x"), 1<<20)
	http.HandleFunc("GET /hello", hello)
	http.HandleFunc("GET /mebibyte", func(reply http.ResponseWriter, _ *http.Request) { _, _ = reply.Write(mebibyte) })
	http.HandleFunc("GET /fetch/{port}", func(reply http.ResponseWriter, request *http.Request) {
		if answer, err := http.Get("http://127.0.0.1:" + request.PathValue("port") + "/mebibyte"); err == nil {
			defer answer.Body.Close()
			body, _ := io.ReadAll(answer.Body)
			fmt.Fprint(reply, len(body))
		}
	})
	http.Handle("GET /ws", upgraded(func(socket *websocket.Conn) { passOnMessages(socket, socket.WriteMessage) }))
	http.Handle("GET /room", upgraded((&room{queues: map[chan *websocket.PreparedMessage]bool{}}).join))
	server := http.Server{Addr: "127.0.0.1:" + words[1], Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if words[0] == "https" {
		return server.ListenAndServeTLS(words[2], words[3])
	}
	return server.ListenAndServe()
}

func forward(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.(*net.TCPConn).CloseWrite()
}

func proxyTCP(address, upstreamAddress string) error {
	return serveTCP(address, func(client net.Conn) {
		if upstream, err := net.Dial("tcp", upstreamAddress); err == nil {
			defer upstream.Close()
			go forward(upstream, client)
			forward(client, upstream)
		}
	})
}
