#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <polder/byte_buffer.hpp>
#include <polder/simulation.hpp>
#include <string>
#include <vector>

#include "runtime/base/random.hpp"
#include "runtime/contract/run_order.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

/// One TCP connection. Its two handles and its packets in flight share it.
struct SimulatedConnection {
  static constexpr std::size_t client = 0;
  static constexpr std::size_t server = 1;

  struct End {
    Address address;
    PollDesc* desc = nullptr;  // Null before it is accepted and after it is closed.
    ByteBuffer inbox;
    std::size_t in_flight = 0;  // Bytes on their way to `inbox`.
    Time last_arrival{};        // Of the packets sent to this end, which keeps them in order.
    bool is_established = false;
    bool input_has_ended = false;
    bool output_has_ended = false;
    bool is_reset = false;
    bool is_closed = false;

    void wake(WakeList& woken) const {
      if (desc)
        desc->notify(
            {.read = true, .write = true, .input_ended = input_has_ended || is_reset, .output_ended = is_reset}, woken);
    }
  };

  std::uint64_t id = 0;
  std::array<End, 2> ends;
};

using SharedConnection = std::shared_ptr<SimulatedConnection>;

struct SimulatedPort {
  Address address;
  PollDesc* desc = nullptr;
  std::size_t backlog = 0;
  bool is_shared = false;
  std::deque<SharedConnection> waiting;
};

/// The backend of a simulation: its clock, its packets in flight, its faults and its trace. To poll it is
/// to let time pass.
class SimulatedNetwork final : public Network, public Poller {
 public:
  /// What a packet does to the end that it reaches.
  using Arrival = std::function<void(SimulatedConnection::End&, WakeList&)>;

  explicit SimulatedNetwork(const SimulationOptions& options)
      : faults(options.faults),
        buffer_size(std::max<std::size_t>(options.buffer_size, 1)),
        random(~options.seed),  // The scheduler draws from the seed itself.
        determinism_{.now = Time(std::chrono::seconds(1)), .seed = options.seed},
        keeps_trace_(options.keeps_trace) {}

  [[nodiscard]] const Determinism& determinism() const { return determinism_; }
  Poller& poller(std::size_t /*processor*/) override { return *this; }
  void poll(Duration timeout, WakeList& woken) override;
  void wake() override {}
  [[nodiscard]] bool can_share_ports() const override { return true; }

  // In `sockets.cpp`.
  Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& options) override;
  Result<Owned<StreamHandle>> dial(const Address& address, const DialOptions& options) override;
  Result<std::vector<Address>> resolve(const std::string& name, Family family) override;

  /// Sends a packet to one end of the connection.
  void send(const SharedConnection& connection, std::size_t to, Arrival arrival);
  void send_reset(const SharedConnection& connection, std::size_t to);
  void reset_connections(const Address& server);
  void partition(const Address& server) { held_.try_emplace(server.to_string()); }
  void heal(const Address& server);

  bool happens(double chance);
  /// `size`, or less if the transfer is to be a short one.
  std::size_t maybe_shorten(std::size_t size);
  void record(std::string_view text);
  void record(const SimulatedConnection& connection, std::size_t side, std::string_view what, std::uint64_t count = 0);

  NetworkFaults faults;
  const std::size_t buffer_size;
  Random random;
  std::multimap<std::string, Address> names;
  std::multimap<std::uint16_t, SimulatedPort*> ports;
  std::map<std::uint64_t, std::weak_ptr<SimulatedConnection>> dialled;  // Until both ends have closed.
  std::string trace;
  std::uint64_t trace_hash = 0xcbf29ce484222325;  // FNV-1a.

 private:
  struct Packet {
    SharedConnection connection;
    std::size_t to;
    Arrival arrival;
  };

  /// The oldest listener that `address` overlaps.
  SimulatedPort* find_port(const Address& address, bool ignores_shared = false);
  std::uint16_t next_free_port();

  Determinism determinism_;
  const bool keeps_trace_;
  std::multimap<Time, Packet> in_flight_;            // Packets that are due together keep their order.
  std::map<std::string, std::vector<Packet>> held_;  // By the server that is partitioned.
  std::uint64_t connection_count_ = 0;
  std::uint16_t last_port_ = 0;
};

}  // namespace polder::detail
