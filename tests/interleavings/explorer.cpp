#include "tests/interleavings/explorer.hpp"

#include <algorithm>
#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/fatal.hpp"
#include "runtime/contract/host_file.hpp"
#include "runtime/contract/platform.hpp"

namespace polder {

namespace {

namespace fcontext = boost::context::detail;
using interleavings::most_threads;
using platform::Context;

struct ModelThread {
  Context context;
  std::function<void()> body;
  detail::Worker* worker = nullptr;
  const std::function<bool()>* waits_for = nullptr;
  Time deadline = Time::max();
  std::uint64_t writes_before_round = 0;
  bool has_ended = false;
};

/// One decision of a schedule. The search tries them depth first.
struct Choice {
  std::size_t taken;
  std::size_t count;
};

std::array<ModelThread, most_threads> threads;
std::array<std::array<std::byte, std::size_t{256} * 1024>, most_threads> thread_stacks;
std::size_t thread_count = 1;
std::size_t current = 0;
Context* entering = nullptr;
Time clock_now;
bool skips_next_thread = false;

std::vector<Choice> schedule;
std::size_t position = 0;
unsigned preemptions_left = 0;

[[noreturn]] void fail_schedule(const std::string& why) {
  std::string choices;
  for (std::size_t index = 0; index < position; ++index) choices += std::to_string(schedule[index].taken);
  detail::die(why + ", under the schedule " + choices);
}

std::size_t choose(std::size_t count) {
  if (count == 1) return 0;
  if (position == schedule.size()) schedule.push_back({0, count});
  if (schedule[position].count != count) fail_schedule("the scenario did not repeat itself");
  return schedule[position++].taken;
}

bool can_run(const ModelThread& thread) {
  return !thread.has_ended && (!thread.waits_for || thread.deadline <= clock_now || (*thread.waits_for)());
}

// Picks among the threads that can run, the current one first. Leaving one that could go on is a pre-emption.
std::size_t pick_thread() {
  for (;;) {
    std::array<std::size_t, most_threads> able;  // Filled as far as it is used.
    std::size_t count = 0;
    Time earliest = Time::max();
    for (std::size_t offset = 0; offset < thread_count; ++offset) {
      const std::size_t index = (current + offset) % thread_count;
      if (can_run(threads[index])) able[count++] = index;
      if (!threads[index].has_ended) earliest = std::min(earliest, threads[index].deadline);
    }
    if (count != 0) {
      const bool could_go_on = able[0] == current;
      const std::size_t chosen = able[could_go_on && preemptions_left == 0 ? 0 : choose(count)];
      if (could_go_on && chosen != current) --preemptions_left;
      return chosen;
    }
    if (earliest == Time::max()) fail_schedule("every thread waits for ever");
    if (earliest > Time(std::chrono::minutes(1))) fail_schedule("nothing but the clock moves");
    clock_now = earliest;
  }
}

void reschedule() {
  const std::size_t next = pick_thread();
  if (next != current) platform::switch_context(threads[std::exchange(current, next)].context, threads[next].context);
}

void enter(fcontext::transfer_t transfer) {
  Context& self = *entering;
  static_cast<Context*>(transfer.data)->registers = transfer.fctx;
  platform::switch_context(self, self.entry(self.argument));
}

Context& run_thread(void* /*unused*/) {
  std::exchange(threads[current].body, nullptr)();
  threads[current].has_ended = true;
  current = pick_thread();
  return threads[current].context;
}

void run_schedule(unsigned most_preemptions, const std::function<void()>& scenario) {
  position = 0;
  preemptions_left = most_preemptions;
  clock_now = Time(std::chrono::seconds(1));
  scenario();
  thread_count = 1;
}

}  // namespace

namespace interleavings {

void run_once(const std::function<void()>& scenario) {
  schedule.clear();
  run_schedule(0, scenario);
}

std::size_t this_thread() { return current; }

std::uint64_t explore(unsigned most_preemptions, const std::function<void()>& scenario) {
  schedule.clear();
  for (std::uint64_t runs = 1;; ++runs) {
    run_schedule(most_preemptions, scenario);
    while (!schedule.empty() && ++schedule.back().taken == schedule.back().count) schedule.pop_back();
    if (schedule.empty()) return runs;
  }
}

void step() {
  if (thread_count > 1 && preemptions_left != 0) reschedule();
}

bool block_until(const std::function<bool()>& is_met, Time deadline) {
  ModelThread& self = threads[current];
  self.waits_for = &is_met;
  self.deadline = deadline;
  reschedule();
  self.waits_for = nullptr;
  self.deadline = Time::max();
  return is_met();
}

void skip_next_thread() { skips_next_thread = true; }

}  // namespace interleavings

namespace platform {

Result<Thread> Thread::start(std::function<void()> body) {
  Thread started;
  started.index_ = thread_count++;
  ModelThread& thread =
      threads.at(started.index_) = {.body = std::move(body), .has_ended = std::exchange(skips_next_thread, false)};
  const std::span stack(thread_stacks[started.index_]);
  prepare_context(thread.context, stack, stack.data() + stack.size(), run_thread, nullptr);
  return started;
}

void Thread::join() const {
  interleavings::block_until([this] { return threads[index_].has_ended; });
}

bool Parker::park_until(Time deadline) {
  interleavings::block_until([this] { return has_permit_; }, deadline);
  return std::exchange(has_permit_, false);
}

void Parker::unpark() {
  interleavings::step();
  has_permit_ = true;
}

// A spinning thread can learn nothing new unless something was written since its round began.
void relax(unsigned round) {
  std::uint64_t& seen = threads[current].writes_before_round;
  if (round != 0) interleavings::block_until([&seen] { return interleavings::writes != seen; });
  seen = interleavings::writes;
}

void prepare_context(Context& context, std::span<std::byte> stack, std::byte* top, Context& (*entry)(void*),
                     void* argument) {
  context = {fcontext::make_fcontext(top, static_cast<std::size_t>(top - stack.data()), enter), entry, argument, stack};
}

void switch_context(Context& from, Context& to) {
  entering = &to;
  const fcontext::transfer_t back = fcontext::jump_fcontext(to.registers, &from);
  static_cast<Context*>(back.data)->registers = back.fctx;
}

Result<std::byte*> allocate_stack(std::size_t size) { return static_cast<std::byte*>(std::aligned_alloc(64, size)); }
std::size_t free_stacks(std::span<std::byte*> stacks, std::size_t /*size*/) { return stacks.size(); }
Result<> commit_stack_top(std::span<std::byte> /*stack*/, std::size_t /*size*/) { return {}; }
void back_off() {}
void trim_stack(std::span<std::byte> /*stack*/) {}
void trim_heap() {}
void release_context(Context& /*context*/) {}
bool is_stack_guard(const Context& /*context*/, const void* /*address*/) { return false; }
detail::Worker* current_worker() { return threads[current].worker; }
void set_current_worker(detail::Worker* worker) { threads[current].worker = worker; }
Time now() { return clock_now; }
unsigned fork_depth() { return 0; }
std::optional<std::uint32_t> find_interface(const std::string& /*name*/) { return std::nullopt; }
unsigned available_processors() { return 1; }
std::optional<std::size_t> process_thread_count() { return std::nullopt; }

}  // namespace platform

}  // namespace polder

polder::Result<std::unique_ptr<polder::detail::HostFile>> polder::detail::open_host_file(const std::string& /*path*/,
                                                                                         OpenMode /*mode*/) {
  return fail(Errc::not_supported);
}
