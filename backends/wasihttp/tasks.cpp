#include "backends/wasihttp/tasks.hpp"

#include "runtime/base/fatal.hpp"
#include "wasm/event_loop.hpp"

namespace polder::wasi {

namespace {

// The longest that busy fibers keep new requests and the host's own work waiting.
constexpr std::chrono::milliseconds time_slice(2);

constinit detail::List<Task> tasks;  // The oldest first.
constinit Task* current = nullptr;
constinit PollDesc* arrivals = nullptr;
constinit host_event_t unseen_event{};
constinit bool tasks_have_changed = false;

}  // namespace

Task::Task(http_own_request_t received) : request(received) { tasks.push_back(*this); }

Task::~Task() {
  const bool was_oldest = tasks.front() == this;
  tasks.remove(*this);
  if (was_oldest && !tasks.empty()) tasks.front()->wake();
  if (!wake_reader_) return;
  host_waitable_join(wake_reader_.get(), 0);
  if (listens_) wasi_cli_stdin_stream_u8_cancel_read(wake_reader_.get());
  host_waitable_set_drop(own_set_);
}

Result<Task*> Task::next(PollDesc& desc) {
  arrivals = &desc;
  Result<Task*> arrived = desc.retry(Lane::read, []() -> Result<Task*> {
    Task* oldest_untaken = nullptr;
    for (Task* task = tasks.back(); task && !task->is_taken_;
         task = task == tasks.front() ? nullptr : static_cast<Task*>(task->previous))
      oldest_untaken = task;
    if (!oldest_untaken) return fail(Errc::would_block);
    oldest_untaken->is_taken_ = true;
    return oldest_untaken;
  });
  arrivals = nullptr;
  return arrived;
}

Task::Hold Task::hold_current() {
  ++current->holds_;
  return Hold(current);
}

void Task::Release::operator()(Task* task) const {
  if (--task->holds_ == 0 && task->has_ended_) task->wake();
}

void Task::respond(const Answer& answer) {
  answer_ = answer;
  wake();
}

void Task::end() {
  if (!answer_) answer_ = {.is_err = true, .val = {.err = {.tag = HTTP_ERROR_CODE_INTERNAL_ERROR}}};
  has_ended_ = true;
  wake();
}

void Task::wake() {
  tasks_have_changed = true;
  if (this != current && listens_ && !std::exchange(was_woken_, true))
    wasi_cli_stdin_stream_u8_write(wake_writer_.get(), &wake_byte_, 1);
}

host_callback_code_t Task::start(http_own_request_t request) {
  auto* task = new Task(request);
  host_context_set_0(task);
  return task->resume({});
}

host_callback_code_t Task::resume(const host_event_t& event) {
  const bool is_cancel = event.event == HOST_EVENT_CANCEL;
  if (is_cancel) is_cancelled_ = true;
  if (event.event == HOST_EVENT_STREAM_READ && wake_reader_ && event.waitable == wake_reader_.get()) {
    listens_ = was_woken_ = false;
  } else if (!is_cancel) {
    unseen_event = event;
  }
  if (wake_reader_) host_waitable_join(wake_reader_.get(), 0);  // Or a poll of the shared set might meet it.

  current = this;
  const std::optional<Duration> idle_for = platform::run_main_aside();
  if (!idle_for) detail::die("main has returned, so this instance can serve no more requests");
  if (answer_ && !std::exchange(has_returned_, true)) exports_wasi_http_handler_handle_return(*answer_);
  const bool has_ready_fibers = !set_alarm(*idle_for);
  current = nullptr;
  // Even with no fiber ready: these fibers may have withdrawn the event that the host is about to give the oldest, and
  // Wasmtime fails the instance if it then finds none.
  if (this != tasks.front()) tasks.front()->wake();
  if (!has_ended_ || holds_ != 0) return wait(has_ready_fibers);
  delete this;
  return HOST_CALLBACK_CODE_EXIT;
}

host_callback_code_t Task::wait(bool has_ready_fibers) {
  const bool is_oldest = tasks.front() == this;
  if (has_ready_fibers && is_oldest) return HOST_CALLBACK_CODE_YIELD;
  if (!wake_reader_) {
    Id writer = 0;
    wake_reader_ = ReadEnd(wasi_cli_stdin_stream_u8_new(&writer));
    wake_writer_ = WriteEnd(writer);
    own_set_ = host_waitable_set_new();
  }
  if (!std::exchange(listens_, true)) wasi_cli_stdin_stream_u8_read(wake_reader_.get(), &wake_byte_, 1);
  const host_waitable_set_t set = is_oldest ? shared_set() : own_set_;
  host_waitable_join(wake_reader_.get(), set);
  return HOST_CALLBACK_CODE_WAIT(set);
}

void Task::notify_fibers(WakeList& woken) {
  if (!is_taken_ && arrivals) arrivals->notify({.read = true}, woken);
  if (is_cancelled_) given_up_.set_locked(woken);  // There are no threads.
}

void TaskPoller::poll(Duration timeout, WakeList& woken) {
  if (timeout == Duration() && !tasks_have_changed && platform::now() < slice_end_) return;
  platform::return_to_event_loop(timeout);
  tasks_have_changed = false;
  slice_end_ = platform::now() + time_slice;

  if (current == tasks.front()) {
    host_event_t event = std::exchange(unseen_event, {});
    if (event.event == HOST_EVENT_NONE) host_waitable_set_poll(shared_set(), &event);
    Waitable::deliver_from(event, woken);
  }
  current->notify_fibers(woken);
}

}  // namespace polder::wasi

host_callback_code_t exports_wasi_http_handler_handle(http_own_request_t request) {
  return polder::wasi::Task::start(request);
}

host_callback_code_t exports_wasi_http_handler_handle_callback(host_event_t* event) {
  return static_cast<polder::wasi::Task*>(host_context_get_0())->resume(*event);
}
