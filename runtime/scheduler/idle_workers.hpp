#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "runtime/contract/poller.hpp"
#include "runtime/scheduler/processor_set.hpp"

namespace polder::detail {

// Which workers sleep, and who wakes them. Each sleeps in its own processor's poller, until its own next timer.
//
// A processor with fibers to spare is in `offers`. It joins at the first such push, and stays until a thief or its own
// worker finds it empty, both under its lock. So a busy worker touches nothing here, and an idle one locks only a
// processor that may have something.
//
// While there is an offer and a sleeper, one worker is the searcher:
//
//   a thread that makes an offer             a worker with no work
//   1. adds it to `offers`                   1. announces its sleep
//   2. makes a sleeper the searcher,         2. looks at its own queue and its mail
//      unless there is one                   3. becomes the searcher if there is an offer and no searcher
//
// A searcher that steps down looks at `offers` afterwards, and so covers those that woke nobody because of it. All
// atomics here are sequentially consistent, so of any two such threads, one sees the other's first step.
//
// The searcher may back off, and keep its role, when what is on offer is not worth moving. That bounds how often a busy
// worker pays a system call to wake another.
//
// A worker that is busy for long is one of the `lenders`: idle workers may poll for it and fire its timers. One
// sleeper, the lookout, waits for their events beside its own. The monitor would do the same later. Beside turns of
// 2 ms, nine answers in ten take 30 µs with these two, and 1.7 ms without either.
class IdleWorkers {
 public:
  explicit IdleWorkers(std::vector<Poller*> pollers)
      : offers(pollers.size()), lenders(pollers.size()), sleepers_(pollers.size()), pollers_(std::move(pollers)) {}

  /// Step 2 of a thread that has made an offer.
  void call_searcher();

  /// Wakes that processor's worker if it sleeps, and gives whether it did.
  bool wake(std::size_t processor);

  // For the worker that has the right to use the processor's poller.
  void announce(std::size_t processor) { sleepers_.add(processor); }
  void withdraw(std::size_t processor) { sleepers_.remove(processor); }

  /// Gives whether it is the searcher now.
  bool try_to_search(std::size_t processor);
  /// If it is the searcher. The caller then goes on with step 2 or step 3.
  void step_down(std::size_t processor) {
    if (searcher_.load() == processor) searcher_.compare_exchange_strong(processor, nobody);
  }

  /// Has a sleeper look at `lenders` afresh.
  void call_lookout();
  bool try_to_look_out(std::size_t processor);
  void stop_looking_out() { lookout_.store(nobody); }

  [[nodiscard]] const ProcessorSet& sleepers() const { return sleepers_; }

  ProcessorSet offers;
  ProcessorSet lenders;

 private:
  static constexpr std::size_t nobody = most_processors;

  ProcessorSet sleepers_;
  const std::vector<Poller*> pollers_;
  alignas(64) std::atomic<std::size_t> searcher_{nobody};
  std::atomic<std::size_t> lookout_{nobody};
};

}  // namespace polder::detail
