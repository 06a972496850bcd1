#include "backends/iocp/completion_port.hpp"

#include <algorithm>

#include "runtime/base/fatal.hpp"

namespace polder::detail {

// Every handle is closed by now, so the last packets are on their way.
CompletionPort::~CompletionPort() {
  const Time give_up = platform::now() + std::chrono::seconds(1);
  for (WakeList nobody; probes_ != 0 && platform::now() < give_up;) poll(give_up - platform::now(), nobody);
}

void CompletionPort::keep(const std::shared_ptr<Probe>& probe) {
  probe->self = probe;
  ++probes_;
}

void CompletionPort::let_go(Probe& probe) {
  const std::shared_ptr<Probe> last = std::move(probe.self);
  --probes_;
}

Result<> CompletionPort::open() {
  // A thread that has polled counts against the port's limit for as long as it runs fibers, so there is none.
  POLDER_TRY_ASSIGN(port_, own_handle(CreateIoCompletionPort(INVALID_HANDLE_VALUE, nullptr, 0, MAXDWORD)));
  return {};
}

Result<> CompletionPort::attach(HANDLE handle) {
  if (!CreateIoCompletionPort(handle, port_.get(), 0, 0)) return fail_with_last_error();
  return {};
}

void CompletionPort::wake() {
  if (!PostQueuedCompletionStatus(port_.get(), 0, 0, nullptr)) {
    die("cannot wake the poller: " + win32_error(GetLastError()).message());
  }
}

void CompletionPort::poll(Duration timeout, WakeList& woken) {
  using namespace std::chrono;
  const auto limit = ceil<milliseconds>(std::min<nanoseconds>(timeout.value(), hours(24)));
  ULONG count = 0;
  if (!GetQueuedCompletionStatusEx(port_.get(), packets_.data(), static_cast<ULONG>(packets_.size()), &count,
                                   timeout == Duration::forever() ? INFINITE : static_cast<DWORD>(limit.count()),
                                   FALSE)) {
    const DWORD number = GetLastError();
    if (number != WAIT_TIMEOUT) die("GetQueuedCompletionStatusEx failed: " + win32_error(number).message());
    return;
  }
  for (const OVERLAPPED_ENTRY& packet : std::span(packets_).first(count)) {
    if (!packet.lpOverlapped) continue;  // From `wake`.
    // The kernel has left the result in the record, which may be gone as soon as its fiber is told.
    auto& operation = *static_cast<Operation*>(packet.lpOverlapped);
    if (operation.lane != Lane::control) {
      operation.desc.notify(Events::in(operation.lane), woken);
      continue;
    }
    auto& probe = static_cast<Probe&>(operation);
    const std::uint64_t token = probe.token;
    let_go(probe);  // First, so that no later trigger counts on it.
    PollDesc::notify_token(token, {.hint = true}, woken);
  }
}

}  // namespace polder::detail
