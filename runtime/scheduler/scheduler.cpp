#include "runtime/scheduler/scheduler.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <polder/allocating.hpp>
#include <string>
#include <utility>

#include "runtime/base/text.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t most_call_threads = 10'000;  // As many as Go allows.
// Calls cannot have these, or a stalled processor could be left with nobody to run the timers that end those calls.
constexpr std::size_t threads_for_stalls = 1'000;
constexpr std::size_t most_blocking_threads = 512;

thread_local Scheduler* claimed_by = nullptr;  // No fiber runs on a thread while it is set.

Result<unsigned> choose_processor_count(const RuntimeOptions& options) {
  unsigned count = options.processors;
  if (count > most_processors) return fail(Errc::invalid_argument, "a runtime has at most 1024 processors");
  const char* variable = std::getenv("POLDER_WORKERS");
  if (const std::string_view setting = trim(variable ? variable : ""); count == 0 && !setting.empty()) {
    count = parse_number<unsigned>(setting).value_or(0);
    if (count == 0 || count > most_processors) {
      return fail(Errc::invalid_argument,
                  "POLDER_WORKERS must be a number from 1 to 1024, not \"" + std::string(setting) + "\"");
    }
  }
  if (!platform::has_threads || options.one_thread) return 1;
  return count != 0 ? count : std::clamp(platform::available_processors(), 1U, most_processors);
}

}  // namespace

Result<RuntimeOptions> Scheduler::settle(RuntimeOptions options, bool is_simulated) {
  options.one_thread |= is_simulated;
  POLDER_TRY_ASSIGN(options.processors, choose_processor_count(options));
  POLDER_TRY_ASSIGN(options.stack_size,
                    round_stack_size(options.stack_size != 0 ? options.stack_size : platform::default_stack_size));
  return options;
}

Scheduler::Scheduler(RuntimeOptions settled, std::shared_ptr<Network> network, const std::vector<Poller*>& pollers,
                     const Determinism* determinism)
    : options_(std::move(settled)),
      network_(std::move(network)),
      order_(determinism),
      processors_(options_.processors),
      idle_(pollers),
      worker_threads_(processors_.size() - 1 + most_call_threads + threads_for_stalls),
      blocking_threads_(most_blocking_threads),
      monitor_(*this) {
  for (std::size_t index = 0; index < processors_.size(); ++index) {
    Processor& processor = processors_[index];
    processor.index_ = index;
    processor.processor_count_ = processors_.size();
    processor.poller_ = pollers[index];
    processor.offers_ = &idle_.offers;
    processor.queue_.set_choices(order_.choices);
  }
}

Scheduler::~Scheduler() {
  for (unsigned round = 0; outside_wakers_.load() != 0; ++round) platform::relax(round);
}

Result<> Scheduler::start_threads() {
  if (!has_threads()) return {};
  Result<> started = monitor_.start();
  for (Processor& processor : processors().subspan(1)) {
    if (started) started = start_worker(processor);
  }
  if (!started) stop();
  return started;
}

Result<> Scheduler::start_worker(Processor& processor, std::size_t reserve, Fiber* only_fiber) {
  return allocating([&] {
    ThreadPool::Job job{{}, [this, &processor, only_fiber] { Worker(*this, processor).run(only_fiber); }};
    return worker_threads_.start(job, reserve);
  });
}

Result<> Scheduler::start_dedicated_worker(Fiber& fiber) {
  return start_worker(fiber.worker->processor(), threads_for_stalls, &fiber);
}

Result<> Scheduler::hand_over(Processor& processor) {
  // The spare makes itself the owner, which tells the stalled worker to leave. So if no thread can be
  // had, nothing changes, and the monitor's next round tries again.
  const std::uint64_t owners = processor.owners_ever.get();
  POLDER_TRY(start_worker(processor));
  for (unsigned round = 0; !has_finished() && processor.owners_ever.get() == owners; ++round) platform::relax(round);
  return {};
}

Result<> Scheduler::replace(Worker& worker) {
  POLDER_TRY(start_worker(worker.processor(), threads_for_stalls));
  disown(worker);
  return {};
}

void Scheduler::run() {
  Worker(*this, processors_.front()).run();
  if (platform::has_threads) {
    on_finish_.park_until(Time::max());
    monitor_.join();
    worker_threads_.join();
    blocking_threads_.join();
  }
  timeline_.save_file();
  for (const Processor& processor : processors_) processor.poller().finish();
  // No monitor is left to do it. The first call only finds out that none is needed.
  if (free_idle_stacks().has_more && !order_.is_simulated()) free_idle_stacks();
}

void Scheduler::stop() {
  if (is_inherited() || stopping_.exchange(true)) return;
  for (Processor& processor : processors_) processor.cancel_all();
  finish_if_empty();
}

void Scheduler::finish_if_empty() {
  {
    const AllLocks locks(*this);
    if (admitted_.load() != 0 || finished_.load()) return;
    if (std::ranges::any_of(processors_, [](const Processor& each) { return each.fiber_count_ != 0; })) return;
    finished_.store(true);
  }
  for (const Processor& processor : processors_) processor.poller().wake();
  on_finish_.unpark();
}

bool Scheduler::admit() {
  if (is_inherited()) return false;
  // `finish_if_empty` holds this lock too, so it comes wholly before or after.
  const std::lock_guard guard(processors_.front().lock_);
  if (finished_.load()) return false;
  admitted_.fetch_add(1);
  return true;
}

void Scheduler::let_out() {
  admitted_.fetch_sub(1);
  if (stopping_.load()) finish_if_empty();
}

void Scheduler::adopt_from_outside(Fiber& fiber) {
  Processor& home = processors_[next_home_.fetch_add(1, std::memory_order_relaxed) % processors_.size()];
  announce_work(home, home.adopt(fiber, nullptr));
}

void Scheduler::make_ready_from_outside(Fiber& fiber) {
  // Once pushed, the fiber may end, and the run with it.
  outside_wakers_.fetch_add(1);
  Processor& home = *fiber.home;
  if (home.events.is_on()) home.record_wake(fiber, nullptr, TraceEvent::Waking::thread);
  announce_work(home, home.push(fiber, false));
  outside_wakers_.fetch_sub(1);
}

// A worker that this wakes calls a searcher itself, if it leaves an offer behind.
void Scheduler::announce_work(Processor& processor, bool is_new_offer) {
  if (!platform::has_threads && nesting == Nesting::inner) processor.poller().wake();
  if (!idle_.wake(processor.index()) && is_new_offer) idle_.call_searcher();
}

void Scheduler::claim_this_thread() { claimed_by = this; }
void Scheduler::disclaim_this_thread() { claimed_by = nullptr; }

Scheduler* Scheduler::of_this_thread() {
  const Worker* worker = platform::current_worker();
  return worker ? &worker->scheduler() : claimed_by;
}

void Scheduler::attach(Worker& worker) {
  workers_.fetch_add(1, std::memory_order_relaxed);
  Processor& processor = worker.processor();
  std::unique_lock guard(processor.lock_);
  const Worker* replaced = processor.owner.exchange(&worker);
  processor.owners_ever.add();
  guard.unlock();
  if (replaced) processor.poller().wake();  // It may have finished its fiber and gone to sleep in the meantime.
}

void Scheduler::detach(Worker& worker) {
  workers_.fetch_sub(1, std::memory_order_relaxed);
  disown(worker);
}

void Scheduler::disown(Worker& worker) {
  const std::lock_guard guard(worker.processor().lock_);
  if (worker.processor().owner.load() == &worker) worker.processor().owner.store(nullptr);
}

Scheduler::AllLocks::AllLocks(Scheduler& scheduler) : processors_(scheduler.processors_) {
  for (Processor& processor : processors_) processor.lock_.lock();
}

Scheduler::AllLocks::~AllLocks() {
  for (Processor& processor : processors_) processor.lock_.unlock();
}

}  // namespace polder::detail
