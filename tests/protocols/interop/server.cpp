#include "interop.hpp"

namespace interop {
namespace {

void echo_metadata(grpc::Call& call) {
  if (const auto value = call.metadata().get(echoed_initial))
    call.initial_metadata.add(echoed_initial, std::string(*value));
  if (const auto value = call.metadata().get(echoed_trailing))
    call.trailing_metadata.add(echoed_trailing, std::string(*value));
}

Result<> echo_status(const Fields& request) {
  const Fields status = request.inner(response_status);
  return status.integer(1) == 0 ? Result<>()
                                : polder::fail(static_cast<grpc::Code>(status.integer(1)), status.bytes(2));
}

Result<Fields> unary_call(grpc::Call& call, const Fields& request) {
  echo_metadata(call);
  POLDER_TRY(echo_status(request));
  if (!request.bytes(orca_per_query_report).empty())
    call.trailing_metadata.add(load_trailer, load_report_for(request.inner(orca_per_query_report)));
  return Fields().with(1, payload_of(request.integer(response_size))).with(4, "polder");
}

Result<> streaming_input_call(grpc::Call& call) {
  for (std::uint64_t total = 0;;) {
    POLDER_TRY_ASSIGN(const auto request, call.receive<Fields>());
    if (!request) return call.send(Fields().with(1, total));
    total += size_in(*request);
  }
}

class Service {
 public:
  Result<> full_duplex_call(grpc::Call& call) {
    echo_metadata(call);
    if (!call.initial_metadata.entries.empty()) POLDER_TRY(call.send_metadata());
    for (;;) {
      POLDER_TRY_ASSIGN(const auto request, call.receive<Fields>());
      if (!request) return {};
      POLDER_TRY(echo_status(*request));
      if (const std::lock_guard guard(mutex_); !request->bytes(orca_oob_report).empty())
        load_ = load_report_for(request->inner(orca_oob_report));
      for (const Fields& each : request->repeated(response_parameters)) {
        POLDER_TRY(polder::sleep(std::chrono::microseconds(each.integer(2))));
        POLDER_TRY(call.send(Fields().with(1, payload_of(each.integer(1)))));
      }
    }
  }

  Result<> report_load(grpc::Call& call) {
    for (;;) {
      std::unique_lock guard(mutex_);
      const std::string load = load_;
      guard.unlock();
      POLDER_TRY(call.send(load));
      POLDER_TRY(polder::sleep(100ms));
    }
  }

 private:
  polder::Mutex mutex_;
  std::string load_;
};

}  // namespace

Result<> serve(polder::TcpListener& listener) {
  Service service;
  const auto both_ways = grpc::streaming([&](grpc::Call& call) { return service.full_duplex_call(call); });
  polder::http::Router router;
  POLDER_TRY(router.post(method("EmptyCall"), grpc::unary([](grpc::Call&, const Fields&) { return Fields(); })));
  POLDER_TRY(router.post(method("UnaryCall"), grpc::unary(unary_call)));
  POLDER_TRY(router.post(method("StreamingInputCall"), grpc::streaming(streaming_input_call)));
  POLDER_TRY(router.post(method("StreamingOutputCall"), both_ways));
  POLDER_TRY(router.post(method("FullDuplexCall"), both_ways));
  POLDER_TRY(router.post(load_method, grpc::streaming([&](grpc::Call& call) { return service.report_load(call); })));
  return polder::http::serve(listener, router);
}

}  // namespace interop
