#pragma once

#include <atomic>
#include <list>
#include <polder/sync.hpp>

#include "http/responder.hpp"

namespace polder::http::detail {

/// What the connections of one server share.
class Service {
 public:
  Service(const Handler& handler_to_run, const ServerOptions& chosen) : handler(handler_to_run), options(chosen) {}

  /// Ends idle connections, and makes the response under way the last on every other.
  void begin_shutdown();
  void report(const Error& error) const;

  const Handler& handler;
  const ServerOptions& options;

 private:
  friend class Connection;

  std::atomic<bool> is_shutting_down_ = false;
  Mutex lock_;  // Guards the list.
  std::list<Connection*> connections_;
};

/// The server's end of one connection: reads a request, runs the handler, and goes round again.
class Connection {
 public:
  /// `socket` is the one under `stream`, if there is one.
  Connection(Service& service, Stream& stream, const TcpStream* socket);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void serve();
  /// Answers with this status, whatever the request is, and ends the connection.
  void refuse(unsigned status, std::string_view cause);

 private:
  friend class http::Request;
  friend class Service;

  enum class Awaited : std::uint8_t { head, body };

  bool wait_for_request(Duration patience);
  Result<> prepare_to_wait();
  Result<> read_head();
  Result<> read_target();
  bool answer();
  bool answer_failure(const Error& error);
  Result<> run_handler();
  [[nodiscard]] bool can_go_on();
  std::unexpected<Error> blame_client(unsigned status, const Error& error);
  void end();

  Service& service_;
  Stream& stream_;
  const TcpStream* socket_;
  std::list<Connection*>::iterator place_;
  std::atomic<bool> is_idle_ = false;

  MessageReader reader_;
  Responder responder_;
  Request request_{*this};
  Awaited awaited_ = Awaited::head;
  std::optional<Deadline> fixed_deadline_;  // Without it, each wait gets the body's timeout anew.
  bool owes_invitation_ = false;            // The client waits for `100 Continue`.
  unsigned refusal_ = 0;                    // The status that the request's own fault deserves.
  std::string refusal_cause_;
  std::string decoded_path_;  // Only for a path that has escapes.
};

}  // namespace polder::http::detail
