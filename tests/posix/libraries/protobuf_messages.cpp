// A method and its client, with classes that protoc has generated.
#include <google/protobuf/wrappers.pb.h>

#include <polder/grpc.hpp>
#include <polder/http.hpp>
#include <polder/polder.hpp>

using google::protobuf::StringValue;
using google::protobuf::UInt64Value;

int main() {
  return polder::run([]() -> polder::Result<> {
    const auto measure = polder::grpc::unary([](polder::grpc::Call&, const StringValue& text) {
      UInt64Value size;
      size.set_value(text.value().size());
      return size;
    });
    POLDER_TRY_ASSIGN(auto listener, polder::listen("127.0.0.1:0"));
    POLDER_TRY_ASSIGN(const auto server, polder::spawn([&] { return polder::http::serve(listener, measure); }));
    const polder::grpc::Client client("http://" + listener.address().to_string());
    StringValue text;
    text.set_value("hello");
    POLDER_TRY_ASSIGN(const auto size, client.call<UInt64Value>("/a.B/Measure", text));
    std::printf("%d\n%s\n", static_cast<int>(size.value()),
                client.call("/a.B/Measure", "\xFF").error().message().c_str());
    return {};
  });
}
