#pragma once

#include <map>
#include <polder/event.hpp>
#include <polder/group.hpp>
#include <polder/sync.hpp>

#include "http/client/connect.hpp"
#include "http/client/connection_cache.hpp"
#include "support/quota.hpp"

namespace polder::http::detail {

/// A client's options and its connections.
///
/// It keeps the HTTP/1 connections that are idle, and the HTTP/2 connections that may have room. One of those that is
/// full or silent leaves the pool, lives on by its transfers, and comes back as each of them ends. So a request looks
/// at few connections, however many there are.
class Pool final : private LinkOwner {
 public:
  explicit Pool(ClientOptions chosen) : options(std::move(chosen)), proxies_(options) {}

  /// On a connection that it has, or else on a new one. The pool must outlive the transfer.
  [[nodiscard]] Result<std::unique_ptr<Transfer>> start_transfer(const Need& need);

  const ClientOptions options;
  /// For the copies of all streamed bodies.
  support::Quota replay_memory{std::size_t{64} * 1024 * 1024};

 private:
  using Held = std::unique_lock<Mutex>;
  using Shared = std::shared_ptr<SharedLink>;

  /// A connection that is being made, and that may turn out to be one for all who wait.
  struct Dial {
    std::size_t callers = 1;
    polder::Event over;
    std::weak_ptr<SharedLink> link;
    bool speaks_http1 = false;
    std::optional<Error> failure;
  };

  /// What a request has learnt on its way.
  struct Search {
    const Need& need;
    const std::string destination;
    Shared candidate{};
    std::size_t capacity = SIZE_MAX;  // Of the server's connections.
  };

  Result<std::unique_ptr<Transfer>> take_shared(Held& guard, Search& search);
  Result<std::unique_ptr<Transfer>> join_or_lead_dial(Held& guard, Search& search);
  Result<std::unique_ptr<Transfer>> lead_dial(Held& guard, const Search& search);
  Result<std::unique_ptr<Transfer>> connect_alone(const Need& need, Dial* dial = nullptr);
  std::unique_ptr<Transfer> try_transfer(SharedLink& link);
  void keep_shared(Shared link);

  Result<std::unique_ptr<Transfer>> take_idle(const std::string& destination);
  void give_back(std::unique_ptr<Link> link) override;
  void note_silence(const Link& link) override;

  void start_reaper();
  void reap();
  template <class Pop>
  void close_all(Held& guard, Pop pop);
  [[nodiscard]] bool has_expired(Time added) const;

  const Proxies proxies_;
  Mutex lock_;  // Guards all below. Closing a connection can wait, so that is done while it is released.
  ConnectionCache<std::unique_ptr<Link>> idle_;
  ConnectionCache<Shared> shared_;
  std::map<std::string, std::shared_ptr<Dial>> dials_;  // The newest to each destination.
  bool has_reaper_ = false;
  Group reaper_;  // Last, since it borrows the rest.
};

}  // namespace polder::http::detail
