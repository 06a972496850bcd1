#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <polder/runtime.hpp>
#include <string>
#include <string_view>

namespace polder {

namespace detail {
class SimulatedNetwork;
}

struct NetworkFaults {
  /// Each packet takes between these two, and a connection's packets stay in order.
  Duration least_latency = std::chrono::microseconds(50);
  Duration most_latency = std::chrono::microseconds(200);

  // Chances from 0 to 1.
  double short_transfer = 0;  ///< A read or a write moves fewer bytes than it could.
  double reset = 0;           ///< A write resets its connection.
  double refusal = 0;         ///< A dial is refused although somebody listens.
};

struct SimulationOptions {
  /// Decides every choice: which fiber runs, each latency and each fault.
  std::uint64_t seed = 0;
  NetworkFaults faults{};
  /// How many unread bytes one direction of a connection holds.
  std::size_t buffer_size = std::size_t{64} * 1024;
  /// A run that is still going at this virtual time fails with `timed_out` and a dump of its fibers.
  Duration time_limit = std::chrono::days(7);
  /// Whether to keep the text of the trace, and not only its hash.
  bool keeps_trace = false;
  /// As in `RuntimeOptions`.
  std::size_t stack_size = 0;
};

/// Runs unchanged code that uses `listen`, `dial` and `sleep` on a virtual clock and a network in memory.
/// It is the real scheduler under one more backend, and one seed gives the same run on every target.
///
/// Every IP address is local. The clock moves by a microsecond for each turn of a fiber, and jumps ahead when
/// all of them wait. `blocking` calls and files are real, and run in place. The network has only TCP.
/// Call the methods before `run` or from its fibers.
class Simulation {
 public:
  explicit Simulation(const SimulationOptions& options = {});

  /// As `Runtime::run`.
  template <class Body>
  [[nodiscard]] Result<ValueOf<Body&>> run(Body body, std::source_location where = std::source_location::current()) {
    return detail::invoke_through(body, [&](detail::Callback call) { return run_watched(call, where); });
  }

  void set_faults(const NetworkFaults& faults);

  /// Makes `name` resolve to `host`, besides any addresses that it has. Its port is ignored.
  void add_name(std::string_view name, const Address& host);

  /// Holds back every packet to and from the server that was dialled at this address, until `heal`.
  void partition(const Address& server);
  void heal(const Address& server);

  /// Resets every connection to that server.
  void reset_connections(const Address& server);

  /// A number below `bound`, from the seed. For a test's own choices.
  std::uint64_t random(std::uint64_t bound);

  /// Adds a line of the test's own to the trace.
  void note(std::string_view text);

  /// One line for each thing that happened on the network, with its time. Needs `keeps_trace`.
  [[nodiscard]] const std::string& trace() const;
  [[nodiscard]] std::uint64_t trace_hash() const;

  /// Options for a `Runtime` of your own on this simulation. It has no time limit.
  [[nodiscard]] RuntimeOptions runtime_options() const;

 private:
  Result<> run_watched(detail::Callback body, std::source_location where);

  SimulationOptions options_;
  std::shared_ptr<detail::SimulatedNetwork> network_;
};

}  // namespace polder
