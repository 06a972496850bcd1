#include <source_location>

#include "interop.hpp"

namespace interop {
namespace {

using grpc::Client;
using grpc::Code;

constexpr std::array<std::size_t, 4> request_sizes{27182, 8, 1828, 45904};
constexpr std::array<std::size_t, 4> response_sizes{31415, 9, 2653, 58979};

Result<> expect(bool holds, std::source_location where = std::source_location::current()) {
  return holds ? Result<>() : polder::fail(polder::Errc::other, "wrong at line " + std::to_string(where.line()));
}

template <class T>
bool has_status(const Result<T>& result, Code code) {
  return !result && grpc::code_of(result.error()) == code;
}

Fields large_request() { return Fields().with(response_size, 314159).with(request_payload, payload_of(271828)); }

Result<> exchange(grpc::ClientCall& call, std::size_t round, Fields request = {}) {
  POLDER_TRY(call.send(std::move(request)
                           .with(response_parameters, Fields().with(1, response_sizes.at(round)))
                           .with(request_payload, payload_of(request_sizes.at(round)))));
  POLDER_TRY_ASSIGN(const auto reply, call.receive<Fields>());
  return expect(reply && size_in(*reply) == response_sizes.at(round));
}

Result<> finish(grpc::ClientCall& call) {
  call.close_send();
  POLDER_TRY_ASSIGN(const auto more, call.receive());
  return expect(!more);
}

Result<> empty_unary(const Client& client) { return expect(client.call(method("EmptyCall"), "") == ""); }

Result<> large_unary(const Client& client) {
  POLDER_TRY_ASSIGN(const auto reply, client.call<Fields>(method("UnaryCall"), large_request()));
  return expect(reply.inner(1).bytes(2) == std::string(314159, '\0'));
}

Result<> client_streaming(const Client& client) {
  POLDER_TRY_ASSIGN(auto call, client.start(method("StreamingInputCall")));
  for (const std::size_t size : request_sizes) POLDER_TRY(call.send(Fields().with(1, payload_of(size))));
  POLDER_TRY_ASSIGN(const auto reply, call.receive_only<Fields>());
  return expect(reply.integer(1) == 74922);
}

Result<> server_streaming(const Client& client) {
  POLDER_TRY_ASSIGN(auto call, client.start(method("StreamingOutputCall")));
  std::string request;  // Messages that are joined merge.
  for (const std::size_t size : response_sizes)
    request += Fields().with(response_parameters, Fields().with(1, size)).encoded();
  POLDER_TRY(call.send(request));
  call.close_send();
  for (const std::size_t size : response_sizes) {
    POLDER_TRY_ASSIGN(const auto reply, call.receive<Fields>());
    POLDER_TRY(expect(reply && size_in(*reply) == size));
  }
  return finish(call);
}

template <std::size_t rounds>
Result<> ping_pong(const Client& client) {
  POLDER_TRY_ASSIGN(auto call, client.start(method("FullDuplexCall")));
  for (std::size_t round = 0; round != rounds; ++round) POLDER_TRY(exchange(call, round));
  return finish(call);
}

Result<> timeout_on_sleeping_server(const Client& client) {
  POLDER_TRY_ASSIGN(auto call, polder::with_timeout(50ms, [&] { return client.start(method("FullDuplexCall")); }));
  static_cast<void>(call.send(Fields().with(request_payload, payload_of(27182))));
  return expect(has_status(call.receive(), Code::deadline_exceeded));
}

template <std::size_t rounds>
Result<> cancel_after(const Client& client) {
  POLDER_TRY_ASSIGN(auto call, client.start(method(rounds == 0 ? "StreamingInputCall" : "FullDuplexCall")));
  if (rounds != 0) POLDER_TRY(exchange(call, 0));
  POLDER_TRY_ASSIGN(auto receiver, polder::spawn([&] { return call.receive(); }));
  receiver.cancel();
  return expect(has_status(receiver.join(), Code::cancelled));
}

Result<> echoes_status(const Client& client, const std::string& text) {
  const Fields request = Fields().with(response_status, Fields().with(1, 2).with(2, text));
  const auto is_echoed = [&](const auto& result) {
    return has_status(result, Code::unknown) && result.error().message() == text;
  };
  POLDER_TRY(expect(is_echoed(client.call(method("UnaryCall"), request))));
  POLDER_TRY_ASSIGN(auto call, client.start(method("FullDuplexCall")));
  POLDER_TRY(call.send(request));
  return expect(is_echoed(call.receive_only()));
}

Result<> custom_metadata(const Client& client) {
  const grpc::Metadata sent{{{echoed_initial, "test_initial_metadata_value"}, {echoed_trailing, "\xAB\xAB\xAB"}}};
  const auto are_echoed = [&](const grpc::Metadata& initial, const grpc::Metadata& trailing) {
    return initial.get(echoed_initial) == sent.get(echoed_initial) &&
           trailing.get(echoed_trailing) == sent.get(echoed_trailing);
  };
  grpc::Metadata initial;
  grpc::Metadata trailing;
  POLDER_TRY(client.call(method("UnaryCall"), large_request(), {sent, &initial, &trailing}));
  POLDER_TRY(expect(are_echoed(initial, trailing)));
  POLDER_TRY_ASSIGN(auto call, client.start(method("FullDuplexCall"), sent));
  POLDER_TRY_ASSIGN(initial, call.initial_metadata());
  POLDER_TRY(exchange(call, 0));
  POLDER_TRY(finish(call));
  return expect(are_echoed(initial, call.trailing_metadata()));
}

Result<> is_unimplemented(const Client& client, const std::string& service) {
  return expect(has_status(client.call("/grpc.testing." + service + "/UnimplementedCall", ""), Code::unimplemented));
}

Fields test_report(double cpu) {
  return Fields().with_double(1, cpu).with_double(2, 0.5847).with(4, Fields().with(1, "util").with_double(2, 0.30499));
}

Result<> orca_per_rpc(const Client& client) {
  grpc::Metadata trailing;
  POLDER_TRY(client.call(method("UnaryCall"), Fields().with(orca_per_query_report, test_report(0.821)),
                         {.trailing_metadata = &trailing}));
  return expect(trailing.get(load_trailer) == load_report_for(test_report(0.821)));
}

Result<> orca_oob(const Client& client) {
  POLDER_TRY_ASSIGN(auto call, client.start(method("FullDuplexCall")));
  for (const double cpu : {0.821, 0.29309}) {
    POLDER_TRY(exchange(call, 1, Fields().with(orca_oob_report, test_report(cpu))));
    POLDER_TRY_ASSIGN(auto reports, client.start(load_method));
    POLDER_TRY(reports.send(""));
    reports.close_send();
    POLDER_TRY_ASSIGN(const auto report, reports.receive());
    POLDER_TRY(expect(report == load_report_for(test_report(cpu))));
  }
  return finish(call);
}

Result<> repeat(int count, const std::function<Result<>()>& step) {
  polder::Group group;
  for (int index = 0; index < count; ++index) POLDER_TRY(group.spawn(step));
  return group.join();
}

}  // namespace

Result<> call(const std::string& url) {
  const std::vector<std::pair<const char*, std::function<Result<>(const Client&)>>> cases{
      {"empty_unary", empty_unary},
      {"large_unary", large_unary},
      {"client_streaming", client_streaming},
      {"server_streaming", server_streaming},
      {"ping_pong", ping_pong<4>},
      {"empty_stream", ping_pong<0>},
      {"timeout_on_sleeping_server", timeout_on_sleeping_server},
      {"cancel_after_begin", cancel_after<0>},
      {"cancel_after_first_response", cancel_after<1>},
      {"status_code_and_message", [](const Client& client) { return echoes_status(client, "test status message"); }},
      {"special_status_message",
       [](const Client& client) {
         return echoes_status(
             client, "\t\ntest with whitespace\r\nand Unicode BMP \xE2\x98\xBA and non-BMP \xF0\x9F\x98\x88\t\n");
       }},
      {"custom_metadata", custom_metadata},
      {"unimplemented_method", [](const Client& client) { return is_unimplemented(client, "TestService"); }},
      {"unimplemented_service", [](const Client& client) { return is_unimplemented(client, "UnimplementedService"); }},
      {"orca_per_rpc", orca_per_rpc},
      {"orca_oob", orca_oob},
      {"rpc_soak", [](const Client& client) { return repeat(10, [&] { return large_unary(client); }); }},
      {"channel_soak", [&](const Client&) { return repeat(10, [&] { return large_unary(Client(url)); }); }},
      {"client_compressed_unary", [&](const Client&) { return large_unary(Client(url, {.compresses = true})); }},
      {"client_compressed_streaming",
       [&](const Client&) { return client_streaming(Client(url, {.compresses = true})); }}};
  const Client client(url);
  for (const auto& [name, check] : cases) {
    if (const Result<> passed = check(client); !passed) return polder::fail(passed.error().during(name));
    std::printf("%s passed\n", name);
  }
  return {};
}

}  // namespace interop
