#pragma once

#include <atomic>
#include <polder/task.hpp>

#include "http/pool.hpp"

namespace polder::http::detail {

/// Whether the error says only that the peer has hung up.
[[nodiscard]] bool shows_hang_up(const Error& error);

/// One request and its response, on one connection.
///
/// A large or streamed body goes out from a second fiber, since a server may answer before it has read
/// it all, and then read no more until the answer is taken.
class Exchange {
 public:
  Exchange(std::shared_ptr<Pool> pool, std::unique_ptr<Link> link, std::shared_ptr<const ClientRequest> request,
           Url url)
      : pool_(std::move(pool)), link_(std::move(link)), request_(std::move(request)), url_(std::move(url)) {}

  /// Sends the request, and waits for the head of the final response.
  [[nodiscard]] Result<> start();
  /// After `start` has failed: stops sending, so that the next two are final.
  void abandon();
  [[nodiscard]] bool has_sent_anything() const { return has_sent_; }
  [[nodiscard]] bool has_heard_anything() const { return has_heard_; }

  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const Url& url() const { return url_; }
  [[nodiscard]] const ClientOptions& options() const { return pool_->options; }

  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);
  [[nodiscard]] std::optional<std::uint64_t> body_left() const { return link_ ? link_->reader.body_left() : 0; }
  /// Drops a small body that has a known size, so that the connection can be used again.
  void discard_body();
  [[nodiscard]] Result<std::unique_ptr<Stream>> take_connection();

 private:
  Result<> send_request();
  Result<> receive_head();
  Error explain(Error error);
  void release_if_done();
  void release();

  std::shared_ptr<Pool> pool_;
  std::unique_ptr<Link> link_;  // Null once the response has ended.
  std::shared_ptr<const ClientRequest> request_;
  Url url_;
  Head head_;
  Result<> upload_;  // Why a request that the server accepted did not go out whole.
  bool has_heard_ = false;
  std::atomic<bool> has_sent_ = false;
  std::atomic<bool> sender_gave_up_ = false;
  std::optional<Task<>> sender_;  // Last, since it borrows the rest.
};

}  // namespace polder::http::detail
