// The streams that a completion port cannot carry: pipes, standard input and console signals.
#include <optional>
#include <thread>
#include <tuple>

#include "backends/iocp/iocp_network.hpp"
#include "backends/iocp/queue_handle.hpp"

namespace polder::detail {

namespace {

// The process's standard input, which is never overlapped. A thread makes one blocking read whenever a fiber
// finds the queue empty. If that fiber gives up, the read goes on, and its bytes wait for the next reader.
class InputPump {
 public:
  // Never destroyed, since its thread may still be reading when the process ends.
  static InputPump& instance() {
    static auto& pump = *new InputPump;
    return pump;
  }

  Result<std::size_t> take(std::span<std::byte> into) {
    const std::lock_guard guard(mutex_);
    Result<std::size_t> count = queue->take(into);
    if (count && *count == 0 && failure_ && !into.empty()) return fail(*failure_);
    if (count || is_reading_) return count;
    try {
      std::thread([this] { deliver(read_some()); }).detach();
    } catch (const std::system_error& error) {
      return fail(Errc::limit_reached, std::string("cannot start a thread: ") + error.what());
    }
    is_reading_ = true;
    return count;
  }

  const std::shared_ptr<ByteQueue> queue = std::make_shared<ByteQueue>(queue_capacity);

 private:
  // The queue is empty, and has room for any one read.
  void deliver(const Result<std::string>& text) {
    const std::lock_guard guard(mutex_);
    is_reading_ = false;
    if (!text) failure_ = text.error();
    if (!text || !queue->put(as_bytes(*text))) queue->end();
  }

  // Empty at the end of the input.
  static Result<std::string> read_some() {
    const HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
    if (!input) return {};  // A service or a windowed program.
    if (DWORD mode = 0; GetConsoleMode(input, &mode)) return read_console(input);
    std::string text(queue_capacity, '\0');
    DWORD count = 0;
    do {  // On a pipe that is still open, a count of zero only mirrors an empty write.
      if (ReadFile(input, text.data(), static_cast<DWORD>(text.size()), &count, nullptr)) continue;
      if (GetLastError() == ERROR_BROKEN_PIPE) return {};
      if (GetLastError() != ERROR_MORE_DATA) return fail_with_last_error();
    } while (count == 0 && PeekNamedPipe(input, nullptr, 0, nullptr, nullptr, nullptr));
    text.resize(count);
    return text;
  }

  // `ReadFile` would give the console's code page, not UTF-8.
  static Result<std::string> read_console(HANDLE input) {
    constexpr wchar_t control_z = 0x1a;
    std::wstring text(4097, L'\0');
    DWORD count = 0;
    while (count == 0) {  // Ctrl-C ends a read with nothing.
      if (!ReadConsoleW(input, text.data(), 4096, &count, nullptr)) return fail_with_last_error();
    }
    DWORD more = 0;
    if (IS_HIGH_SURROGATE(text[count - 1])) ReadConsoleW(input, &text[count], 1, &more, nullptr);
    text.resize(count + more);
    return text.front() == control_z ? std::string() : to_utf8(text);
  }

  std::mutex mutex_;  // Guards all below.
  bool is_reading_ = false;
  std::optional<Error> failure_;
};

class StandardInput final : public QueueHandle {
 public:
  explicit StandardInput(Network& network) : QueueHandle(network, InputPump::instance().queue) {}

  Result<std::size_t> read(std::span<std::byte> into) override {
    return desc().retry(Lane::read, [&] { return InputPump::instance().take(into); });
  }

  // Taking nothing starts the thread's read.
  Result<> check_readable() override {
    const Result<std::size_t> count = InputPump::instance().take({});
    return count || count.error() != Errc::would_block ? Result<>() : fail(Errc::would_block);
  }
};

// Windows calls a console handler on a new thread, so unlike a signal handler it may take locks.
class SignalQueue final : public QueueHandle {
 public:
  SignalQueue(Network& network, std::span<const Signal> signals)
      : QueueHandle(network, std::make_shared<ByteQueue>(queue_capacity)), signals_(signals.begin(), signals.end()) {}

  Result<> subscribe() {
    // It stays installed, and passes on what nobody watches.
    static const DWORD failure = SetConsoleCtrlHandler(on_console_event, TRUE) ? ERROR_SUCCESS : GetLastError();
    if (failure != ERROR_SUCCESS) return fail(win32_error(failure));
    const std::lock_guard guard(watches().mutex);
    if (watches().all.size() == 64) return fail(Errc::limit_reached, "a process has at most 64 signal watches");
    watches().all.push_back(this);
    return {};
  }

  void release() override {
    const std::lock_guard guard(watches().mutex);
    std::erase(watches().all, this);
    QueueHandle::release();
  }

 private:
  struct Watches {
    std::mutex mutex;
    std::vector<SignalQueue*> all;
  };

  // Never destroyed, since an event may come while the process ends.
  static Watches& watches() {
    static auto& watches = *new Watches;
    return watches;
  }

  static bool broadcast(Signal signal) {
    const std::lock_guard guard(watches().mutex);
    bool is_watched = false;
    for (const SignalQueue* watch : watches().all) {
      if (std::ranges::find(watch->signals_, signal) == watch->signals_.end()) continue;
      is_watched = true;
      // If the queue is full, thousands of signals are waiting already.
      std::ignore = watch->queue().put(std::array{static_cast<std::byte>(signal)});
    }
    return is_watched;
  }

  static BOOL WINAPI on_console_event(DWORD event) {
    if (event == CTRL_LOGOFF_EVENT) return FALSE;  // Only a service gets it, for any user's logoff.
    if (!broadcast(event == CTRL_C_EVENT ? Signal::interrupt : Signal::terminate)) return FALSE;
    // After these, Windows ends the process as soon as the handler returns, or else in a few seconds.
    if (event == CTRL_CLOSE_EVENT || event == CTRL_SHUTDOWN_EVENT) Sleep(INFINITE);
    return TRUE;
  }

  std::vector<Signal> signals_;
};

}  // namespace

Result<std::pair<Owned<StreamHandle>, Owned<StreamHandle>>> IocpNetwork::open_pipe() {
  const auto queue = std::make_shared<ByteQueue>(queue_capacity);
  auto reader = make_handle<PipeEnd>(*this, queue, Lane::read);
  return std::pair(std::move(reader), make_handle<PipeEnd>(*this, queue, Lane::write));
}

Result<Owned<StreamHandle>> IocpNetwork::open_standard_input() { return make_handle<StandardInput>(*this); }

Result<Owned<StreamHandle>> IocpNetwork::watch_signals(std::span<const Signal> signals) {
  auto watch = make_handle<SignalQueue>(*this, signals);
  POLDER_TRY(watch->subscribe());
  return watch;
}

}  // namespace polder::detail
