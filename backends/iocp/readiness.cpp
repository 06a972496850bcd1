// Waiting for a socket to be ready, as an overlapped operation, and the sockets of other libraries.
//
// Winsock's own ways either hold a thread (`select`) or change the socket's mode (`WSAEventSelect`). This
// sends the socket driver the request that `select` is built on. Microsoft does not document it; libuv, mio
// and Trio rely on it too.
#include <atomic>
#include <polder/fiber.hpp>

#include "backends/iocp/socket.hpp"

#include <winternl.h>

namespace polder::detail {

namespace {

constexpr DWORD afd_poll = 0x00012024;

constexpr ULONG afd_receive = 0x001;
constexpr ULONG afd_send = 0x004;
constexpr ULONG afd_disconnect = 0x008;
constexpr ULONG afd_abort = 0x010;
constexpr ULONG afd_local_close = 0x020;
constexpr ULONG afd_accept = 0x080;
constexpr ULONG afd_connect_failure = 0x100;
constexpr ULONG afd_failure = afd_abort | afd_local_close | afd_connect_failure;

// The request, and then the answer.
struct AfdPoll {
  std::int64_t timeout;
  ULONG socket_count;  // Zero in the answer if the time ran out.
  ULONG is_exclusive;
  HANDLE socket;
  ULONG events;
  NTSTATUS status;
};

ULONG events_for(Interest interest) {
  ULONG events = afd_failure;
  if (interest != Interest::writable) events |= afd_receive | afd_accept | afd_disconnect;
  if (interest != Interest::readable) events |= afd_send;
  return events;
}

// It works on a duplicate, so that the owner may close the original, and see its value reused, at any time.
class ForeignSocket final : public WatchHandle {
 public:
  ForeignSocket(IocpNetwork& network, Socket duplicate, HANDLE base)
      : WatchHandle(network), duplicate_(std::move(duplicate)), base_(base) {}

  Result<> wait_until(Interest interest) override {
    for (;;) {
      const bool may_park = !has_parked_poll_.exchange(true);
      const Result<bool> is_ready = static_cast<IocpNetwork&>(network()).poll_socket(desc(), base_, interest, may_park);
      if (may_park) has_parked_poll_.store(false);
      if (!is_ready) return fail(is_ready.error());
      if (*is_ready) return {};
      // The other direction has the socket's one parked poll, so this one looks again shortly.
      if (!sleep(std::chrono::milliseconds(2))) return fail(Errc::cancelled);
      if (const Status status = desc().check(lane_for(interest)); !status) return fail(status.error());
    }
  }

  void release() override { duplicate_.close(); }

 private:
  Socket duplicate_;
  HANDLE base_;
  std::atomic<bool> has_parked_poll_{false};
};

}  // namespace

Result<> IocpNetwork::open_socket_driver() {
  // Any name below the device gives a handle that is not a socket.
  std::wstring path = L"\\Device\\Afd\\Polder";
  const auto size = static_cast<USHORT>(path.size() * sizeof(wchar_t));
  UNICODE_STRING name{size, size, path.data()};
  OBJECT_ATTRIBUTES attributes{.Length = sizeof(OBJECT_ATTRIBUTES), .ObjectName = &name};
  IO_STATUS_BLOCK outcome{};
  HANDLE driver = nullptr;
  const NTSTATUS status = NtCreateFile(&driver, SYNCHRONIZE, &attributes, &outcome, nullptr, 0,
                                       FILE_SHARE_READ | FILE_SHARE_WRITE, FILE_OPEN, 0, nullptr, 0);
  if (status < 0) return fail(win32_error(RtlNtStatusToDosError(status)).during("open the socket driver"));
  socket_driver_.reset(driver);
  return ports_.front().attach(driver);
}

void PollStopper::stop() {
  const std::lock_guard guard(mutex_);
  is_stopped_.store(true);
  if (pending_) CancelIoEx(target_, pending_);
}

void PollStopper::track(Operation* operation, HANDLE target) {
  const std::lock_guard guard(mutex_);
  pending_ = operation;
  target_ = target;
  if (pending_ && is_stopped()) CancelIoEx(target_, pending_);
}

Status PollStopper::await(Operation& operation, HANDLE target) {
  track(&operation, target);
  const Status status = operation.await(target);
  track(nullptr, nullptr);
  return status;
}

Result<bool> IocpNetwork::poll_socket(PollDesc& desc, HANDLE base, Interest interest, bool may_park,
                                      PollStopper* stopper) {
  POLDER_TRY_ASSIGN(const ULONG seen,
                    poll_driver(desc, lane_for(interest), base, events_for(interest), may_park, stopper));
  return seen != 0;
}

Result<HangUp> IocpNetwork::poll_for_hang_up(PollDesc& desc, HANDLE base, HangUp extent, PollStopper& stopper) {
  const ULONG events = afd_failure | (extent == HangUp::input ? afd_disconnect : 0);
  POLDER_TRY_ASSIGN(const ULONG seen, poll_driver(desc, Lane::watch, base, events, true, &stopper));
  if ((seen & events) == 0) return fail(Errc::would_block);
  return (seen & afd_failure) != 0 ? HangUp::both : HangUp::input;
}

// Gives the events that it saw.
Result<ULONG> IocpNetwork::poll_driver(PollDesc& desc, Lane lane, HANDLE base, ULONG events, bool may_park,
                                       PollStopper* stopper) {
  const HANDLE driver = socket_driver_.get();
  for (;;) {
    AfdPoll request{.timeout = may_park ? INT64_MAX : 0, .socket_count = 1, .socket = base, .events = events};
    Operation operation(desc, lane);
    DWORD size = 0;
    if (!DeviceIoControl(driver, afd_poll, &request, sizeof request, &request, sizeof request, &size, &operation) &&
        GetLastError() != ERROR_IO_PENDING) {
      return fail_with_last_error();
    }
    const Status waited = stopper ? stopper->await(operation, driver) : operation.await(driver);
    if (!waited) return fail(waited.error());
    if (GetOverlappedResult(driver, &operation, &size, FALSE)) return request.socket_count != 0 ? request.events : 0;
    if (GetLastError() != ERROR_OPERATION_ABORTED) return fail_with_last_error();
    if (stopper && stopper->is_stopped()) return 0;
    // The thread that started it has ended.
    if (const Status status = desc.may_go_on(operation.lane); !status) return fail(status.error());
  }
}

Result<Owned<WatchHandle>> IocpNetwork::watch_descriptor(std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(Socket duplicate, Socket::duplicate(static_cast<SOCKET>(descriptor)));
  POLDER_TRY_ASSIGN(const HANDLE base, duplicate.base_handle());
  return make_handle<ForeignSocket>(*this, std::move(duplicate), base);
}

}  // namespace polder::detail
