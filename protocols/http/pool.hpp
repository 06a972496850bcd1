#pragma once

#include <list>
#include <polder/http/client.hpp>
#include <polder/sync.hpp>

#include "http/message_reader.hpp"

namespace polder::http::detail {

/// The client's end of one connection.
struct Link {
  Link(std::unique_ptr<Stream> connected, std::string to, const ClientOptions& options);

  /// Whether the server has neither closed it nor spoken out of turn. It can take a millisecond to see.
  /// A failure is the caller's own, such as `cancelled`, and says nothing of the link.
  [[nodiscard]] Result<bool> is_quiet();

  const std::unique_ptr<Stream> stream;
  const std::string origin;
  MessageReader reader;
  /// Each read waits until the deadline, or without one, for the body's timeout.
  std::optional<Deadline> head_deadline;
  Time idle_since;
  /// The last response had no body only by rule, as for `HEAD`.
  bool may_get_stray_body = false;
};

/// A client's options and its unused connections.
class Pool {
 public:
  explicit Pool(ClientOptions chosen) : options(std::move(chosen)) {}

  [[nodiscard]] Result<std::unique_ptr<Link>> connect(const Url& url) const;
  /// The connection to that origin that was used last, or null.
  [[nodiscard]] std::unique_ptr<Link> take(const std::string& origin);
  void give_back(std::unique_ptr<Link> link);

  const ClientOptions options;

 private:
  using Links = std::list<std::unique_ptr<Link>>;

  void move_surplus_to(Links& surplus);

  Mutex lock_;  // Guards the list, which has the oldest first.
  Links idle_;
};

}  // namespace polder::http::detail
