// How a program with a `main` lives in a wasi:http host, which only ever calls it with requests.
//
// Each request is a _task_, which the host calls back with events. `main` starts in the first. Whenever the runtime
// would sleep, `main` parks and the callback returns. Any task's callback runs all the fibers, but:
//
//   - Only a request's own task may hand over its response. So each has a stream by which the others
//   wake it.
//   - The oldest task waits for the shared set. When it ends, it wakes the next oldest to take over.
//   - Between requests there is no task, and so nothing runs.
#pragma once

#include <memory>
#include <optional>

#include "backends/waitables/byte_streams.hpp"
#include "runtime/contract/poller.hpp"

namespace polder::wasi {

class Task : public detail::Link<> {
 public:
  using Request = Owned<http_own_request_t, http_request_drop_own>;
  using Answer = exports_wasi_http_handler_result_own_response_error_code_t;

  /// Parks until a request comes, in the record's read lane.
  static Result<Task*> next(PollDesc& desc);

  struct Release {
    void operator()(Task* task) const;
  };
  using Hold = std::unique_ptr<Task, Release>;

  /// Keeps the task whose callback is running from exiting. Wasmtime finishes a future's read in the task that began
  /// it, and fails the instance if that one is gone.
  static Hold hold_current();

  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  /// Call it once at most.
  void respond(const Answer& answer);
  /// The last use. Without a response, the host gives an error of its own.
  void end();

  /// Parks until the host cancels the request, or `give_up` is called.
  Result<> wait_until_given_up() {
    const Status status = given_up_.wait({detail::WaitKind::hang_up});
    return status ? Result<>() : fail(status.error());
  }
  void give_up() { given_up_.set(); }
  [[nodiscard]] bool is_given_up() const { return is_cancelled_ || given_up_.is_set; }

  Request request;

  // For the exports.
  static host_callback_code_t start(http_own_request_t request);
  host_callback_code_t resume(const host_event_t& event);
  /// For the poll that this task's callback has resumed.
  void notify_fibers(WakeList& woken);

 private:
  explicit Task(http_own_request_t received);
  ~Task();

  void wake();
  host_callback_code_t wait(bool has_ready_fibers);

  detail::EventCore given_up_;
  bool is_cancelled_ = false;  // By the host. Only a poll may wake fibers for that.
  bool is_taken_ = false;
  bool has_ended_ = false;
  std::size_t holds_ = 0;
  std::optional<Answer> answer_;
  bool has_returned_ = false;

  // Made when it first waits.
  host_waitable_set_t own_set_ = 0;
  ReadEnd wake_reader_;
  WriteEnd wake_writer_;
  std::uint8_t wake_byte_ = 0;
  bool listens_ = false;
  bool was_woken_ = false;
};

/// Hands the thread back to the host.
class TaskPoller final : public detail::Poller {
 public:
  void poll(Duration timeout, WakeList& woken) override;
  /// Only the host's own calls run during a poll, and each ends it.
  void wake() override {}

 private:
  Time slice_end_;
};

}  // namespace polder::wasi
