#pragma once

#include <atomic>
#include <list>
#include <polder/event.hpp>
#include <polder/http/server.hpp>
#include <vector>

#include "http/server/body_memory.hpp"
#include "support/quota.hpp"

namespace polder::http::detail {

/// Who is at the other end of a connection.
struct Caller {
  std::optional<Address> address;
  const Security* security = nullptr;
  bool is_secure = false;
};

/// What bounds all the HTTP/2 streams of one server.
struct StreamQuotas {
  support::Quota streams;
  support::Quota unread_input;
  support::Quota waiting_output;
};

/// What the connections of one server share.
class Service {
  struct Shard;

 public:
  /// Connections are spread over the `shards`, so that no lock is common to them all.
  Service(const Handler& handler_to_run, const ServerOptions& chosen, std::size_t shards = 1)
      : handler(handler_to_run), options(chosen), shards_(shards) {}

  /// Lets a shutdown end one connection's waits between requests, with no fiber to watch for it.
  class IdleGuard {
   public:
    IdleGuard(Service& service, Stream& stream);
    IdleGuard(const IdleGuard&) = delete;
    IdleGuard& operator=(const IdleGuard&) = delete;
    ~IdleGuard();

    /// Sets the stream's read deadline, which is sooner if a shutdown begins before `end`.
    void begin(Duration timeout);
    void end();

   private:
    friend class Service;

    Service& service_;
    Shard& shard_;
    Stream& stream_;
    std::list<IdleGuard*>::iterator place_;
    std::atomic<bool> is_idle_ = false;
  };

  /// Ends idle connections, and makes the responses under way the last on every other.
  void begin_shutdown();
  [[nodiscard]] bool is_shutting_down() const { return is_shutting_down_; }
  [[nodiscard]] Result<> wait_for_shutdown();

  void report(const Error& error) const;

  const Handler& handler;
  const ServerOptions& options;
  BodyMemory body_memory{options.max_body_memory};
  StreamQuotas http2{support::Quota(options.max_total_streams), support::Quota(options.max_stream_memory),
                     support::Quota(options.max_stream_memory)};

 private:
  struct alignas(64) Shard {
    polder::Event shutdown;
    Mutex lock;  // Guards the list.
    std::list<IdleGuard*> idle_guards;
  };

  /// Any one, by where a connection's own object lies.
  Shard& shard_for(const void* object);

  std::atomic<bool> is_shutting_down_ = false;
  std::vector<Shard> shards_;
};

}  // namespace polder::http::detail
