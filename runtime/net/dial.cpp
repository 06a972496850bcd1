// Dialling, with RFC 8305's race between a name's addresses.
#include <array>
#include <deque>
#include <polder/capabilities.hpp>
#include <polder/catching.hpp>
#include <polder/channel.hpp>
#include <polder/select.hpp>
#include <polder/tcp.hpp>

#include "runtime/io/turn.hpp"
#include "runtime/net/names.hpp"

namespace polder {

using namespace detail;

namespace {

// The values that RFC 8305 recommends.
constexpr std::chrono::milliseconds resolution_delay(50);
constexpr std::chrono::milliseconds attempt_delay(250);

// A machine without IPv6 fails those attempts at once, which says nothing about the server.
bool is_local(const Error& error) {
  return error == Errc::network_unreachable || error == Errc::address_not_available || error == Errc::not_supported;
}

Result<Owned<StreamHandle>> dial_address(Network& network, const Address& address, const DialOptions& options) {
  if (options.before_connect && !supports(Capability::foreign_descriptors))
    return unsupported(Capability::foreign_descriptors);
  const auto dial_to = [&](const Address& target) -> Result<Owned<StreamHandle>> {
    if (options.local_address && options.local_address->family() != target.family())
      return fail(Errc::address_not_available, "the local address is of another family");
    return catching([&] { return allocating([&] { return network.dial(target, options); }); });
  };
  const Address target = reachable(address);
  auto handle = dial_to(target);
  // A listener on `[::]` also takes IPv4 clients, and a container often has no `::1`.
  if (!handle && is_local(handle.error()) && target != address && address.family() == Family::ipv6) {
    return dial_to(reachable(Address().with_port(address.port())));
  }
  return handle;
}

// Looks up both families at once, and tries their addresses in turn, IPv6 first. An attempt starts when
// the one before has failed or has had `attempt_delay`, and the first connection wins.
class Race {
 public:
  Race(Network& network, const Endpoint& endpoint, const DialOptions& options)
      : network_(network), endpoint_(endpoint), options_(options) {}

  Result<Owned<StreamHandle>> run() {
    for (const Family family : {Family::ipv6, Family::ipv4}) {
      POLDER_TRY(start("lookup", answers_, [this, family] {
        return Answer{family, allocating([&] { return look_up(endpoint_, family); })};
      }));
    }
    while (!winner_) {
      const bool has_candidates = !candidates_[0].empty() || !candidates_[1].empty();
      if (!has_candidates && lookups_ == 0 && attempts_ == 0) return fail(dial_error_.value_or(lookup_error_));
      const Result<> step =
          select(answers_.on_receive([this](Result<Answer> answer) { take_answer(*answer); }),
                 outcomes_.on_receive([this](Result<Outcome> outcome) { take_outcome(std::move(outcome->handle)); }),
                 on_deadline(has_candidates ? next_attempt_ : Deadline::never(), [this] { return start_attempt(); }));
      if (!step) return fail(step.error() == Errc::cancelled ? Error(Errc::cancelled) : step.error());
    }
    return std::move(winner_);
  }

 private:
  struct Answer {
    Family family;
    Result<std::vector<Address>> addresses;
  };
  struct Outcome {
    Result<Owned<StreamHandle>> handle;
  };

  std::deque<Address>& candidates(Family family) { return candidates_[static_cast<std::size_t>(family)]; }

  void take_answer(const Answer& answer) {
    --lookups_;
    if (answer.addresses) {
      candidates(answer.family).assign(answer.addresses->begin(), answer.addresses->end());
    } else {
      lookup_error_ = more_telling(lookup_error_, answer.addresses.error());
    }
    if (has_started_) return;
    const bool awaits_ipv6 = answer.family == Family::ipv4 && lookups_ != 0;
    next_attempt_ = awaits_ipv6 ? Deadline(resolution_delay) : Deadline(Time());
  }

  void take_outcome(Result<Owned<StreamHandle>> outcome) {
    --attempts_;
    if (outcome) {
      winner_ = *std::move(outcome);
      return;
    }
    if (!dial_error_ || is_local(*dial_error_)) dial_error_ = std::move(outcome).error();
    next_attempt_ = Time();
  }

  Result<> start_attempt() {
    const auto other = [](Family family) { return family == Family::ipv6 ? Family::ipv4 : Family::ipv6; };
    const Family family = candidates(preferred_).empty() ? other(preferred_) : preferred_;
    const Address address = candidates(family).front();
    candidates(family).pop_front();
    preferred_ = other(family);
    has_started_ = true;
    next_attempt_ = attempt_delay;
    ++attempts_;
    return start("dial", outcomes_, [this, address] {
      return Outcome{allocating([&] { return dial_address(network_, address, options_); })};
    });
  }

  // The channels hold nothing, so a send needs no memory, and cannot fail and leave `run` waiting.
  template <class Message, class Work>
  Result<> start(std::string_view name, Channel<Message>& to, Work work) {
    return fibers_.spawn([&to, work] { return to.send(work()); }, {.name = name});
  }

  Network& network_;
  const Endpoint& endpoint_;
  const DialOptions& options_;
  std::array<std::deque<Address>, 2> candidates_;
  Family preferred_ = Family::ipv6;
  Deadline next_attempt_ = Deadline::never();
  bool has_started_ = false;
  int lookups_ = 2;
  int attempts_ = 0;
  Error lookup_error_{Errc::name_not_found};
  std::optional<Error> dial_error_;
  Owned<StreamHandle> winner_;

  Channel<Answer> answers_;
  Channel<Outcome> outcomes_;
  Group fibers_;  // The runners-up close their connections when it cancels them.
};

}  // namespace

Result<TcpStream> dial(std::string_view host_and_port, const DialOptions& options) {
  POLDER_TRY_ASSIGN(auto handle,
                    with_network("dial", host_and_port, [&](Network& network) -> Result<Owned<StreamHandle>> {
                      POLDER_TRY_ASSIGN(Endpoint endpoint, parse_endpoint(host_and_port));
                      if (endpoint.address) return dial_address(network, *endpoint.address, options);
                      if (endpoint.is_wildcard()) endpoint.name = "localhost";
                      return Race(network, endpoint, options).run();
                    }));
  return Access::make<TcpStream>(std::move(handle));
}

Result<TcpStream> dial(const Address& address, const DialOptions& options) {
  POLDER_TRY_ASSIGN(auto handle, allocating([&] {
                      return with_network("dial", address.to_string(),
                                          [&](Network& network) { return dial_address(network, address, options); });
                    }));
  return Access::make<TcpStream>(std::move(handle));
}

}  // namespace polder
