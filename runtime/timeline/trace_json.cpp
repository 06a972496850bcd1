// A recording in the Trace Event Format, an event to a line.
#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "runtime/base/wait_kind.hpp"
#include "runtime/timeline/recording.hpp"

namespace polder::detail {

namespace {

// Each shows as a process, with a thread for each worker or fiber. Spans have their own, since slices must nest.
enum class Section : std::uint8_t { workers = 1, fibers, spans };

// In the order of `TraceEvent::Waking`.
constexpr std::array<std::string_view, 4> wakings{"a timer", "a cancel", "the poller", "a plain thread"};

// The size of the character that `text` starts with, or zero if that is not UTF-8 (RFC 3629, section 4).
std::size_t character_size(std::string_view text) {
  const auto byte = [&](std::size_t index) {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0;
  };
  const int lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  const int lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (lead < 0xC2 || lead > 0xF4 || byte(1) < lowest || byte(1) > highest) return 0;
  return (size > 2 && byte(2) >> 6 != 2) || (size > 3 && byte(3) >> 6 != 2) ? 0 : size;
}

std::string json_string(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string json = "\"";
  while (!text.empty()) {
    const std::size_t size = character_size(text);
    const auto lead = static_cast<unsigned char>(text.front());
    if (size == 0) {
      json += "\\ufffd";
    } else if (lead < ' ' || lead == '"' || lead == '\\') {
      json.append("\\u00").append({digits[lead / 16], digits[lead % 16]});
    } else {
      json += text.substr(0, size);
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return json + '"';
}

std::string microseconds(Clock::duration length) {
  const auto nanoseconds = std::max<Clock::duration::rep>(length.count(), 0);
  return std::to_string(nanoseconds / 1000).append(".").append(std::to_string(1000 + nanoseconds % 1000), 1);
}

class TraceWriter {
 public:
  std::string write(const Recording& recording) {
    if (!recording.events.empty()) origin_ = recording.events.front().time;
    for (const FiberInfo& fiber : recording.living_fibers) tracks_[fiber.id].name = fiber.name;
    for (const NamedEvent& event : recording.events) {
      if (event.kind == TraceEvent::Kind::ends) tracks_[event.fiber].name = event.name;
      if (event.kind == TraceEvent::Kind::polls) origin_ = std::min(origin_, start_of(event));
    }
    json_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
    label("process_name", Section::workers, 0, "workers");
    label("process_name", Section::fibers, 0, "fibers");
    label("process_name", Section::spans, 0, "spans");
    for (const NamedEvent& event : recording.events) follow(event);
    for (auto& [id, track] : tracks_) {
      end_track(id, recording.end);
      if (track.has_slices) label("thread_name", Section::fibers, id, title_of(id));
      if (track.has_spans) label("thread_name", Section::spans, id, title_of(id));
    }
    for (unsigned worker = 1; worker <= last_worker_; ++worker)
      label("thread_name", Section::workers, worker, "worker " + std::to_string(worker));
    json_.back() = '\n';
    return std::move(json_) + "]}\n";
  }

 private:
  struct Track {
    std::string name;
    const TraceEvent* phase = nullptr;  // What began the state that it is in.
    Time since;
    const TraceEvent* early_wake = nullptr;  // A fiber can be woken before it has left its thread.
    std::vector<const NamedEvent*> spans;
    bool has_slices = false;
    bool has_spans = false;
  };

  static Time start_of(const TraceEvent& event) { return event.time - Clock::duration(event.other); }

  void follow(const NamedEvent& event) {
    using enum TraceEvent::Kind;
    last_worker_ = std::max<unsigned>(last_worker_, event.worker);
    if (event.kind == polls || event.kind == steals) {
      slice(Section::workers, event.worker, event.kind == polls ? "poll" : "steal", start_of(event), event.time);
      return argument("fibers", std::to_string(event.fiber));
    }
    Track& track = tracks_[event.fiber];
    if (event.kind == stalls) {
      open("i", Section::fibers, event.fiber, "stall", event.time);
      track.has_slices = true;
      return argument("held_us", microseconds(Clock::duration(event.other)));
    }
    if (event.kind == enters_span) return track.spans.push_back(&event);
    if (event.kind == leaves_span) return end_span(event.fiber, event.time);
    if (event.kind == ends) return end_track(event.fiber, event.time);
    if (event.kind == wakes && track.phase && track.phase->kind == runs) {
      track.early_wake = &event;
      return;
    }
    end_phase(event.fiber, event.time);
    const TraceEvent* early_wake = std::exchange(track.early_wake, nullptr);
    track.phase = early_wake && event.kind == waits ? early_wake : &event;
    track.since = event.time;
  }

  void end_phase(std::uint64_t id, Time time) {
    using enum TraceEvent::Kind;
    Track& track = tracks_[id];
    const TraceEvent* phase = std::exchange(track.phase, nullptr);
    if (!phase) return;
    track.has_slices = true;
    if (phase->kind == runs) {
      slice(Section::workers, phase->worker, title_of(id), track.since, time);
      slice(Section::fibers, id, "running", track.since, time);
    } else if (phase->kind == waits) {
      slice(Section::fibers, id, name_of(static_cast<WaitKind>(phase->detail)), track.since, time);
    } else {
      slice(Section::fibers, id, "ready", track.since, time);
      if (phase->kind == yields) return;
      const std::string waker = phase->other != 0 ? title_of(phase->other) : std::string(wakings[phase->detail]);
      argument(phase->kind == spawns ? "spawned_by" : "woken_by", json_string(waker));
      if (phase->other != 0) draw_arrow(*phase, track.since);
    }
  }

  void draw_arrow(const TraceEvent& wake, Time ready_since) {
    const std::string id = std::to_string(++arrows_);
    open("s", Section::fibers, wake.other, "wake", wake.time);
    field(R"("cat":"wake","id")", id);
    open("f", Section::fibers, wake.fiber, "wake", ready_since);
    field(R"("cat":"wake","bp":"e","id")", id);
  }

  void end_span(std::uint64_t id, Time time) {
    Track& track = tracks_[id];
    if (track.spans.empty()) return;  // Its start is no longer kept.
    slice(Section::spans, id, track.spans.back()->name, track.spans.back()->time, time);
    track.spans.pop_back();
    track.has_spans = true;
  }

  void end_track(std::uint64_t id, Time time) {
    end_phase(id, time);
    while (!tracks_[id].spans.empty()) end_span(id, time);
  }

  [[nodiscard]] std::string title_of(std::uint64_t id) const {
    const auto track = tracks_.find(id);
    const bool has_name = track != tracks_.end() && !track->second.name.empty();
    return "fiber " + std::to_string(id) + (has_name ? " " + track->second.name : "");
  }

  void open(std::string_view type, Section section, std::uint64_t thread, std::string_view name, Time time) {
    json_.append("\n{\"ph\":\"").append(type).append(R"(","pid":)").append(std::to_string(static_cast<int>(section)));
    json_.append(R"(,"tid":)").append(std::to_string(thread)).append(R"(,"name":)").append(json_string(name));
    json_.append(R"(,"ts":)").append(microseconds(time - origin_)).append("},");
  }

  // These add to the event that was opened last.
  void field(std::string_view key, std::string_view value) {
    json_.resize(json_.size() - 2);
    json_.append(",").append(key).append(":").append(value).append("},");
  }
  void argument(std::string_view name, const std::string& value) {
    field(R"("args")", "{" + json_string(name) + ":" + value + "}");
  }

  void slice(Section section, std::uint64_t thread, std::string_view name, Time from, Time to) {
    open("X", section, thread, name, from);
    field(R"("dur")", microseconds(to - from));
  }

  void label(std::string_view kind, Section section, std::uint64_t thread, std::string_view text) {
    open("M", section, thread, kind, origin_);
    argument("name", json_string(text));
  }

  std::string json_;
  std::map<std::uint64_t, Track> tracks_;
  Time origin_;
  unsigned last_worker_ = 0;
  std::uint64_t arrows_ = 0;
};

}  // namespace

std::string Recording::to_json() const { return TraceWriter().write(*this); }

}  // namespace polder::detail
