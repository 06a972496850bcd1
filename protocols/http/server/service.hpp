#pragma once

#include <atomic>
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
 public:
  /// Connections are spread over the `shards`, so that no lock is common to them all.
  Service(const Handler& handler_to_run, const ServerOptions& chosen, std::size_t shards = 1)
      : handler(handler_to_run), options(chosen), shards_(shards) {}

  /// Ends idle connections, and makes the responses under way the last on every other.
  void begin_shutdown();
  [[nodiscard]] bool is_shutting_down() const { return is_shutting_down_; }
  [[nodiscard]] Result<> wait_for_shutdown() { return any_shard().shutdown.wait(); }
  [[nodiscard]] Trigger when_shutting_down() { return any_shard().shutdown.when_set(); }

  void report(const Error& error) const;

  const Handler& handler;
  const ServerOptions& options;
  BodyMemory body_memory{options.max_body_memory};
  StreamQuotas http2{support::Quota(options.max_total_streams), support::Quota(options.max_stream_memory),
                     support::Quota(options.max_stream_memory)};

 private:
  struct alignas(64) Shard {
    polder::Event shutdown;
  };

  Shard& any_shard();

  std::atomic<bool> is_shutting_down_ = false;
  std::vector<Shard> shards_;
};

}  // namespace polder::http::detail
