#include <optional>
#include <polder/fiber.hpp>
#include <polder/simulation.hpp>

#include "backends/simulation/network.hpp"
#include "runtime/net/endpoint.hpp"

namespace polder {

Simulation::Simulation(const SimulationOptions& options)
    : options_(options), network_(std::make_shared<detail::SimulatedNetwork>(options)) {}

RuntimeOptions Simulation::runtime_options() const {
  return {.stack_size = options_.stack_size,
          .backend = detail::Access::make<Backend>(network_, &network_->determinism())};
}

Result<> Simulation::run_watched(detail::Callback body, std::source_location where) {
  std::optional<std::string> dump;
  Runtime runtime(runtime_options());
  const auto watch = [&] {
    if (!sleep(options_.time_limit)) return;
    dump = dump_fibers();
    runtime.stop();
  };
  Result<> ran = runtime.run(
      [&]() -> Result<> {
        POLDER_TRY_ASSIGN(const auto watchdog, spawn(watch, {.name = "time limit"}));
        body();
        return {};
      },
      where);
  if (dump)
    return fail(Errc::timed_out,
                "the simulation with seed " + std::to_string(options_.seed) + " ran past its time limit:\n" + *dump);
  return ran;
}

void Simulation::set_faults(const NetworkFaults& faults) { network_->faults = faults; }

void Simulation::add_name(std::string_view name, const Address& host) {
  // In the form that a dial asks for it. What is no name can never be asked for.
  if (const auto endpoint = detail::parse_endpoint(std::string(name) + ":0"))
    network_->names.emplace(endpoint->name, host);
}

void Simulation::partition(const Address& server) {
  note("partition " + server.to_string());
  network_->partition(server);
}

void Simulation::heal(const Address& server) {
  note("heal " + server.to_string());
  network_->heal(server);
}

void Simulation::reset_connections(const Address& server) { network_->reset_connections(server); }

std::uint64_t Simulation::random(std::uint64_t bound) { return network_->random.below(bound); }

void Simulation::note(std::string_view text) { network_->record(text); }

const std::string& Simulation::trace() const { return network_->trace; }

std::uint64_t Simulation::trace_hash() const { return network_->trace_hash; }

}  // namespace polder
