#include "http/wasihttp/bodies.hpp"

#include <polder/allocating.hpp>
#include <polder/fiber.hpp>

namespace polder::http::detail {

namespace {

constexpr http_result_option_own_fields_error_code_t failed_body{
    .is_err = true, .val = {.err = {.tag = HTTP_ERROR_CODE_INTERNAL_ERROR}}};

}  // namespace

IncomingBody::IncomingBody(Parts parts, OutcomePromise::Owner outcome)
    : Input(nullptr, parts.f0), outcome_(std::move(outcome)), result_(parts.f1) {
  move_to(&waits_);
}

std::pair<wasi::Id, wasi::Code> IncomingBody::read_result() {
  asker_ = wasi::Task::hold_current();
  return {result_.get(), http_future_result_option_own_fields_error_code_read(result_.get(), &ending_)};
}

void IncomingBody::cancel_result_read() {
  if (wasi::is_completed(http_future_result_option_own_fields_error_code_cancel_read(result_.get())))
    static_cast<void>(take_result());
  asker_.reset();
}

// The poller may call this, so it must not throw.
Result<> IncomingBody::take_result() {
  asker_.reset();
  return polder::allocating([this]() -> Result<> {
    if (ending_.is_err) return fail(from_host(ending_.val.err));
    if (ending_.val.ok.is_some) {
      POLDER_TRY_ASSIGN(trailers, from_host(HostFields(ending_.val.ok.val)));
    }
    return {};
  });
}

OutgoingBody::OutgoingBody(bool has_contents, Duration timeout)
    : timeout_(timeout), ending_(new TrailersPromise(failed_body)) {
  if (has_contents) contents = {true, output_.open()};
}

Result<> OutgoingBody::write(Bytes& bytes) {
  while (!bytes.empty()) {
    waits_.set_deadline(wasi::Lane::write, timeout_);
    const Result<std::size_t> count = output_.write(bytes);
    has_stalled_ |= !count && count.error() == Errc::timed_out;
    if (!count) return fail(count.error());
    bytes = bytes.subspan(*count);
    if (const wasi::Status status = waits_.may_go_on(wasi::Lane::control, 8); !status && !bytes.empty())
      return fail(status.error());
  }
  return {};
}

Result<> OutgoingBody::end(const Headers& trailers) {
  http_result_option_own_fields_error_code_t ending{};
  if (!trailers.empty()) {
    POLDER_TRY_ASSIGN(HostFields fields, to_host(trailers));
    ending.val.ok = {true, fields.release()};
  }
  output_.close();
  ending_->keep(ending);
  return {};
}

void OutgoingBody::cut() {
  output_.close();
  ending_->keep(failed_body);
}

Result<> OutgoingBody::wait_until_taken() {
  return with_timeout(timeout_, [this] { return ending_->wait_until_read(); });
}

}  // namespace polder::http::detail
