#pragma once

#include <algorithm>
#include <memory>
#include <polder/channel.hpp>
#include <polder/gate.hpp>
#include <polder/group.hpp>

namespace polder {

/// A `Group` that runs only so many fibers at once.
class LimitedGroup {
 public:
  /// A limit of zero counts as one.
  explicit LimitedGroup(std::size_t limit) : places_(std::max<std::size_t>(limit, 1)) {}
  ~LimitedGroup() {
    places_.close();
    spawners_.drain();
  }

  /// Waits for a place, and then does as `Group::spawn`. It also fails with `cancelled`.
  template <class Body>
  [[nodiscard]] Result<> spawn(Body&& body, const FiberOptions& options = {},
                               std::source_location where = std::source_location::current()) {
    auto own = std::forward<Body>(body);
    const Gate::Hold hold(spawners_);
    POLDER_TRY(places_.send(true));
    auto in_place = [place = Place(&places_), body = std::move(own)]() mutable { return body(); };
    return group_.spawn(std::move(in_place), options, where);
  }

  [[nodiscard]] Result<> join() { return group_.join(); }
  void cancel() { group_.cancel(); }
  [[nodiscard]] std::size_t size() const { return places_.size(); }

 private:
  struct Vacate {
    void operator()(Channel<bool>* places) const {
      if (!detail::is_orphan()) static_cast<void>(places->try_receive());
    }
  };
  using Place = std::unique_ptr<Channel<bool>, Vacate>;

  Channel<bool> places_;  // Unlike a semaphore, it can be closed before the fibers have ended.
  Gate spawners_;
  Group group_;
};

}  // namespace polder
