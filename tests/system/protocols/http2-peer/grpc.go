package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/interop"
	testgrpc "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/orca"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Both methods answer each message with itself in capitals.
func serveGRPC() {
	shout := func(_ any, stream grpc.ServerStream) error {
		for {
			var message wrapperspb.StringValue
			if err := stream.RecvMsg(&message); err == io.EOF {
				return nil
			} else if err != nil {
				return err
			}
			if err := stream.SendMsg(wrapperspb.String(strings.ToUpper(message.Value))); err != nil {
				return err
			}
		}
	}
	log.Fatal(grpc.NewServer(grpc.UnknownServiceHandler(shout)).Serve(listen()))
}

// grpc-go's interoperability service. Its own program would listen on every interface.
func serveInterop() {
	server := grpc.NewServer(orca.CallMetricsServerOption(nil))
	load := orca.NewServerMetricsRecorder()
	must(0, orca.Register(server, orca.ServiceOptions{ServerMetricsProvider: load}))
	testgrpc.RegisterTestServiceServer(server, interop.NewTestServer(interop.NewTestServerOptions{MetricsRecorder: load}))
	log.Fatal(server.Serve(listen()))
}

// Prints a line for each kind of call.
func callGRPC(address string) {
	link := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	background := context.Background()
	var answer wrapperspb.StringValue
	say := func(method, text string, options ...grpc.CallOption) string {
		if err := link.Invoke(background, method, wrapperspb.String(text), &answer, options...); err != nil {
			return status.Code(err).String()
		}
		return fmt.Sprint(answer.Value == text)
	}
	chat := func(ctx context.Context, words ...string) grpc.ClientStream {
		stream := must(link.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/echo.Echo/Chat"))
		for _, word := range words {
			must(0, stream.SendMsg(wrapperspb.String(word)))
			must(0, stream.RecvMsg(&answer))
			fmt.Println("chat:", answer.Value)
		}
		return stream
	}

	fmt.Println("unary:", say("/echo.Echo/Say", "hello"), say("/echo.Echo/Say", strings.Repeat("x", 3<<20)))
	fmt.Println("refused:", say("/echo.Echo/Other", ""), say("/echo.Echo/Say", strings.Repeat("x", 5<<20)))
	packed := grpc.UseCompressor(gzip.Name)
	fmt.Println("gzip:", say("/echo.Echo/Say", strings.Repeat("x", 3<<20), packed), say("/echo.Echo/Say", strings.Repeat("x", 5<<20), packed))

	stream := chat(background, "one", "two")
	must(0, stream.CloseSend())
	fmt.Println("end:", stream.RecvMsg(&answer))

	brief, release := context.WithTimeout(background, 300*time.Millisecond)
	defer release()
	fmt.Println("deadline:", status.Code(chat(brief).RecvMsg(&answer)))

	doomed, cancel := context.WithCancel(background)
	stream = chat(doomed, "three")
	cancel()
	fmt.Println("cancel:", status.Code(stream.RecvMsg(&answer)), say("/echo.Echo/Say", "again"))
}
