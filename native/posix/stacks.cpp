// Stacks from `mmap`, each above a guard, and the fault handler that reports an overflow.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <mutex>
#include <string>

#include "runtime/contract/platform.hpp"

namespace polder::platform {

namespace {

// A multiple of every page size. Polder's CMake target turns on stack probes where the compiler has them,
// and this covers the large frames of code that was built without.
constexpr std::size_t guard_size = std::size_t{64} * 1024;
constexpr std::size_t handler_stack_size = std::size_t{64} * 1024;

#ifdef __linux__
// `MAP_STACK` keeps huge pages away. On FreeBSD it means something else.
constexpr int stack_flags = MAP_NORESERVE | MAP_STACK;
#else
constexpr int stack_flags = 0;
#endif

void* map(std::size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | stack_flags, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

#ifdef __linux__
std::size_t most_mappings() {
  std::size_t limit = 0;
  return std::ifstream("/proc/sys/vm/max_map_count") >> limit ? limit : 65530;
}
#endif

bool install_guard(void* memory) {
#ifdef __linux__
  // From Linux 6.13 a guard can live in the page tables. Neighbouring stacks then merge into one
  // mapping, and `vm.max_map_count` no longer limits their number.
  constexpr int madv_guard_install = 102;
  // qemu-user accepts any advice and ignores it, which shows in its accepting nonsense too.
  static const bool advice_is_heeded = madvise(memory, guard_size, -1) != 0;
  if (advice_is_heeded && madvise(memory, guard_size, madv_guard_install) == 0) return true;
  // At the limit itself `malloc` fails too, and the error could not even be reported. So stacks, which are
  // never unmapped, leave an eighth of the mappings to the rest of the process.
  static std::atomic<std::size_t> guarded{0};
  static const std::size_t most_guarded = most_mappings() / 8 * 7 / 2;
  if (guarded.fetch_add(1, std::memory_order_relaxed) >= most_guarded) return false;
#endif
  return mprotect(memory, guard_size, PROT_NONE) == 0;
}

constexpr std::array fault_signals{SIGSEGV, SIGBUS};  // macOS raises the second for a guard.
std::array<struct sigaction, fault_signals.size()> earlier_actions;

void on_fault(int signal, siginfo_t* info, void* context) {
  detail::die_if_stack_overflow(info->si_addr);

  const struct sigaction& earlier = earlier_actions[signal == fault_signals[0] ? 0 : 1];
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    sigaction(signal, &earlier, nullptr);
    raise(signal);  // It is blocked until this handler returns.
  } else if (earlier.sa_flags & SA_SIGINFO) {
    earlier.sa_sigaction(signal, info, context);
  } else {
    earlier.sa_handler(signal);
  }
}

void install_fault_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (std::size_t index = 0; index < fault_signals.size(); ++index) {
    sigaction(fault_signals[index], &action, &earlier_actions[index]);
  }
}

}  // namespace

Result<std::byte*> allocate_stack(std::size_t size) {
  const auto refuse = [&](std::string_view advice) {
    return fail(Errc::out_of_memory,
                "no memory for a stack of " + std::to_string(size / 1024) + " KiB" + std::string(advice));
  };
  // One unused page makes the distance between stacks odd. Otherwise their tops share a few sets of the TLB.
  static const auto page_size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t length = guard_size + size + page_size;
  void* memory = map(length);
  if (!memory) return refuse("");
  if (!install_guard(memory)) {
    munmap(memory, length);
    return refuse("; before Linux 6.13 each takes two mappings, so raise vm.max_map_count");
  }
  return static_cast<std::byte*>(memory) + guard_size;
}

Result<> commit_stack_top(std::span<std::byte> /*stack*/, std::size_t /*size*/) { return {}; }

void trim_stack(std::span<std::byte> stack) {
#ifdef __linux__
  madvise(stack.data(), stack.size(), MADV_DONTNEED);
#else
  madvise(stack.data(), stack.size(), MADV_FREE);  // There, `MADV_DONTNEED` keeps dirty pages.
#endif
}

bool is_stack_guard(const Context& context, const void* address) {
  const auto bottom = reinterpret_cast<std::uintptr_t>(context.stack.data());
  return bottom - reinterpret_cast<std::uintptr_t>(address) - 1 < guard_size;
}

WorkerThreadScope::WorkerThreadScope() {
  static std::once_flag once;
  std::call_once(once, install_fault_handler);

  stack_t current{};
  sigaltstack(nullptr, &current);
  if (!(current.ss_flags & SS_DISABLE)) return;
  void* memory = map(handler_stack_size);
  if (!memory) return;  // An overflow then still ends the program, without the message.
  handler_stack_ = {static_cast<std::byte*>(memory), handler_stack_size};
  stack_t own{};
  own.ss_sp = memory;
  own.ss_size = handler_stack_size;
  sigaltstack(&own, nullptr);
}

WorkerThreadScope::~WorkerThreadScope() {
  if (handler_stack_.empty()) return;
  stack_t none{};
  none.ss_size = handler_stack_size;  // macOS checks the size even when disabling.
  none.ss_flags = SS_DISABLE;
  sigaltstack(&none, nullptr);
  munmap(handler_stack_.data(), handler_stack_.size());
}

}  // namespace polder::platform
