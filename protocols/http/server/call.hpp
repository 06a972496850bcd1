#pragma once

#include <atomic>
#include <polder/allocating.hpp>
#include <polder/fiber.hpp>
#include <polder/http/middleware.hpp>

#include "http/server/failure_fields.hpp"
#include "http/server/service.hpp"
#include "http/server/wire_exchange.hpp"

namespace polder::http::detail {

// One request, from its head to its outcome, on any wire:
//
//   handler -> Request, Response -> filters -> WireExchange -> Wire
//
// Three fibers may be at work: one reads, one writes, and one watches for the client to leave. The other two
// write now and then, so whoever does holds `output_turn_`.
class Call {
 public:
  Call(Service& service, Wire& wire, const Caller& caller) : service_(service), wire_(wire), caller_(caller) {}

  /// Checks the wire's request, and answers it. Afterwards it can take the wire's next one.
  void answer();
  /// Answers in place of the handler.
  void refuse(unsigned status, const Error& cause);

  /// Whether the request has been found at fault, so that the rest of it cannot be trusted.
  [[nodiscard]] bool is_refused() const { return refusal_ != 0; }
  /// Whether the client still waits for `100 Continue`.
  [[nodiscard]] bool expects_100_continue() const { return expects_100_continue_; }

  // For the router and the middleware.

  [[nodiscard]] static Call& of(const Request& request) { return request.call_; }
  void enter_middleware() { failure_fields_.enter_middleware(); }
  void enter_handler() { failure_fields_.enter_handler(response_.headers_); }
  /// An error is on its way out, through middleware that may look at the response or answer by itself.
  void expect_failure();
  /// Gives the error, and has the client get the status for such a fault in its body.
  [[nodiscard]] std::unexpected<Error> blame_for_body(Error error);
  /// Tells `on_error`.
  void report(const Error& error) const;
  [[nodiscard]] bool is_unheard() const;
  void set_limits(const Limits& limits);
  /// Runs `work` under a time limit that `lift_time_limits` can end.
  [[nodiscard]] Result<> run_within(Duration limit, const std::function<Result<>()>& work);

 private:
  friend class http::Request;
  friend class http::Response;

  void start();
  Result<> admit();
  Result<> run_handler();
  void conclude(Result<> handled);
  void answer_failure(const Error& error);
  void tell_observers(const Result<>& handled);
  std::unexpected<Error> blame_client(unsigned status, Error error);

  Result<std::unique_lock<Mutex>> take_output_turn();
  template <class Work>
  auto in_output_turn(Work work) -> decltype(work());
  Result<> prepare_to_read();
  void lift_time_limits();
  void begin_long_stream();
  void add_filter(std::unique_ptr<Filter> filter);

  Service& service_;
  Wire& wire_;
  const Caller& caller_;
  Request request_{*this};
  Response response_{*this};
  WireExchange wire_exchange_{wire_};
  Exchange* exchange_ = &wire_exchange_;  // The one nearest to the handler.
  std::vector<std::unique_ptr<Filter>> filters_;
  std::vector<Observer> observers_;
  BodyMemory::Share body_share_{service_.body_memory};
  Time started_;
  FailureFields failure_fields_;
  Limits limits_;
  std::vector<Timeout> time_limits_;  // Those that are in force, the innermost last.

  Mutex output_turn_;
  bool has_unflushed_output_ = false;
  bool has_switched_ = false;
  bool has_lost_output_ = false;  // For want of memory, so that no more may follow.

  std::atomic<bool> expects_100_continue_ = false;
  std::atomic<bool> client_has_left_ = false;
  std::atomic<unsigned> refusal_ = 0;   // The status that the request's own fault deserves.
  std::optional<Error> refusal_cause_;  // Written by whoever first set that.
};

template <class Work>
auto Call::in_output_turn(Work work) -> decltype(work()) {
  POLDER_TRY_ASSIGN(const auto turn, take_output_turn());
  if (has_lost_output_) return fail(Errc::out_of_memory);
  auto result = allocating(work);
  has_lost_output_ = !result && result.error() == Errc::out_of_memory;
  return result;
}

}  // namespace polder::http::detail
