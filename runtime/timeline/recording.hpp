#pragma once

#include <polder/error.hpp>
#include <polder/inspect.hpp>
#include <string>
#include <vector>

#include "runtime/timeline/event_ring.hpp"

namespace polder::detail {

/// A timeline at one moment.
struct Recording {
  std::vector<NamedEvent> events;  // In order of time.
  std::vector<FiberInfo> living_fibers;
  Time end;

  [[nodiscard]] std::string to_json() const;
  /// It blocks the thread.
  [[nodiscard]] Result<> write_to(const std::string& path) const;
};

}  // namespace polder::detail
