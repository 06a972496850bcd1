#pragma once

#include <polder/timeline.hpp>
#include <string>

#include "runtime/timeline/recording.hpp"

namespace polder::detail {

class Scheduler;

/// One run's timeline: its processors' rings, and the file that `POLDER_TRACE` names.
class Timeline {
 public:
  explicit Timeline(Scheduler& scheduler) : scheduler_(scheduler) {}

  void start(const TimelineOptions& options);
  void stop();
  [[nodiscard]] Recording take_recording();

  // The calls for the file come from one thread at a time.

  /// Starts if there is such a file, and tries it.
  Result<> obey_environment();
  /// A program that is killed cannot save, so the file is kept fresh. Gives when to call again, if ever.
  Time refresh_file(Time now) { return path_.empty() ? Time::max() : refresh_file_if_due(now); }
  void save_file();

 private:
  Time refresh_file_if_due(Time now);

  Scheduler& scheduler_;
  std::string path_;
  Time next_refresh_;
  std::uint64_t events_saved_ = 0;
};

}  // namespace polder::detail
