#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/serve.hpp>
#include <polder/sync.hpp>
#include <vector>

#include "runtime/base/fatal.hpp"
#include "runtime/io/turn.hpp"

namespace polder {

namespace {

using namespace std::chrono_literals;

// When accepting fails for want of descriptors or memory, the pause doubles between these.
constexpr Clock::duration first_pause = 5ms;
constexpr Clock::duration longest_pause = 500ms;

// If these were printed, any client could fill the log, or block the server on a full pipe.
bool any_client_can_cause(const Error& error) {
  constexpr std::array routine{
      Errc::cancelled,          Errc::timed_out,   Errc::closed,        Errc::unexpected_end, Errc::connection_reset,
      Errc::connection_aborted, Errc::broken_pipe, Errc::not_connected, Errc::too_large,      Errc::protocol_error};
  return std::ranges::find(routine, error.code()) != routine.end();
}

template <class Source, class Connection, class Outcome>
class Server {
 public:
  Server(Source& listener, const std::function<Outcome(Connection)>& handler, const ServeOptions& options)
      : listener_(listener), handler_(handler), options_(options) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // All are cancelled before any is waited for.
  ~Server() {
    for (Shard& shard : shards_) shard.connections.cancel();
  }

  Result<> run() {
    if (options_.max_connections == 0) return fail(Errc::invalid_argument, "serve: max_connections is zero");
    Result<> ended = admit_all();
    waiting_.reset();
    const Error& cause = ended.error();
    if (cause == Errc::cancelled || cause == Errc::timed_out || cause == Errc::not_in_fiber ||
        cause == Errc::invalid_argument) {
      return ended;
    }
    if (options_.on_shutdown) {
      if (const Result<> caught = catching(options_.on_shutdown); !caught) report(caught.error().during("on_shutdown"));
    }
    const Deadline grace_ends = options_.grace;
    for (Shard& shard : shards_) {
      if (!shard.connections.wait(grace_ends)) break;
    }
    return cause == Errc::closed ? Result<>() : ended;
  }

 private:
  /// Connections are dealt out among these, one for each processor, so that no lock is common to them all.
  struct alignas(64) Shard {
    Group connections;
  };

  /// A connection's fiber.
  struct Session {
    void operator()() { server->handle(*group, connection); }

    Server* server;
    Group* group;
    Connection connection;
  };

  /// Each later fiber of a resumable connection.
  struct Resumption {
    void operator()() { server->resume(*this); }

    Server* server;
    Group* group;
    std::unique_ptr<ResumableConnection> connection;
  };

  // Goes on until a failure that waiting cannot cure. A listener deals with one client's trouble itself.
  Result<> admit_all() {
    for (Clock::duration pause = first_pause;;) {
      Result<> admitted = allocating([this] { return admit_one(); });
      if (admitted) {
        pause = first_pause;
        continue;
      }
      if (admitted.error() != Errc::limit_reached && admitted.error() != Errc::out_of_memory) return admitted;
      if (pause == first_pause) report(admitted.error());  // Once for each run of failures.
      POLDER_TRY(rest(pause));
      pause = std::min(pause * 2, longest_pause);
    }
  }

  Result<> rest(Deadline until) {
    if (with_timeout(until, [this] { return listener_.wait_until_closed(); })) return fail(Errc::closed);
    return sleep(until);
  }

  // It keeps what it has got so far for the next call, so a client for which there is no stack yet only waits.
  Result<> admit_one() {
    if (shards_.empty()) POLDER_TRY(make_shards());
    if (open_.load() >= options_.max_connections) POLDER_TRY(wait_for_a_place());
    if (!waiting_) {
      POLDER_TRY_ASSIGN(Connection accepted, accept());
      waiting_.emplace(Session{this, &shards_[admitted_++ % shards_.size()].connections, std::move(accepted)});
    }
    // Unlike `spawn`, this moves from the session only once it has a stack.
    open_.fetch_add(1);
    Result<> spawned = detail::Access::add(*waiting_->group, nullptr, detail::body_type<Session>, &*waiting_,
                                           options_.fiber, std::source_location::current());
    if (spawned) {
      waiting_.reset();
    } else {
      open_.fetch_sub(1);
    }
    return spawned;
  }

  Result<> make_shards() {
    const detail::Fiber* self = detail::current_fiber();
    if (!self) return fail(Errc::not_in_fiber);
    shards_ = std::vector<Shard>(self->scheduler().processors().size());
    return {};
  }

  Result<> wait_for_a_place() {
    const auto watch = [this] { return listener_.wait_until_closed(); };
    Result<> taken = with_watcher(watch, [&]() -> Result<> {
      while (open_.load() >= options_.max_connections) POLDER_TRY(vacancies_.acquire());
      return {};
    });
    return !taken && taken.error() == Errc::cancelled && !is_cancelled() ? fail(Errc::closed) : taken;
  }

  Result<Connection> accept() {
    if constexpr (std::is_same_v<Source, Listener>) {
      return listener_.accept_stream();
    } else {
      return listener_.accept();
    }
  }

  void handle(Group& group, Connection& connection) {
    auto outcome = catching([&] { return handler_(std::move(connection)); });
    if constexpr (std::is_same_v<Outcome, Result<>>) {
      finish(outcome);
    } else if (outcome && *outcome) {
      Resumption first{this, &group, *std::move(outcome)};
      resume(first);
    } else {
      finish(outcome ? Result<>() : fail(outcome.error()));
    }
  }

  void resume(Resumption& next) {
    for (;;) {
      const Result<std::optional<Trigger>> idle = catching([&] { return next.connection->run(); });
      if (!idle || !*idle) {
        next.connection.reset();
        return finish(idle ? Result<>() : fail(idle.error()));
      }
      // With no memory for a pending fiber, it goes on in this one.
      if (detail::Access::add_pending(*next.group, **idle, detail::body_type<Resumption>, &next, options_.fiber,
                                      std::source_location::current())) {
        return;
      }
      static_cast<void>(sleep(first_pause));
    }
  }

  void finish(const Result<>& outcome) {
    if (open_.fetch_sub(1) == options_.max_connections) vacancies_.release();
    if (!outcome) report(outcome.error());
  }

  void report(const Error& error) const {
    if (options_.on_error) {
      if (const Result<> caught = catching([&] { options_.on_error(error); }); !caught) {
        detail::print_diagnostic(caught.error().during("on_error"));
      }
    } else if (!any_client_can_cause(error)) {
      detail::print_diagnostic(error);
    }
  }

  Source& listener_;
  const std::function<Outcome(Connection)>& handler_;
  const ServeOptions& options_;
  std::atomic<std::size_t> open_{0};
  Semaphore vacancies_;  // Told whenever it stops being full.
  std::size_t admitted_ = 0;
  std::optional<Session> waiting_;
  std::vector<Shard> shards_;
};

}  // namespace

Result<> serve(TcpListener& listener, const std::function<Result<>(TcpStream)>& handler, const ServeOptions& options) {
  return Server(listener, handler, options).run();
}

Result<> serve(UnixListener& listener, const std::function<Result<>(HostStream)>& handler,
               const ServeOptions& options) {
  return Server(listener, handler, options).run();
}

Result<> serve_streams(Listener& listener, const std::function<Result<>(std::unique_ptr<Stream>)>& handler,
                       const ServeOptions& options) {
  return Server(listener, handler, options).run();
}

Result<> serve_resumable(Listener& listener,
                         const std::function<std::unique_ptr<ResumableConnection>(std::unique_ptr<Stream>)>& open,
                         const ServeOptions& options) {
  using Opened = Result<std::unique_ptr<ResumableConnection>>;
  const std::function<Opened(std::unique_ptr<Stream>)> opener = [&open](std::unique_ptr<Stream> stream) {
    return allocating([&]() -> Opened { return open(std::move(stream)); });
  };
  return Server(listener, opener, options).run();
}

Result<> serve(std::string_view host_and_port, const std::function<Result<>(TcpStream)>& handler,
               const ServeOptions& options) {
  POLDER_TRY_ASSIGN(TcpListener listener, listen(host_and_port));
  return serve(listener, handler, options);
}

}  // namespace polder
