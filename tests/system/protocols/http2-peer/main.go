// Go's HTTP/2 and grpc-go, as clients and as servers.
//
// usage: http2-peer grpc-server | interop-server | grpc-client ADDRESS | server CERT KEY | client URL CA
package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func listen() net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println("listening on", listener.Addr())
	return listener
}

func serveHTTP(certificate, key string) {
	log.Fatal(http.ServeTLS(listen(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, strings.Repeat("x", 300_000)+"\nover", r.Proto)
	}), certificate, key))
}

// Echoes 20 MB, which is several windows, and prints how.
func postLarge(url, authority string) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(authority)))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	body := strings.Repeat("0123456789", 2_000_000)
	reply := must(client.Post(url, "text/plain", strings.NewReader(body)))
	fmt.Println(reply.Proto, reply.StatusCode, string(must(io.ReadAll(reply.Body))) == body)
}

func main() {
	switch os.Args[1] {
	case "grpc-server":
		serveGRPC()
	case "interop-server":
		serveInterop()
	case "grpc-client":
		callGRPC(os.Args[2])
	case "server":
		serveHTTP(os.Args[2], os.Args[3])
	case "client":
		postLarge(os.Args[2], os.Args[3])
	}
}
