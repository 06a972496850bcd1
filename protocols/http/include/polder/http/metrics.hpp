// Counts for Prometheus.
#pragma once

#include <memory>
#include <polder/http/handler.hpp>
#include <vector>

namespace polder::http {

namespace detail {
struct OwnSeries;
struct MetricsState;
}  // namespace detail

/// A number that only grows. Any fiber or thread may use it, as it may the next two, and a copy is the same series.
class Counter {
 public:
  /// An amount that is negative or not a number changes nothing.
  void add(double amount = 1) const;

 private:
  friend class Metrics;
  std::shared_ptr<detail::OwnSeries> series_;
};

class Gauge {
 public:
  void set(double value) const;
  void add(double amount) const;

 private:
  friend class Metrics;
  std::shared_ptr<detail::OwnSeries> series_;
};

class Histogram {
 public:
  /// A value that is not a number changes nothing.
  void observe(double value) const;
  /// In seconds.
  void observe(Clock::duration time) const { observe(std::chrono::duration<double>(time).count()); }

 private:
  friend class Metrics;
  std::shared_ptr<detail::OwnSeries> series_;
};

/// Counts requests by method, route and status, with their durations and sizes. Copies share the counts.
class Metrics {
 public:
  /// Names and values. A value may be any text.
  using Labels = std::vector<std::pair<std::string, std::string>>;

  Metrics();

  /// As an `Observer`.
  void operator()(const Request& request, const Outcome& outcome) const;
  /// As a `Handler`: sends the counts and the runtime's `counters` in Prometheus' text format.
  [[nodiscard]] Result<> operator()(Request& request, Response& response) const;

  /// These give the program's own series of that name and those labels, and make it if it is new. They fail with
  /// `invalid_argument` for a name that Prometheus would refuse, with `already_exists` if the name has another kind or
  /// other bounds, and with `limit_reached` past 10,000 series of one name.
  [[nodiscard]] Result<Counter> counter(std::string_view name, std::string_view help, Labels labels = {}) const;
  [[nodiscard]] Result<Gauge> gauge(std::string_view name, std::string_view help, Labels labels = {}) const;
  /// `bounds` are the buckets' upper ends, rising. Without any, they go from 0.005 to 10.
  [[nodiscard]] Result<Histogram> histogram(std::string_view name, std::string_view help, Labels labels = {},
                                            std::vector<double> bounds = {}) const;

 private:
  template <class Handle>
  Result<Handle> find(std::string_view type, std::string_view name, std::string_view help, Labels& labels,
                      std::vector<double>& bounds) const;

  std::shared_ptr<detail::MetricsState> state_;
};

}  // namespace polder::http
