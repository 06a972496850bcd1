#pragma once

#include <atomic>
#include <polder/event.hpp>
#include <polder/task.hpp>

#include "http/client/pool.hpp"
#include "http/client/upload.hpp"
#include "http/message/gzip.hpp"

namespace polder::http::detail {

/// One attempt at a request, and its response.
///
/// A large or streamed body goes out from a second fiber, since a server may answer before it has read
/// it all, and then read no more until the answer is taken.
class Fetch {
 public:
  /// `previous` is the attempt that has given up before it, if any.
  Fetch(std::shared_ptr<Pool> pool, std::unique_ptr<Transfer> transfer, std::shared_ptr<const ClientRequest> request,
        Url url, std::unique_ptr<Fetch> previous);

  /// Sends the request, and waits for the head of the final response.
  [[nodiscard]] Result<> start();
  /// After `start`: stops sending, and says whether that outcome allows another attempt.
  [[nodiscard]] Retry give_up(const Result<>& started);
  /// Whether the server may have answered before it saw the request.
  [[nodiscard]] bool was_idle() const { return was_idle_; }

  /// From now on the body is decoded, if it is in gzip.
  [[nodiscard]] Result<> decode_gzip();

  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const Headers& trailers() const { return trailers_; }
  [[nodiscard]] const Url& url() const { return url_; }
  [[nodiscard]] const ClientOptions& options() const { return pool_->options; }

  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);
  [[nodiscard]] Result<> wait_until_sent() { return sending_is_over_.wait(); }
  [[nodiscard]] bool has_input();
  [[nodiscard]] std::optional<std::uint64_t> body_left() const;
  /// Drops a small body that has a known size, so that the connection can be used again.
  void discard_body();
  [[nodiscard]] Result<std::unique_ptr<Stream>> take_connection();

 private:
  Result<> send_request();
  Result<> send_from_source();
  Result<> wait_for_continue();
  Result<> receive_head();
  Result<Head> receive_final_head();
  Result<std::size_t> read_raw(std::span<std::byte> into);
  [[nodiscard]] bool is_sending() const { return sender_ && !sender_->is_done(); }
  Error explain(Error error);
  void release_if_done();
  void release();

  std::shared_ptr<Pool> pool_;
  std::unique_ptr<Transfer> transfer_;  // Null once the response has ended.
  std::shared_ptr<const ClientRequest> request_;
  Url url_;
  Head head_;
  Headers trailers_;
  std::uint64_t received_ = 0;
  std::optional<GzipDecoder> decoder_;
  bool was_idle_ = false;
  unsigned interim_responses_ = 0;
  Result<> sent_;  // Why a request that the server accepted did not go out whole.

  std::shared_ptr<Upload> upload_;  // Only for a `body_source`.
  unsigned attempt_ = 0;
  std::unique_ptr<Fetch> previous_;  // Its sender may still be in the source.

  bool expects_continue_ = false;
  polder::Event has_answer_;  // To the expectation.
  std::atomic<bool> body_is_unwanted_ = false;
  std::atomic<bool> sender_gave_up_ = false;
  polder::Event sending_is_over_;
  std::optional<Task<>> sender_;  // Last, since it borrows the rest.
};

}  // namespace polder::http::detail
