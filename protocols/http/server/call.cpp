#include "http/server/call.hpp"

#include <polder/catching.hpp>
#include <polder/fiber_local.hpp>

#include "support/guarded.hpp"
#include "support/scope_exit.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

namespace {

// The query stays out, since it often holds a token. The client chose the rest, so it may hold bytes that a terminal
// would act on.
std::string printable_path(std::string_view target) {
  std::string shown(support::take_until(target, '?').substr(0, 200));
  std::ranges::replace_if(shown, [](char letter) { return static_cast<unsigned char>(letter) > 0x7E; }, '?');
  return shown;
}

}  // namespace

void Call::start() {
  started_ = Clock::now();
  refusal_ = 0;
  expects_100_continue_ = has_switched_ = has_unflushed_output_ = has_lost_output_ = false;
  limits_ = {};
  wire_.set_write_timeout(service_.options.write_timeout);
  wire_exchange_.bytes_received = 0;
  wire_exchange_.reset();
  request_.target_ = wire_.head().target;
  request_.path_ = request_.route_ = request_.rest_of_path_ = {};
  request_.parameters_.clear();
}

void Call::answer() {
  start();
  with_fresh_locals([this] {
    Result<> handled = admit();
    conclude(handled ? run_handler() : std::move(handled));
  });
}

void Call::refuse(unsigned status, const Error& cause) {
  start();
  with_fresh_locals([&] { conclude(blame_client(status, cause)); });
}

std::unexpected<Error> Call::blame_client(unsigned status, Error error) {
  if (unsigned none = 0; refusal_.compare_exchange_strong(none, status)) refusal_cause_ = error;
  return fail(std::move(error));
}

std::unexpected<Error> Call::blame_for_body(Error error) {
  if (error == Errc::out_of_memory) return fail(std::move(error));
  const unsigned status = error == Errc::too_large ? 413 : error == Errc::not_supported ? 415 : 400;
  return blame_client(status, std::move(error));
}

void Call::report(const Error& error) const {
  service_.report(error.during(request_.method(), printable_path(request_.target())));
}

Result<> Call::admit() {
  const Head& head = wire_.head();
  if (request_.method() == "CONNECT")
    return blame_client(501, Error(Errc::protocol_error, "this server is not a proxy"));
  POLDER_TRY(request_.take_target());
  const auto expected = request_.is_http_1_0() ? std::nullopt : head.headers.get("Expect");
  if (expected && !support::equals_ignoring_case(*expected, "100-continue")) {
    return blame_client(417, Error(Errc::protocol_error, "the only expectation here is 100-continue"));
  }
  expects_100_continue_ = expected && wire_.body_size() != 0U;
  return {};
}

Result<> Call::run_handler() {
  const auto watch = [this] {
    Result<> gone = wire_.wait_until_gone(output_turn_);
    client_has_left_ = gone.has_value();
    return gone;
  };
  POLDER_TRY(with_watcher([this] { return wire_.when_gone(); }, watch,
                          [this] { return catching([this] { return service_.handler(request_, response_); }); }));
  if (client_has_left_) return fail(Errc::cancelled);
  if (has_lost_output_) return fail(Errc::out_of_memory);
  return has_switched_ ? Result<>() : support::guarded([this] { return response_.finish(); });
}

void Call::conclude(Result<> handled) {
  exchange_ = &wire_exchange_;
  while (!filters_.empty()) filters_.pop_back();  // An inner one may still use an outer one.
  body_share_.give_back();
  if (!handled && wire_exchange_.has_answered_head() && handled.error() == Errc::closed)
    handled = wire_exchange_.end(response_.trailers_);
  if (!handled && client_has_left_ && handled.error() == Errc::cancelled)
    handled = fail(Errc::cancelled, "the client has left");
  if (!handled) answer_failure(handled.error());
  tell_observers(handled);
  response_.reset();
  response_.headers_.clear();
  failure_fields_.reset();
  clear_and_trim(request_.decoded_path_);
}

bool Call::is_unheard() const { return client_has_left_ || wire_.is_broken() || is_cancelled(); }

void Call::answer_failure(const Error& error) {
  const bool is_heard = !is_unheard();
  // What any client can cause is not reported, or any client could fill the log.
  if (is_heard && !is_refused()) report(error);
  if (wire_.is_committed()) return wire_.cut();

  const unsigned status = is_refused() ? refusal_.load() : response_.failure_status_;
  wire_.retract();
  wire_exchange_.reset();
  response_.reset();
  has_lost_output_ = false;
  const auto send = [&]() -> Result<> {
    Headers& headers = response_.headers_;
    failure_fields_.filter(headers);
    if (status != 426) headers.remove("Upgrade");
    if (status != 426 && headers.has_token("Connection", "upgrade")) headers.remove("Connection");
    POLDER_TRY(response_.send_status(status, is_refused() ? refusal_cause_->message() : ""));
    return response_.finish();
  };
  if (!is_heard || !allocating(send)) wire_.cut();
}

void Call::tell_observers(const Result<>& handled) {
  const Observer& servers = service_.options.observer;
  if (observers_.empty() && !servers) return;
  const Outcome outcome{.status = wire_exchange_.status != 0 ? wire_exchange_.status : Outcome::unanswered,
                        .bytes_sent = wire_exchange_.bytes_sent,
                        .bytes_received = wire_exchange_.bytes_received,
                        .duration = Clock::now() - started_,
                        .error = handled ? std::nullopt : std::optional(handled.error())};
  const auto tell = [&](const Observer& observer) {
    const Result<> told = catching([&] { observer(request_, outcome); });
    if (!told) service_.report(told.error().during("observer"));
  };
  for (; !observers_.empty(); observers_.pop_back()) tell(observers_.back());
  if (servers) tell(servers);
}

// A cancelled handler may still leave a short answer, as long as that takes no wait.
Result<std::unique_lock<Mutex>> Call::take_output_turn() {
  if (output_turn_.try_lock()) return std::unique_lock(output_turn_, std::adopt_lock);
  return output_turn_.acquire();
}

Result<> Call::prepare_to_read() {
  if (expects_100_continue_) POLDER_TRY(response_.send_interim(100));
  // The client may be waiting for what was written. A fiber that is writing now answers for that itself.
  if (wire_.has_input() || !output_turn_.try_lock()) return {};
  const std::lock_guard turn(output_turn_, std::adopt_lock);
  if (!has_unflushed_output_ || has_lost_output_) return {};
  wire_exchange_.flushes_for_reader = true;
  const Result<> flushed = support::guarded([this] { return exchange_->flush(); });
  has_lost_output_ |= !flushed && flushed.error() == Errc::out_of_memory;
  wire_exchange_.flushes_for_reader = false;
  has_unflushed_output_ = !flushed;
  return flushed || flushed.error() == Errc::cancelled ? Result<>() : flushed;
}

void Call::expect_failure() {
  const std::lock_guard turn(output_turn_);
  if (wire_.is_committed()) return;
  response_.expected_status_ = client_has_left_ ? Outcome::unanswered
                               : is_refused()   ? refusal_.load()
                                                : response_.failure_status_;
  failure_fields_.leave_handler(response_.headers_);
}

void Call::set_limits(const Limits& limits) {
  if (limits.max_body_size) limits_.max_body_size = limits.max_body_size;
  if (limits.body_timeout) limits_.body_timeout = limits.body_timeout;
  if (limits.write_timeout) {
    const std::lock_guard turn(output_turn_);
    wire_.set_write_timeout(*limits.write_timeout);
  }
  if (limits.time_limit) {
    limits_.time_limit = limits.time_limit;
    lift_time_limits();
  }
}

Result<> Call::run_within(Duration limit, const std::function<Result<>()>& work) {
  const Deadline deadline = limit;
  bool was_lifted = false;
  Result<> handled = with_movable_timeout(deadline, [&](Timeout timeout) {
    time_limits_.push_back(timeout);
    const support::ScopeExit leave([&] {
      was_lifted = time_limits_.empty();
      if (!was_lifted) time_limits_.pop_back();
    });
    return work();
  });
  if (handled || handled.error() != Errc::timed_out || was_lifted || !deadline.has_passed()) return handled;
  return response_.fail_with(504, std::move(handled).error());
}

void Call::lift_time_limits() {
  for (const Timeout& timeout : time_limits_) timeout.move_to(Deadline::never());
  time_limits_.clear();
}

// A limit that was meant for every request is not meant for this one.
void Call::begin_long_stream() {
  if (!limits_.time_limit) lift_time_limits();
}

void Call::add_filter(std::unique_ptr<Filter> filter) {
  filter->next_ = exchange_;
  exchange_ = filters_.emplace_back(std::move(filter)).get();
}

}  // namespace polder::http::detail
