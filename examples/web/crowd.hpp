#pragma once

#include <array>
#include <memory>
#include <optional>
#include <polder/polder.hpp>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "report.hpp"

namespace example {

/// Connections to an echo server. Each has a fiber, which is parked in `read` until a ping comes back.
class Crowd {
 public:
  static constexpr std::size_t largest = 1000;

  explicit Crowd(std::string server) : server_(std::move(server)) {}

  [[nodiscard]] std::size_t connections() const { return connections_; }

  polder::Result<> resize(std::size_t size) {
    while (members_.size() > size) {
      // Destroying a member waits for its fiber, and others must not find it in the list meanwhile.
      const std::unique_ptr<Member> leaver = std::move(members_.back());
      members_.pop_back();
    }
    while (members_.size() < size) {
      auto member = std::make_unique<Member>();
      const auto attend = [this, &stream = member->stream] { return stay_connected(stream); };
      POLDER_TRY_ASSIGN(member->fiber, polder::spawn(attend, {.name = "connection"}));
      members_.push_back(std::move(member));
    }
    return {};
  }

  /// Pings each member with this probability.
  void ping(double chance) {
    std::bernoulli_distribution is_chosen(chance);
    for (std::size_t index = 0; index < members_.size(); ++index) {
      if (!is_chosen(random_)) continue;
      // A write may let others resize the list. If it fails, the member's own fiber reports why.
      [[maybe_unused]] const polder::Result<> sent = members_[index]->stream.write_all("ping\n");
    }
  }

 private:
  struct Member {
    polder::TcpStream stream;
    std::optional<polder::Task<>> fiber;
  };

  polder::Result<> stay_connected(polder::TcpStream& stream) {
    for (;;) {
      const polder::Result<> ended = read_echoes(stream);
      stream.close();
      if (!ended && !polder::is_cancelled()) report("problem", ended.error().message());
      POLDER_TRY(polder::sleep(std::chrono::seconds(2)));
    }
  }

  polder::Result<> read_echoes(polder::TcpStream& stream) {
    POLDER_TRY_ASSIGN(stream, polder::dial(server_));
    ++connections_;
    std::array<std::byte, 64> buffer{};
    polder::Result<std::size_t> count = 1;
    while (count && *count != 0) count = stream.read(buffer);
    --connections_;
    return polder::fail(count ? polder::Error(polder::Errc::unexpected_end, "the echo server hung up") : count.error());
  }

  std::string server_;
  std::size_t connections_ = 0;
  std::minstd_rand random_{std::random_device()()};
  std::vector<std::unique_ptr<Member>> members_;
};

}  // namespace example
