#include "backends/simulation/network.hpp"

#include <utility>

#include "runtime/base/fatal.hpp"

namespace polder::detail {

namespace {

// So that time also passes for fibers that only yield.
constexpr std::chrono::microseconds turn_length(1);

}  // namespace

void SimulatedNetwork::poll(Duration timeout, WakeList& woken) {
  Time& now = determinism_.now;
  const Time next_arrival = in_flight_.empty() ? Time::max() : in_flight_.begin()->first;
  const Time until = std::min(next_arrival, Deadline(timeout).time());
  if (until == Time::max()) die("deadlock: nothing is left to happen in the simulation\n" + dump_fibers());
  now = timeout == Duration() ? now + turn_length : std::max(now, until);

  while (!in_flight_.empty() && in_flight_.begin()->first <= now) {
    Packet packet = std::move(in_flight_.extract(in_flight_.begin()).mapped());
    const auto& ends = packet.connection->ends;
    if (const auto held =
            held_.empty() ? held_.end() : held_.find(ends[SimulatedConnection::server].address.to_string());
        held != held_.end()) {
      held->second.push_back(std::move(packet));
      continue;
    }
    SimulatedConnection::End& end = packet.connection->ends[packet.to];
    packet.arrival(end, woken);
    end.wake(woken);
  }
}

void SimulatedNetwork::send(const SharedConnection& connection, std::size_t to, Arrival arrival) {
  const auto spread = std::max(faults.most_latency.value() - faults.least_latency.value(), Clock::duration::zero());
  const Clock::duration extra(static_cast<Clock::rep>(random.below(static_cast<std::uint64_t>(spread.count()) + 1)));
  const Time due = determinism_.now + std::min(faults.least_latency.value() + extra, Time::max() - determinism_.now);
  Time& last = connection->ends[to].last_arrival;
  last = std::max(last, due);
  in_flight_.emplace(last, Packet{connection, to, std::move(arrival)});
}

void SimulatedNetwork::send_reset(const SharedConnection& connection, std::size_t to) {
  send(connection, to, [](SimulatedConnection::End& end, WakeList&) { end.is_reset = true; });
}

void SimulatedNetwork::reset_connections(const Address& server) {
  record("reset " + server.to_string());
  for (const auto& entry : dialled) {
    const SharedConnection connection = entry.second.lock();
    if (!connection || connection->ends[SimulatedConnection::server].address != server) continue;
    send_reset(connection, SimulatedConnection::client);
    send_reset(connection, SimulatedConnection::server);
  }
}

void SimulatedNetwork::heal(const Address& server) {
  auto held = held_.extract(server.to_string());
  if (!held) return;
  // They go ahead of every packet still in flight, each of which was sent after those of its direction.
  const Time earliest = in_flight_.empty() ? determinism_.now : std::min(determinism_.now, in_flight_.begin()->first);
  for (Packet& packet : held.mapped()) in_flight_.emplace(earliest - Clock::duration(1), std::move(packet));
}

bool SimulatedNetwork::happens(double chance) {
  constexpr std::uint64_t scale = 1U << 30U;
  return chance > 0 && static_cast<double>(random.below(scale)) < chance * scale;
}

std::size_t SimulatedNetwork::maybe_shorten(std::size_t size) {
  return happens(faults.short_transfer) ? 1 + static_cast<std::size_t>(random.below(size)) : size;
}

void SimulatedNetwork::record(std::string_view text) {
  const std::string line = std::to_string(determinism_.now.time_since_epoch().count()) + " " + std::string(text) + "\n";
  for (const char letter : line) trace_hash = (trace_hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  if (keeps_trace_) trace += line;
}

void SimulatedNetwork::record(const SimulatedConnection& connection, std::size_t side, std::string_view what,
                              std::uint64_t count) {
  record((side == SimulatedConnection::client ? "client " : "server ") + std::to_string(connection.id) + " " +
         std::string(what) + (count != 0 ? " " + std::to_string(count) : ""));
}

}  // namespace polder::detail
