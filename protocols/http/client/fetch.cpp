#include "http/client/fetch.hpp"

#include <polder/fiber.hpp>

#include "http/message/authority.hpp"
#include "http/message/fields.hpp"
#include "support/guarded.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

namespace {

constexpr std::uint64_t most_discarded = 4096;

// A response can overtake the return of the request's last write.
constexpr std::chrono::milliseconds sender_timeout(50);

// A long job may send `102 Processing` many times.
constexpr unsigned most_interim_responses = 1000;

// A server may ignore `Expect: 100-continue`. Go and curl wait as long.
constexpr std::chrono::seconds continue_timeout(1);

bool sends_body(const ClientRequest& request) {
  return request.body_source || !request.body.empty() || request.trailers;
}

std::optional<std::uint64_t> size_to_declare(const ClientRequest& request) {
  if (request.trailers) return std::nullopt;  // In HTTP/1, only chunks can be followed by them.
  if (request.body_source) return request.body_size;
  const bool expects_body = request.method == "POST" || request.method == "PUT" || request.method == "PATCH";
  return expects_body || !request.body.empty() ? std::optional(request.body.size()) : std::nullopt;
}

}  // namespace

Fetch::Fetch(std::shared_ptr<Pool> pool, std::unique_ptr<Transfer> transfer,
             std::shared_ptr<const ClientRequest> request, Url url, std::unique_ptr<Fetch> previous)
    : pool_(std::move(pool)),
      transfer_(std::move(transfer)),
      request_(std::move(request)),
      url_(std::move(url)),
      previous_(std::move(previous)) {
  if (!request_->body_source) return;
  upload_ = previous_ ? previous_->upload_
                      : std::make_shared<Upload>(request_, options().max_replay_size, pool_->replay_memory);
  attempt_ = upload_->attempt();
  if (!transfer_->may_retry(is_idempotent(request_->method))) upload_->stop_keeping();
}

Result<> Fetch::send_from_source() {
  std::uint64_t total = 0;
  const auto draw = [&](std::span<std::byte> into) -> Result<std::size_t> {
    if (total != request_->body_size) POLDER_TRY(transfer_->flush());  // The source may take its time.
    return upload_->read(attempt_, into);
  };
  const auto write = [&](Bytes piece) -> Result<> {
    POLDER_TRY(transfer_->write(piece));
    total += piece.size();
    return total == request_->body_size ? transfer_->flush() : Result<>();
  };
  POLDER_TRY(copy(FunctionReader{draw}, FunctionWriter{write}));
  return transfer_->end(upload_->trailers());
}

Result<> Fetch::wait_for_continue() {
  POLDER_TRY(transfer_->flush());
  Result<> answered = has_answer_.wait(continue_timeout);
  if (!answered && answered.error() != Errc::timed_out) return answered;
  return body_is_unwanted_ ? fail(Errc::broken_pipe) : Result<>();
}

Result<> Fetch::send_request() {
  const ClientRequest& request = *request_;
  Result<> sent = support::guarded([&]() -> Result<> {
    POLDER_TRY(transfer_->begin({request.method, request.target.empty() ? url_.target : request.target,
                                 without_zone(url_.authority()), request.headers, sends_body(request),
                                 size_to_declare(request)}));
    if (expects_continue_) POLDER_TRY(wait_for_continue());
    if (upload_) return send_from_source();
    POLDER_TRY(transfer_->write(as_bytes(request.body)));
    return transfer_->end(request.trailers ? request.trailers() : Headers());
  });
  sending_is_over_.set();
  if (sent) return {};
  // A server that has hung up may have answered first. Any other would wait for the rest, and the reader for it.
  const bool has_hung_up = shows_hang_up(sent.error()) || sent.error() == Errc::unexpected_end;
  if (!has_hung_up || (upload_ && upload_->source_has_failed())) {
    sender_gave_up_ = true;
    transfer_->cut();
  }
  return sent;
}

Result<> Fetch::start() {
  was_idle_ = transfer_->was_idle();
  expects_continue_ = sends_body(*request_) && transfer_->shows_interim_responses() &&
                      request_->headers.has_token("Expect", "100-continue");
  if (upload_ || expects_continue_ || request_->body.size() > Output::usual_batch_size) {
    POLDER_TRY_ASSIGN(sender_, spawn([this] { return send_request(); }, {.name = "http upload"}));
  } else if (Result<> sent = send_request(); !sent && sender_gave_up_) {
    return sent;
  }
  if (Result<> received = receive_head(); !received) return fail(explain(std::move(received).error()));
  if (head_.status == 101) {
    if (asks_to_upgrade(request_->headers, head_.headers.get("Upgrade").value_or("?"))) return {};
    return fail(Errc::protocol_error, "the server has switched to a protocol that was not asked for");
  }
  release_if_done();
  if (!sent_ && sent_.error() == Errc::cancelled) return sent_;
  return {};
}

Result<Head> Fetch::receive_final_head() {
  for (; interim_responses_ <= most_interim_responses; ++interim_responses_) {
    POLDER_TRY_ASSIGN(Head head, transfer_->receive_head(request_->method));
    if (!is_interim(head.status)) return head;
    if (request_->on_interim) POLDER_TRY(request_->on_interim(head.status, head.headers));
    if (head.status == 100) has_answer_.set();
  }
  return fail(Errc::protocol_error, "the server sends interim responses without end");
}

Result<> Fetch::receive_head() {
  for (const Duration timeout = request_->header_timeout.value_or(options().header_timeout);;) {
    const bool was_sending = is_sending();
    Result<Head> head = with_timeout(timeout, [this] { return receive_final_head(); });
    if (!head && head.error() == Errc::timed_out && was_sending && !sender_gave_up_) continue;
    POLDER_TRY_ASSIGN(head_, std::move(head));
    if (!has_body(head_.status, request_->method)) head_.body_size = 0;
    if (upload_) upload_->stop_keeping();
    if (expects_continue_) {
      body_is_unwanted_ = head_.status >= 300;
      has_answer_.set();
    }
    return {};
  }
}

// When the sender gave up and cut the transfer, its error is the cause.
Error Fetch::explain(Error error) {
  if (!sender_gave_up_ || !sender_) return error;
  const Result<> sent = sender_->join();
  sender_.reset();
  if (!sent) return sent.error();
  return error;
}

Retry Fetch::give_up(const Result<>& started) {
  const Upload::Rewind rewound = upload_ ? upload_->rewind() : Upload::Rewind{true, false};
  if (!rewound.is_in_source) sender_.reset();
  if (!rewound.is_whole || (!started && (started.error() == Errc::cancelled || !transfer_))) return Retry::never;
  const Retry retry = started ? Retry::if_idempotent : transfer_->retry_after(started.error());
  if (!sender_) {
    transfer_.reset();
  } else if (transfer_) {
    transfer_->cut();
  }
  return retry;
}

void Fetch::release_if_done() {
  // A source may be waiting for the caller, who must first get what has arrived.
  const bool awaits_source = head_.status < 300 && request_->body_source && is_sending();
  if (!awaits_source && transfer_->body_has_ended()) release();
}

void Fetch::release() {
  // An HTTP/1 server may also answer first and read on, so a request that it accepted is sent to its end. One
  // that has sent trailers, or speaks gRPC, has said its last word.
  trailers_ = transfer_->take_trailers();
  const bool is_final = head_.version == Version::http_2 &&
                        (!trailers_.empty() || is_grpc(head_.headers) || head_.headers.get("grpc-status"));
  const bool is_accepted = head_.status < 300 && !is_final;
  const Duration timeout = is_accepted ? Duration::forever() : is_final ? Duration() : sender_timeout;
  const Result<> sent = sender_ ? with_timeout(timeout, [this] { return sender_->join(); }) : Result<>();
  sender_.reset();
  if (!sent && is_accepted && sender_gave_up_) sent_ = fail(sent.error().during("send to", url_.origin()));
  previous_.reset();
  transfer_.reset();
}

Result<std::size_t> Fetch::read_raw(std::span<std::byte> into) {
  if (transfer_) {
    const Duration timeout =
        transfer_->has_input() ? Duration::forever() : request_->body_timeout.value_or(options().body_timeout);
    Result<std::size_t> count = with_timeout(timeout, [&] { return transfer_->read(into); });
    if (!count) return fail(explain(std::move(count).error()));
    received_ += *count;
    if (*count != 0 || !transfer_->body_has_ended()) {
      release_if_done();
      return count;
    }
    release();
  }
  return 0;
}

Result<std::size_t> Fetch::read(std::span<std::byte> into) {
  if (head_.status == 101) return 0;
  Result<std::size_t> count =
      decoder_ ? decoder_->read(into, [this](std::span<std::byte> raw) { return read_raw(raw); }) : read_raw(into);
  if (!count) return fail(count.error().during("read from", url_.origin()));
  if (*count == 0 && !sent_) return fail(sent_.error());
  return count;
}

bool Fetch::has_input() {
  if (!transfer_ || head_.status == 101) return true;
  if (decoder_ || !transfer_->has_input()) return false;
  return head_.version == Version::http_2 || !is_sending() || !transfer_->body_has_ended();
}

std::optional<std::uint64_t> Fetch::body_left() const {
  if (decoder_ || !head_.body_size) return std::nullopt;
  return *head_.body_size - std::min(*head_.body_size, received_);
}

Result<> Fetch::decode_gzip() {
  const auto codings = head_.headers.get_all("Content-Encoding");
  const auto is = [&](std::string_view name) { return support::equals_ignoring_case(codings.front(), name); };
  if (codings.size() != 1 || !(is("gzip") || is("x-gzip")) || !has_body(head_.status, request_->method)) return {};
  POLDER_TRY_ASSIGN(decoder_, GzipDecoder::make());
  head_.headers.remove("Content-Encoding");
  head_.headers.remove("Content-Length");
  return {};
}

void Fetch::discard_body() {
  if (body_left().value_or(UINT64_MAX) > most_discarded) return;
  std::vector<std::byte> dropped(most_discarded);
  while (body_left() != 0U && read_raw(dropped).value_or(0) != 0) {
  }
}

Result<std::unique_ptr<Stream>> Fetch::take_connection() {
  if (head_.status != 101 || !transfer_) return fail(Errc::invalid_argument, "the server has not switched protocols");
  if (sender_) POLDER_TRY(sender_->join());
  sender_.reset();
  return std::exchange(transfer_, nullptr)->take_connection();
}

}  // namespace polder::http::detail
