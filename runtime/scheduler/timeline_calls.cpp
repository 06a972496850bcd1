// The public calls of the timeline.
#include <polder/allocating.hpp>
#include <polder/detail/blocking_site.hpp>
#include <polder/fiber.hpp>
#include <polder/timeline.hpp>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

using namespace detail;

namespace {

constexpr std::size_t fewest_events = 1024;
constexpr std::size_t most_events = 16'000'000;
constexpr std::size_t longest_span_name = 256;

template <class Use>
auto with_timeline(std::string_view operation, Use use) -> Result<ValueOf<Use&, Timeline&>> {
  Scheduler* scheduler = Scheduler::of_this_thread();
  if (!scheduler) return fail_during(operation, Errc::not_in_fiber);
  return allocating([&] { return invoke_to_result(use, scheduler->timeline()); });
}

// Off the workers, since it is slow. What led up to a timeout is most wanted in a fiber that is cancelled.
template <class Use>
auto with_recording(std::string_view operation, Use use) {
  return with_timeline(operation, [&](Timeline& timeline) {
    const auto call = [&] { return allocating([&] { return invoke_to_result(use, timeline.take_recording()); }); };
    return shielded([&] { return blocking_at(nullptr, call); });
  });
}

bool record_for_this_fiber(TraceEvent::Kind kind, std::string_view name = {}) {
  const Fiber* fiber = current_fiber();
  if (!fiber || !fiber->worker->processor().events.is_on()) return false;
  fiber->worker->record({.kind = kind, .fiber = fiber->id}, name);
  return true;
}

}  // namespace

Result<> start_timeline(const TimelineOptions& options) {
  if (options.events < fewest_events || options.events > most_events)
    return fail(Errc::invalid_argument, "a timeline keeps from 1,024 to 16 million events");
  return with_timeline("start the timeline", [&](Timeline& timeline) {
    timeline.start(options);
    record_for_this_fiber(TraceEvent::Kind::runs);
  });
}

Result<> stop_timeline() {
  return with_timeline("stop the timeline", [](Timeline& timeline) { timeline.stop(); });
}

Result<std::string> timeline_json() {
  return with_recording("read the timeline", [](const Recording& recording) { return recording.to_json(); });
}

Result<> save_timeline(std::string_view path) {
  constexpr std::string_view operation = "save the timeline to";
  return with_recording(operation, [&](const Recording& recording) {
    const Result<> saved = path.contains('\0') ? fail(Errc::invalid_argument, "the path holds a NUL byte")
                                               : recording.write_to(std::string(path));
    return saved ? saved : fail(saved.error().during(operation, path));
  });
}

Span::Span(std::string_view name)
    : is_recorded_(record_for_this_fiber(TraceEvent::Kind::enters_span, name.substr(0, longest_span_name))),
      fiber_(current_fiber()) {
  if (fiber_) outer_ = current_fiber()->enter_span(ShortName(name));
}

Span::~Span() {
  if (fiber_ && fiber_ == current_fiber()) current_fiber()->enter_span(outer_);
  if (is_recorded_) record_for_this_fiber(TraceEvent::Kind::leaves_span);
}

}  // namespace polder
