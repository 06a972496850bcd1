// Stacks that are reserved whole and committed as they grow, and the handler that reports an overflow.
//
// One reservation holds, from the lowest address up:
//
//   spare       never used, except by the report of an overflow
//   margin      the kernel takes its start for the end of the stack, and raises the overflow within it
//   the stack   reserved pages, then a few guard pages, then committed pages
//   a `Record`
//
// The kernel moves the guard down as it does on a thread's own stack, but only for the thread that is on it.
#include <windows.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <new>
#include <string>

#include "native/stack_bounds.hpp"
#include "runtime/base/compiler.hpp"
#include "runtime/contract/platform.hpp"

namespace polder::platform {

namespace {

constexpr std::size_t page_size = 4096;
constexpr std::size_t spare_size = 10 * page_size;
constexpr std::size_t margin_size = 6 * page_size;
// As on a thread's stack: the kernel writes an exception's record from its lowest address up.
constexpr std::size_t guard_size = 3 * page_size;

struct alignas(64) Record {
  std::byte* committed_from;  // Out of date while a fiber lives on the stack.
};

Record& record_of(std::span<std::byte> stack) { return *reinterpret_cast<Record*>(stack.data() + stack.size()); }
std::byte* reservation_of(std::span<std::byte> stack) {
  return stack.data() + sizeof(Record) - margin_size - spare_size;
}

std::byte* page_of(std::byte* address) { return address - reinterpret_cast<std::uintptr_t>(address) % page_size; }

bool commit(std::byte* from, std::byte* to, DWORD protection = PAGE_READWRITE) {
  const auto size = static_cast<std::size_t>(to - from);
  DWORD earlier = 0;
  // The second call is for pages that were committed already, as guards.
  return VirtualAlloc(from, size, MEM_COMMIT, PAGE_READWRITE) && VirtualProtect(from, size, protection, &earlier);
}

bool commit_with_guard(std::byte* from, std::byte* to) {
  return commit(from - guard_size, from, PAGE_READWRITE | PAGE_GUARD) && commit(from, to);
}

std::unexpected<Error> no_memory(std::size_t size) {
  return fail(Errc::out_of_memory, "no memory for a stack of " + std::to_string(size / 1024) + " KiB");
}

// The start of the thread's environment block. `deallocation_stack` is not in the SDK's headers, but
// `SwitchToFiber` and Boost.Context both keep it here.
struct ThreadBlock {
  NT_TIB head;
  std::byte between[0x1478 - sizeof(NT_TIB)];
  std::byte* deallocation_stack;
};
static_assert(sizeof(void*) == 8, "Polder supports only 64-bit Windows");

POLDER_NOINLINE ThreadBlock& thread_block() {
  POLDER_OPAQUE();
#if defined(__GNUC__) && defined(__x86_64__)
  ThreadBlock* block = nullptr;  // GCC takes MinGW's `NtCurrentTeb` for a read through a null pointer.
  __asm__ volatile("movq %%gs:0x30, %0" : "=r"(block));
  return *block;
#else
  return *reinterpret_cast<ThreadBlock*>(NtCurrentTeb());
#endif
}

// Set while the thread runs fibers. It is not a `thread_local`, whose first use may allocate.
DWORD own_stack_slot = TLS_OUT_OF_INDEXES;

// Only once: this handler comes first, and a later one may deal with such faults as a matter of routine.
void announce(DWORD code) {
  using Fault = std::pair<DWORD, const char*>;
  static constexpr std::array faults = std::to_array<Fault>({
      {EXCEPTION_ACCESS_VIOLATION, "an access violation"},
      {EXCEPTION_ILLEGAL_INSTRUCTION, "an illegal instruction"},
      {EXCEPTION_INT_DIVIDE_BY_ZERO, "a division by zero"},
  });
  static std::atomic<bool> has_announced{false};
  const auto fault = std::ranges::find(faults, code, &Fault::first);
  if (fault != faults.end() && TlsGetValue(own_stack_slot) && !has_announced.exchange(true)) {
    detail::name_crashed_fiber(fault->second);
  }
}

LONG CALLBACK on_exception(EXCEPTION_POINTERS* exception) {
  if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_STACK_OVERFLOW) {
    announce(exception->ExceptionRecord->ExceptionCode);
    return EXCEPTION_CONTINUE_SEARCH;
  }
  ThreadBlock& block = thread_block();
  const void* own_stack = TlsGetValue(own_stack_slot);
  if (!own_stack || own_stack == block.deallocation_stack) return EXCEPTION_CONTINUE_SEARCH;

  // Only a page or two are left, and printing needs more. The stack may be another library's, with no spare.
  std::byte* const end = block.deallocation_stack;
  MEMORY_BASIC_INFORMATION region;
  if (VirtualQuery(end, &region, sizeof region) && region.AllocationBase == end - spare_size &&
      commit(end - spare_size + page_size, static_cast<std::byte*>(block.head.StackLimit))) {
    block.deallocation_stack = end - spare_size;
    block.head.StackLimit = end - spare_size + page_size;
    detail::die_if_stack_overflow(end);
  }
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

Result<std::byte*> allocate_stack(std::size_t size) {
  const std::size_t whole = spare_size + margin_size + size;
  auto* const memory = static_cast<std::byte*>(VirtualAlloc(nullptr, whole, MEM_RESERVE, PAGE_READWRITE));
  if (!memory) return no_memory(size);
  std::byte* const end = memory + whole;
  if (!commit_with_guard(end - page_size, end)) {
    VirtualFree(memory, 0, MEM_RELEASE);
    return no_memory(size);
  }
  ::new (end - sizeof(Record)) Record{end - page_size};
  return end - sizeof(Record) - size;
}

std::size_t free_stacks(std::span<std::byte*> stacks, std::size_t size) {
  for (std::byte* stack : stacks) VirtualFree(reservation_of({stack, size}), 0, MEM_RELEASE);
  return 0;
}

Result<> commit_stack_top(std::span<std::byte> stack, std::size_t size) {
  Record& record = record_of(stack);
  std::byte* const from = page_of(stack.data() + stack.size() - size);
  if (from >= record.committed_from) return {};
  if (!commit_with_guard(from, record.committed_from)) return no_memory(stack.size());
  record.committed_from = from;
  return {};
}

void trim_stack(std::span<std::byte> stack) {
  Record& record = record_of(stack);
  std::byte* const top_page = page_of(stack.data() + stack.size());
  if (record.committed_from == top_page) return;
  // The new guard's pages stay committed, so that nothing here can run out of memory.
  std::byte* const guard = top_page - guard_size;
  DWORD earlier = 0;
  if (!VirtualProtect(guard, guard_size, PAGE_READWRITE | PAGE_GUARD, &earlier)) return;
  record.committed_from = top_page;
  VirtualFree(reservation_of(stack), static_cast<std::size_t>(guard - reservation_of(stack)), MEM_DECOMMIT);
}

bool is_stack_guard(const Context& context, const void* address) {
  return !context.stack.empty() && address == reservation_of(context.stack) + spare_size;
}

void stack_bounds::on_enter(const Context& context) {
  ThreadBlock& block = thread_block();
  block.deallocation_stack = reservation_of(context.stack) + spare_size;
  // Unless the stack has grown already, and the kernel has put the limit right.
  if (block.head.StackLimit <= context.stack.data()) block.head.StackLimit = record_of(context.stack).committed_from;
}

void stack_bounds::on_leave(const Context& context) {
  record_of(context.stack).committed_from = static_cast<std::byte*>(thread_block().head.StackLimit);
}

// 64-bit Windows leaves this list null. Wine keeps the frames of an unwinding in it, so they must follow their stack,
// as with `SwitchToFiber`. All ones is the empty list.
void stack_bounds::on_switch(Context& from, const Context& to) {
  NT_TIB& head = thread_block().head;
  from.handlers = head.ExceptionList;
  if (from.handlers)
    head.ExceptionList = static_cast<decltype(head.ExceptionList)>(to.handlers ? to.handlers : INVALID_HANDLE_VALUE);
}

WorkerThreadScope::WorkerThreadScope() {
  static std::once_flag once;
  std::call_once(once, [] {
    own_stack_slot = TlsAlloc();
    AddVectoredExceptionHandler(1, on_exception);
  });
  TlsSetValue(own_stack_slot, thread_block().deallocation_stack);
}

}  // namespace polder::platform
