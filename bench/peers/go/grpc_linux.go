// The peer of examples/protocols/grpc_echo.cpp. Like that, it never looks inside a message.
package main

import (
	"context"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

func init() {
	measures["grpc"] = func() { serveGRPC(must(net.Listen("tcp", "127.0.0.1:"+os.Args[2]))) }
}

type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*message.(*[]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	*message.(*[]byte) = data.Materialize()
	return nil
}

var chatStream = grpc.StreamDesc{StreamName: "Chat", ClientStreams: true, ServerStreams: true,
	Handler: func(_ any, stream grpc.ServerStream) (err error) {
		for message := new([]byte); err == nil; {
			if err = stream.RecvMsg(message); err == nil {
				err = stream.SendMsg(message)
			}
		}
		return err
	}}

func serveGRPC(listener net.Listener) {
	say := func(_ any, _ context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		message := new([]byte)
		return message, receive(message)
	}
	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{}))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "echo.Echo",
		Methods: []grpc.MethodDesc{{MethodName: "Say", Handler: say}}, Streams: []grpc.StreamDesc{chatStream}}, nil)
	check(server.Serve(listener))
}

func grpcCalls(size int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go serveGRPC(listener)
	link := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}))))
	text, answer := jsonOf(size), new([]byte)
	measure("grpc_unary", size, func() { check(link.Invoke(context.Background(), "/echo.Echo/Say", &text, answer)) })
	chat := must(link.NewStream(context.Background(), &chatStream, "/echo.Echo/Chat"))
	measure("grpc_stream", size, func() {
		check(chat.SendMsg(&text))
		check(chat.RecvMsg(answer))
	})
}
