// What the program tells its page: lines on standard output, each a word and then its text.
#pragma once

#include <cstdio>
#include <polder/polder.hpp>
#include <string>
#include <string_view>

namespace example {

inline void report(std::string_view kind, std::string_view text) {
  const std::string line = std::string(kind).append(" ").append(text).append("\n");
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fflush(stdout);
}

/// The runtime's counters and every fiber, as JSON. Fibers are `[name, state, milliseconds in that state]`.
inline std::string describe_runtime(std::size_t connections) {
  const polder::Counters counters = polder::counters();
  std::string json = "{\"connections\":" + std::to_string(connections) +
                     ",\"switches\":" + std::to_string(counters.switches) +
                     ",\"parks\":" + std::to_string(counters.io_parks) +
                     ",\"wakes\":" + std::to_string(counters.events) + ",\"fibers\":[";
  for (const polder::FiberInfo& fiber : polder::list_fibers()) {
    json.append("[\"").append(fiber.name).append("\",\"").append(fiber.state).append("\",");
    json.append(std::to_string(fiber.elapsed / std::chrono::milliseconds(1))).append("],");
  }
  json.back() = ']';  // The caller is a fiber, so there was a comma.
  return json + "}";
}

}  // namespace example
