#include "runtime/scheduler/timeline.hpp"

#include <algorithm>
#include <cstdlib>
#include <polder/allocating.hpp>

#include "runtime/base/fatal.hpp"
#include "runtime/base/text.hpp"
#include "runtime/contract/host_file.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t smallest_ring = 128;

// The file is rewritten at most this often, and for at most one part in so many of the time.
constexpr Clock::duration shortest_refresh_period = std::chrono::seconds(1);
constexpr int refresh_share = 50;

}  // namespace

Result<> Recording::write_to(const std::string& path) const {
  const std::string json = to_json();
  POLDER_TRY_ASSIGN(const auto file, open_host_file(path, OpenMode::write));
  for (Bytes rest = as_bytes(json); !rest.empty();) {
    POLDER_TRY_ASSIGN(const std::size_t count, file->write(std::nullopt, rest));
    rest = rest.subspan(count);
  }
  return file->close();
}

void Timeline::start(const TimelineOptions& options) {
  const std::size_t size = std::max(options.events / scheduler_.processors().size(), smallest_ring);
  for (Processor& processor : scheduler_.processors())
    processor.events.start(scheduler_.order(), std::vector<TraceEvent>(size));
}

void Timeline::stop() {
  for (Processor& processor : scheduler_.processors()) processor.events.stop();
}

Recording Timeline::take_recording() {
  // The fibers first: one that ends meanwhile leaves its name in a ring.
  Recording recording{.living_fibers = scheduler_.list_fibers()};
  std::vector<NamedEvent>& events = recording.events;
  Time whole_from = Time::min();
  for (Processor& processor : scheduler_.processors())
    whole_from = std::max(whole_from, processor.events.copy_to(events));
  if constexpr (platform::has_threads) {
    std::erase_if(events, [&](const TraceEvent& event) { return event.time < whole_from; });
    std::ranges::sort(events, {}, [](const NamedEvent& event) { return std::pair(event.time, event.place); });
  }
  const bool is_on = scheduler_.processors().front().events.is_on();
  recording.end = is_on || events.empty() ? scheduler_.now() : events.back().time;
  return recording;
}

Result<> Timeline::obey_environment() {
  const char* variable = std::getenv("POLDER_TRACE");
  std::string path(trim(variable ? variable : ""));
  if (path.empty()) return {};
  // Simulations come by the thousand, and the last is the one that has failed.
  static std::atomic<unsigned> runs = 0;
  if (const unsigned run = scheduler_.order().is_simulated() ? 1 : ++runs; run > 1)
    path.insert(path.size() - (path.ends_with(".json") ? 5 : 0), "." + std::to_string(run));
  if (const Result<> tried = Recording().write_to(path); !tried)
    return fail(tried.error().during("POLDER_TRACE", path));
  start({});
  path_ = path;
  next_refresh_ = scheduler_.now() + shortest_refresh_period;
  return {};
}

Time Timeline::refresh_file_if_due(Time now) {
  if (scheduler_.order().is_simulated()) return Time::max();
  std::uint64_t events = 0;
  for (Processor& processor : scheduler_.processors()) events += processor.events.total();
  if (events == events_saved_) return Time::max();
  if (now < next_refresh_) return next_refresh_;
  events_saved_ = events;
  save_file();
  next_refresh_ = now + std::max(shortest_refresh_period, (scheduler_.now() - now) * refresh_share);
  return Time::max();
}

void Timeline::save_file() {
  if (path_.empty()) return;
  const Result<> saved = allocating([this] { return take_recording().write_to(path_); });
  if (!saved) print_diagnostic(saved.error().during("POLDER_TRACE", path_));
}

}  // namespace polder::detail
