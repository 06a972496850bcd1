#pragma once

#include <polder/http/client.hpp>

#include "http/http1/message_reader.hpp"
#include "http/message/output.hpp"
#include "http/message/transfer.hpp"

namespace polder::http::detail {

/// The client's end of one HTTP/1 connection.
struct Link {
  Link(std::unique_ptr<Stream> connected, const ClientOptions& options)
      : stream(std::move(connected)),
        reader(*stream, Strictness::response, options.max_head_size),
        output(*stream, options.write_timeout) {}

  /// Whether the server has neither closed it nor spoken out of turn. A failure is the caller's own, such as
  /// `cancelled`, and says nothing of the link.
  [[nodiscard]] Result<bool> is_quiet();

  const std::unique_ptr<Stream> stream;
  MessageReader reader;
  Output output;

  /// Where it leads, as the pool tells its links apart.
  std::string destination;
  /// To a proxy, it is what makes a target a whole URL, and what lets a request in.
  std::string target_prefix;
  std::string proxy_authorization;
  std::optional<Time> idle_since;
  Time taken_at;
};

/// What a transfer tells the pool, as it is destroyed.
class LinkOwner {
 public:
  /// The link is fit for another request.
  virtual void give_back(std::unique_ptr<Link> link) = 0;
  /// The link had been idle, and its server has said nothing since.
  virtual void note_silence(const Link& link) = 0;

 protected:
  ~LinkOwner() = default;
};

[[nodiscard]] std::unique_ptr<Transfer> transfer_over(std::unique_ptr<Link> link, LinkOwner* owner = nullptr);

}  // namespace polder::http::detail
