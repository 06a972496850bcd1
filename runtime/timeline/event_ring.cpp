#include "runtime/timeline/event_ring.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "runtime/contract/run_order.hpp"

namespace polder::detail {

namespace {
using TextWords = std::array<std::uint64_t, 2>;
using TextPiece = std::array<char, sizeof(TextWords)>;
}  // namespace

void EventRing::start(const RunOrder& clock, std::vector<TraceEvent> room) {
  const std::lock_guard guard(lock_);
  clock_ = &clock;
  events_.swap(room);
  next_ = 0;
  total_ = 0;
  is_on_.store(true, std::memory_order_relaxed);
}

TraceEvent& EventRing::next_place() {
  if (next_ == events_.size()) next_ = 0;
  ++total_;
  return events_[next_++];
}

void EventRing::record(TraceEvent event, std::string_view name) {
  const std::lock_guard guard(lock_);
  while (!name.empty()) {
    TextPiece piece{};
    const std::size_t size = name.copy(piece.data(), piece.size());
    const auto [first, second] = std::bit_cast<TextWords>(piece);
    next_place() = {
        .kind = TraceEvent::Kind::text, .detail = static_cast<std::uint8_t>(size), .fiber = first, .other = second};
    name.remove_prefix(size);
  }
  event.time = clock_->now();
  next_place() = event;
}

Time EventRing::copy_to(std::vector<NamedEvent>& events) {
  std::vector<TraceEvent> copy;
  std::unique_lock guard(lock_);
  while (copy.capacity() < events_.size()) {
    const std::size_t size = events_.size();
    guard.unlock();
    copy.reserve(size);
    guard.lock();
  }
  const bool has_wrapped = total_ > events_.size();
  const auto oldest = events_.begin() + static_cast<std::ptrdiff_t>(next_);
  if (has_wrapped) copy.assign(oldest, events_.end());
  copy.insert(copy.end(), events_.begin(), oldest);
  guard.unlock();

  Time whole_from = has_wrapped ? Time::max() : Time::min();
  std::string name;
  for (const TraceEvent& event : copy) {
    if (event.kind == TraceEvent::Kind::text) {
      name.append(std::bit_cast<TextPiece>(TextWords{event.fiber, event.other}).data(), event.detail);
      continue;
    }
    // The oldest event may have lost the start of its name.
    if (whole_from != Time::max()) events.push_back({event, name, events.size()});
    whole_from = std::min(whole_from, event.time);
    name.clear();
  }
  return whole_from;
}

std::uint64_t EventRing::total() {
  const std::lock_guard guard(lock_);
  return total_;
}

}  // namespace polder::detail
