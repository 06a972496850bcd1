// Signals within the process. A handler runs in a thread that waits in one of this layer's calls, or else in the
// sender.
#include "posix/wasm/threads/signals.hpp"

#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <utility>

#include "posix/libc.hpp"
#include "posix/wasm/threads/loose_call.hpp"

namespace polder::detail::posix {

namespace {

constexpr int last_signal = 64;

constexpr SignalBits unstoppable = bit_of(SIGKILL) | bit_of(SIGSTOP);
// Nothing could continue a process that had stopped, so those signals do nothing either.
constexpr SignalBits harmless = bit_of(SIGCHLD) | bit_of(SIGURG) | bit_of(SIGWINCH) | bit_of(SIGCONT) |
                                bit_of(SIGSTOP) | bit_of(SIGTSTP) | bit_of(SIGTTIN) | bit_of(SIGTTOU);

constinit std::array<struct sigaction, last_signal + 1> actions{};

bool is_signal(int number) { return number >= 1 && number <= last_signal; }

bool is_ignored(int number) {
  const auto handler = actions[static_cast<std::size_t>(number)].sa_handler;
  return handler == SIG_IGN ||
         (handler == SIG_DFL && (bit_of(number) & harmless));  // NOLINT(performance-no-int-to-ptr)
}

SignalBits to_bits(const sigset_t& set) {
  SignalBits bits = 0;
  for (int number = 1; number <= last_signal; ++number) bits |= sigismember(&set, number) == 1 ? bit_of(number) : 0;
  return bits & ~unstoppable;
}

void store(SignalBits bits, sigset_t* set) {
  sigemptyset(set);
  for (; bits != 0; bits &= bits - 1) sigaddset(set, std::countr_zero(bits) + 1);
}

/// Takes the lowest of these that the thread or the process has. Gives zero if there is none.
int take_signal(SignalBits wanted) {
  for (SignalBits* pending : {&this_thread().pending_signals, &process_signals}) {
    if ((*pending & wanted) == 0) continue;
    const int number = std::countr_zero(*pending & wanted) + 1;
    *pending &= ~bit_of(number);
    return number;
  }
  return 0;
}

siginfo_t info_on(int number) {
  siginfo_t info{};
  info.si_signo = number;
  info.si_pid = getpid();
  info.si_uid = getuid();
  return info;
}

void run_handler(int number, const struct sigaction& action) {
  if (action.sa_handler == SIG_DFL) std::_Exit(128 + number);  // As a shell reports it.
  const SignalMaskScope scope(nullptr);
  this_thread().blocked_signals |= to_bits(action.sa_mask) | ((action.sa_flags & SA_NODEFER) ? 0 : bit_of(number));
  siginfo_t info = info_on(number);
  const auto handler = (action.sa_flags & SA_SIGINFO) ? reinterpret_cast<AnyFunction>(action.sa_sigaction)
                                                      : reinterpret_cast<AnyFunction>(action.sa_handler);
  call_by_signature(handler, number, &info, nullptr);
}

Thread* choose_receiver(SignalBits bit) {
  Thread* other = nullptr;
  if (main_thread.awaited_signals & bit) return &main_thread;
  for (Thread* each = other_threads.front(); each; each = List<Thread>::after(*each)) {
    if (each->awaited_signals & bit) return each;
    if (!other && !each->is_call && !(each->blocked_signals & bit)) other = each;
  }
  // Linux prefers `main` too, and programs count on the signal to end its wait.
  if (main_thread.is_suspended() && !(main_thread.blocked_signals & bit)) return &main_thread;
  return (this_thread().blocked_signals & bit) ? other : &this_thread();
}

int send_signal(int number, Thread* receiver) {
  if (number == 0) return 0;
  if (!is_signal(number)) return EINVAL;
  const SignalBits bit = bit_of(number);
  const bool is_for_process = !receiver;
  if (is_for_process) receiver = choose_receiver(bit);
  // No other thread may take it from one whose wait it is to end.
  SignalBits& pending =
      is_for_process && !(receiver && receiver->is_suspended()) ? process_signals : receiver->pending_signals;
  const bool is_blocked = !receiver || (receiver->blocked_signals & bit);
  if (!is_blocked && is_ignored(number)) return 0;
  pending |= bit;
  if (!receiver || (is_blocked && !(receiver->awaited_signals & bit))) return 0;
  if (receiver == &this_thread() && !receiver->is_suspended()) {
    handle_signals();
  } else {
    receiver->interrupt();
  }
  return 0;
}

int result_of(int code) { return code == 0 ? 0 : fail_with(code); }

}  // namespace

SignalMaskScope::SignalMaskScope(const sigset_t* mask) {
  if (mask) this_thread().blocked_signals = to_bits(*mask);
}

Waking handle_signals() {
  Waking outcome = Waking::restartable;
  while (const int number = take_signal(~this_thread().blocked_signals)) {
    if (is_ignored(number)) continue;
    struct sigaction& kept = actions[static_cast<std::size_t>(number)];
    const struct sigaction action = kept;
    if (static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) kept = {};
    if (!(action.sa_flags & SA_RESTART)) outcome = Waking::interrupted;
    run_handler(number, action);
  }
  return outcome;
}

extern "C" {

int sigaction(int number, const struct sigaction* action, struct sigaction* old) {
  if (!is_signal(number) || (action && (bit_of(number) & unstoppable))) return fail_with(EINVAL);
  struct sigaction& kept = actions[static_cast<std::size_t>(number)];
  const struct sigaction before = kept;
  if (action) kept = *action;
  if (old) *old = before;
  if (action && is_ignored(number)) take_signal(bit_of(number));
  if (kept.sa_handler != SIG_DFL && on_signals_wanted) on_signals_wanted(bit_of(number));
  return 0;
}

void (*signal(int number, void (*handler)(int)))(int) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  return sigaction(number, &action, &action) == 0 ? action.sa_handler : SIG_ERR;  // NOLINT(performance-no-int-to-ptr)
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) {
  if (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return EINVAL;
  SignalBits& blocked = this_thread().blocked_signals;
  const SignalBits before = blocked;
  if (set) blocked = how == SIG_UNBLOCK ? before & ~to_bits(*set) : (how == SIG_BLOCK ? before : 0) | to_bits(*set);
  if (old) store(before, old);
  if (on_signals_wanted) on_signals_wanted(blocked);
  handle_signals();
  return 0;
}

int sigprocmask(int how, const sigset_t* set, sigset_t* old) { return result_of(pthread_sigmask(how, set, old)); }

int sigpending(sigset_t* set) {
  store(this_thread().pending_signals | process_signals, set);
  return 0;
}

int pthread_kill(pthread_t id, int number) { return send_signal(number, &thread_of(id)); }
int raise(int number) { return result_of(send_signal(number, &this_thread())); }

int kill(pid_t process, int number) {
  return result_of(process == 0 || std::abs(process) == getpid() ? send_signal(number, nullptr) : ESRCH);
}

int sigsuspend(const sigset_t* mask) {
  const SignalMaskScope scope(mask);
  test_cancel();
  WaitQueue().wait(regardless(WaitKind::blocking_call));  // A program may well do nothing else.
  test_cancel();
  return fail_with(EINTR);
}

int pause() { return sigsuspend(nullptr); }

int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* limit) {
  if (limit && !is_valid(*limit)) return fail_with(EINVAL);
  const Deadline until = limit ? Deadline(to_duration(*limit)) : Deadline::never();
  Thread& thread = this_thread();
  for (Waking waking = Waking::woken;;) {
    test_cancel();
    if (const int number = take_signal(to_bits(*set))) {
      if (info) *info = info_on(number);
      return number;
    }
    if (waking != Waking::woken) return fail_with(waking == Waking::timed_out ? EAGAIN : EINTR);
    const SignalMaskScope scope(nullptr);
    thread.blocked_signals |= thread.awaited_signals = to_bits(*set);
    waking = WaitQueue().wait(regardless(WaitKind::blocking_call, until));
    thread.awaited_signals = 0;
  }
}

int sigwaitinfo(const sigset_t* set, siginfo_t* info) { return sigtimedwait(set, info, nullptr); }

int sigwait(const sigset_t* set, int* number) {
  while ((*number = sigwaitinfo(set, nullptr)) < 0) {
  }
  return 0;
}
}

}  // namespace polder::detail::posix
