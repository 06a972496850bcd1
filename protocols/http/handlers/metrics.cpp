#include <map>
#include <polder/allocating.hpp>
#include <polder/http/metrics.hpp>
#include <polder/inspect.hpp>
#include <polder/sync.hpp>

#include "http/handlers/exposition.hpp"
#include "support/host.hpp"
#include "support/utf8.hpp"

namespace polder::http {

using detail::Distribution;
using detail::Exposition;

namespace {

constexpr std::size_t most_series = 10'000;

struct RequestSeries {
  std::uint64_t count = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  Distribution seconds;
};

struct MetricFamily {
  std::string_view type;
  std::string help;
  std::vector<double> bounds;
  std::map<std::string, std::shared_ptr<detail::OwnSeries>> by_labels{};
};

// A client chooses the method, and could otherwise make series without end.
std::string labels_for(const Request& request, const Outcome& outcome) {
  constexpr std::array<std::string_view, 7> methods{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"};
  std::string labels;
  detail::append_label(labels, "method",
                       std::ranges::count(methods, request.method()) != 0 ? request.method() : "other");
  detail::append_label(labels, "route", request.route());
  detail::append_label(labels, "status", support::Digits(outcome.status).view());
  return labels;
}

bool is_metric_name(std::string_view name, std::string_view others) {
  return support::is_made_of(name, others) && !support::is_digit(name.front()) && !name.starts_with("__");
}

// Prometheus drops a whole scrape for one value that is not UTF-8.
Result<std::string> join_labels(Metrics::Labels& labels) {
  std::ranges::sort(labels);
  const bool has_twins = std::ranges::adjacent_find(labels, {}, &Metrics::Labels::value_type::first) != labels.end();
  std::string text;
  for (const auto& [name, value] : labels) {
    if (has_twins || !is_metric_name(name, "_") || name == "le" || !support::is_utf8(value))
      return fail(Errc::invalid_argument,
                  "a label has a name of its own, of letters, digits and _, and a value in UTF-8");
    detail::append_label(text, name, value);
  }
  return text;
}

void write_requests(Exposition& out, const std::map<std::string, RequestSeries>& all) {
  const auto counter = [&](std::string_view name, std::string_view help, std::uint64_t RequestSeries::* value) {
    out.family(name, "counter", help);
    for (const auto& [labels, series] : all) out.sample(labels, static_cast<double>(series.*value));
  };
  counter("http_requests_total", "Requests that have ended.", &RequestSeries::count);
  counter("http_request_bytes_total", "Bytes read of requests' bodies.", &RequestSeries::bytes_received);
  counter("http_response_bytes_total", "Bytes sent of responses' bodies.", &RequestSeries::bytes_sent);
  out.family("http_request_duration_seconds", "histogram", "From a request's head to the end of its answer.");
  for (const auto& [labels, series] : all) out.histogram(labels, detail::usual_bounds, series.seconds);
}

void write_runtime(Exposition& out) {
  const auto single = [&](std::string_view name, std::string_view type, std::string_view help, std::uint64_t value) {
    out.family(name, type, help);
    out.sample("", static_cast<double>(value));
  };
  const Counters runtime = counters();
  single("polder_fibers", "gauge", "Fibers that are alive.", runtime.fibers);
  single("polder_ready_fibers", "gauge", "Fibers that wait for a worker.", runtime.ready);
  single("polder_threads", "gauge", "The runtime's threads.", runtime.threads);
  single("polder_stalls_total", "counter", "Times that a fiber held its thread too long.", runtime.stalls);
}

}  // namespace

struct detail::OwnSeries {
  std::vector<double> bounds;
  support::ThreadMutex mutex;  // Guards the next.
  Distribution seen;
};

struct detail::MetricsState {
  Mutex mutex;
  std::map<std::string, RequestSeries> requests;
  std::map<std::string, MetricFamily, std::less<>> families;
};

void Counter::add(double amount) const {
  if (!series_ || std::isnan(amount) || amount < 0) return;
  const std::lock_guard guard(series_->mutex);
  series_->seen.sum += amount;
}

void Gauge::set(double value) const {
  if (!series_) return;
  const std::lock_guard guard(series_->mutex);
  series_->seen.sum = value;
}

void Gauge::add(double amount) const {
  if (!series_) return;
  const std::lock_guard guard(series_->mutex);
  series_->seen.sum += amount;
}

void Histogram::observe(double value) const {
  if (!series_ || std::isnan(value)) return;
  const std::lock_guard guard(series_->mutex);
  series_->seen.add(series_->bounds, value);
}

Metrics::Metrics() : state_(std::make_shared<detail::MetricsState>()) {}

template <class Handle>
Result<Handle> Metrics::find(std::string_view type, std::string_view name, std::string_view help, Labels& labels,
                             std::vector<double>& bounds) const {
  Result<Handle> found = allocating([&]() -> Result<Handle> {
    if (!is_metric_name(name, "_:")) return fail(Errc::invalid_argument, "a name has letters, digits, _ and :");
    if (name.starts_with("polder_") || name.starts_with("http_request") || name == "http_response_bytes_total")
      return fail(Errc::already_exists, "that name is kept for Polder's own counts");
    if (type == "histogram" && bounds.empty()) bounds.assign(detail::usual_bounds.begin(), detail::usual_bounds.end());
    if (!std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); }) ||
        std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end())
      return fail(Errc::invalid_argument, "the bounds must be finite, and rise");
    POLDER_TRY_ASSIGN(std::string key, join_labels(labels));

    const std::lock_guard guard(state_->mutex);
    auto named = state_->families.find(name);
    if (named == state_->families.end())
      named = state_->families.emplace(name, MetricFamily{type, std::string(help), bounds}).first;
    MetricFamily& family = named->second;
    if (family.type != type || family.bounds != bounds)
      return fail(Errc::already_exists, "that name has another kind, or other bounds");
    auto place = family.by_labels.find(key);
    if (place == family.by_labels.end()) {
      if (family.by_labels.size() == most_series) return fail(Errc::limit_reached, "a name has at most 10,000 series");
      const auto series = std::make_shared<detail::OwnSeries>();
      series->bounds = bounds;
      series->seen.counts.resize(bounds.size() + 1);  // So that `observe` needs no memory.
      place = family.by_labels.emplace(std::move(key), series).first;
    }
    Handle handle;
    handle.series_ = place->second;
    return handle;
  });
  return found ? std::move(found) : fail(found.error().during("metric", name));
}

Result<Counter> Metrics::counter(std::string_view name, std::string_view help, Labels labels) const {
  std::vector<double> none;
  return find<Counter>("counter", name, help, labels, none);
}

Result<Gauge> Metrics::gauge(std::string_view name, std::string_view help, Labels labels) const {
  std::vector<double> none;
  return find<Gauge>("gauge", name, help, labels, none);
}

Result<Histogram> Metrics::histogram(std::string_view name, std::string_view help, Labels labels,
                                     std::vector<double> bounds) const {
  return find<Histogram>("histogram", name, help, labels, bounds);
}

void Metrics::operator()(const Request& request, const Outcome& outcome) const {
  std::string labels = labels_for(request, outcome);
  const std::lock_guard guard(state_->mutex);
  RequestSeries& series = state_->requests[std::move(labels)];
  series.seconds.add(detail::usual_bounds, std::chrono::duration<double>(outcome.duration).count());
  ++series.count;
  series.bytes_sent += outcome.bytes_sent;
  series.bytes_received += outcome.bytes_received;
}

Result<> Metrics::operator()(Request& /*request*/, Response& response) const {
  std::unique_lock guard(state_->mutex);
  const auto requests = state_->requests;
  const auto families = state_->families;
  guard.unlock();

  Exposition out;
  write_requests(out, requests);
  write_runtime(out);
  for (const auto& [name, family] : families) {
    out.family(name, family.type, family.help);
    for (const auto& [labels, series] : family.by_labels) {
      const std::lock_guard held(series->mutex);
      if (family.bounds.empty()) out.sample(labels, series->seen.sum);
      if (!family.bounds.empty()) out.histogram(labels, family.bounds, series->seen);
    }
  }
  return response.send(out.text, "text/plain; version=0.0.4; charset=utf-8");
}

}  // namespace polder::http
