// Prometheus' text format.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "support/text.hpp"

namespace polder::http::detail {

/// Those of Prometheus' own clients, in seconds.
inline constexpr std::array usual_bounds{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0};

/// What a histogram has seen. A counter or a gauge has only the sum.
struct Distribution {
  void add(std::span<const double> bounds, double value) {
    counts.resize(bounds.size() + 1);
    ++counts[static_cast<std::size_t>(std::ranges::lower_bound(bounds, value) - bounds.begin())];
    sum += value;
  }

  std::vector<std::uint64_t> counts;  // Of each bucket alone.
  double sum = 0;
};

inline void append_escaped(std::string& into, std::string_view text, std::string_view special) {
  for (const char letter : text) {
    if (special.contains(letter)) into += '\\';
    into += letter == '\n' ? 'n' : letter;
  }
}

inline void append_label(std::string& labels, std::string_view name, std::string_view value) {
  labels.append(labels.empty() ? "" : ",").append(name).append("=\"");
  append_escaped(labels, value, "\"\\\n");
  labels += '"';
}

class Exposition {
 public:
  void family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    support::append_all(text, "# HELP ", name, " ");
    append_escaped(text, help, "\\\n");
    support::append_all(text, "\n# TYPE ", name, " ", type, "\n");
  }

  void sample(std::string_view labels, double value, std::string_view suffix = {}) {
    text.append(name_).append(suffix);
    if (!labels.empty()) support::append_all(text, "{", labels, "}");
    support::append_all(text, " ", number(value), "\n");
  }

  void histogram(const std::string& labels, std::span<const double> bounds, const Distribution& seen) {
    double within = 0;
    for (std::size_t index = 0; index <= bounds.size(); ++index) {
      std::string bucket = labels;
      append_label(bucket, "le", index < bounds.size() ? number(bounds[index]) : "+Inf");
      within += seen.counts.empty() ? 0 : static_cast<double>(seen.counts[index]);
      sample(bucket, within, "_bucket");
    }
    sample(labels, seen.sum, "_sum");
    sample(labels, within, "_count");
  }

  std::string text;

 private:
  static std::string number(double value) {
    if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
    std::array<char, 32> digits{};
    std::snprintf(digits.data(), digits.size(), "%.15g", value);
    std::ranges::replace(digits, ',', '.');  // Whatever the locale.
    return digits.data();
  }

  std::string_view name_;
};

}  // namespace polder::http::detail
