// A record of what the fibers of the caller's runtime did. These work in its fibers, in its `blocking` calls and in
// `on_stall`, and elsewhere fail with `not_in_fiber`.
#pragma once

#include <cstddef>
#include <polder/detail/short_name.hpp>
#include <polder/error.hpp>
#include <string>
#include <string_view>

namespace polder {

namespace detail {
class Fiber;
}

struct TimelineOptions {
  /// How many of the latest events it keeps, in 32 bytes each: from 1,024 to 16 million. The processors share them
  /// evenly. A wait takes three, and a name one for each 16 bytes.
  std::size_t events = 131'072;
};

/// Starts to record, and drops what was recorded before.
[[nodiscard]] Result<> start_timeline(const TimelineOptions& options = {});

/// What it holds can still be saved.
[[nodiscard]] Result<> stop_timeline();

/// The timeline so far, in the JSON trace format that Perfetto opens. Recording goes on.
[[nodiscard]] Result<std::string> timeline_json();

/// Writes `timeline_json()` to a file. Needs `Capability::files`.
[[nodiscard]] Result<> save_timeline(std::string_view path);

/// Names a stretch of the calling fiber's life in the timeline, in dumps and in stall reports, until it is destroyed.
/// Spans nest.
class Span {
 public:
  /// The name is copied: 256 bytes of it for a timeline, and 64 for the others.
  explicit Span(std::string_view name);
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

 private:
  bool is_recorded_ = false;
  const detail::Fiber* fiber_;
  detail::ShortName outer_;
};

}  // namespace polder
