#include "http/http2/client.hpp"

#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/group.hpp>

#include "http/http2/session.hpp"

namespace polder::http::detail {

namespace {

// Past it, or past the server's own limit, the client opens another connection.
constexpr std::size_t most_shared_streams = 1000;

// How long a server may be silent before it is probed: after a new request, when a caller gives up, and on streams that
// are only quiet.
constexpr std::chrono::milliseconds silence_after_request(500);
constexpr std::chrono::milliseconds silence_at_giving_up(50);
constexpr std::chrono::seconds silence_on_streams(15);

// New requests wait for a probe's answer this long, and four round trips. Then they go elsewhere.
constexpr std::chrono::milliseconds least_wait_for_probe(100);

// A balancer or a firewall may forget a connection without a word. So a server that is silent when it should not be
// gets a probe, and any frame at all is its answer. The probe is an empty SETTINGS frame, which a server must
// acknowledge. gRPC's servers would end the connection for a few PINGs.
class ClientSession final : public SharedLink, public Session, public std::enable_shared_from_this<ClientSession> {
 public:
  ClientSession(std::unique_ptr<Stream> transport, bool is_secure, const ClientOptions& options)
      : Session(*transport,
                {options.max_head_size, 0, options.connect_timeout, options.idle_timeout, options.write_timeout}),
        transport_(std::move(transport)),
        scheme_(is_secure ? "https" : "http"),
        probe_timeout_(options.probe_timeout) {}

  // So that the resets of abandoned requests, and a GOAWAY, get their moment to leave.
  ~ClientSession() override {
    constexpr std::chrono::milliseconds moment(100);
    {
      const std::lock_guard guard(mutex);
      if (engine()) nghttp2_session_terminate_session(engine(), NGHTTP2_NO_ERROR);
      wake_writer();
    }
    static_cast<void>(with_timeout(moment, [this] { return carrier_.join(); }));
  }

  Result<> start() {
    POLDER_TRY(Session::open(Side::client));
    const auto carry = [this] {
      run({});
      transport_->close();
    };
    return carrier_.spawn(carry, {.name = "http2 reader", .inherits = false});
  }

  State state() override {
    const std::lock_guard guard(mutex);
    return state_locked();
  }

  Result<> wait_until_sure() override {
    Held guard(mutex);
    while (state_locked() == State::unsure) {
      const Deadline until = probe_ ? probe_->overdue_at : Deadline::never();
      Result<> waited = with_timeout(until, [&] { return changed.wait(guard); });
      if (!waited && waited.error() != Errc::timed_out) return waited;
    }
    return has_peer_settings()
               ? Result<>()
               : fail(ended().value_or(Error(Errc::protocol_error, "the server does not speak HTTP/2")));
  }

  std::unique_ptr<Transfer> try_transfer(GiveBack give_back) override;

  std::size_t capacity() override {
    const std::lock_guard guard(mutex);
    return most_streams();
  }

  Result<> request(const SharedStream& stream, const RequestHead& head) {
    POLDER_TRY(check_field_sizes(head.headers, head.target));
    const support::Digits size(head.body_size.value_or(0));
    FieldList fields(head.headers);
    fields.add(":method", head.method);
    fields.add(":scheme", scheme_);
    fields.add(":authority", head.headers.get("Host").value_or(head.authority));
    fields.add(":path", head.target);
    fields.add_all(head.headers);
    if (head.headers.has_token("TE", "trailers")) fields.add("te", "trailers");
    if (head.body_size) fields.add("content-length", size.view());

    Held guard(mutex);
    // A server may drop a new connection without a word, as nginx does at a reload. What could not go again then,
    // waits.
    if (!is_idempotent(head.method)) POLDER_TRY(changed.wait(guard, [&] { return has_peer_settings() || ended(); }));
    if (stream->closed) return fail(*stream->closed);
    const nghttp2_data_provider body = provider_for(*stream);
    const bool is_refused = !takes_requests();
    if (!is_refused)
      stream->id = nghttp2_submit_request(engine(), nullptr, fields.data(), fields.size(),
                                          head.has_body ? &body : nullptr, nullptr);
    if (stream->id < 0) {
      stream->was_refused = is_refused;
      reset_locked(*stream, NGHTTP2_CANCEL,
                   is_refused ? ended().value_or(Error(Errc::connection_aborted, "the server is going away"))
                              : Error(Errc::out_of_memory));
      return fail(*stream->closed);
    }
    track(stream);
    wake_writer();
    if (!std::exchange(awaits_answer_, true)) {
      probe_at_ = silence_after_request;
      check_by(probe_at_);
    }
    return {};
  }

  Result<Head> wait_for_head(Http2Stream& stream) {
    std::unique_lock guard(mutex);
    POLDER_TRY(
        stream.changed.wait(guard, [&] { return !stream.interim_heads.empty() || stream.has_head || stream.closed; }));
    if (!stream.interim_heads.empty()) {
      Head interim = std::move(stream.interim_heads.front());
      stream.interim_heads.erase(stream.interim_heads.begin());
      return interim;
    }
    if (!stream.has_head) return fail(*stream.closed);
    return std::move(stream.head);
  }

  /// A request counts as sent once the last of it has left the outbox.
  Result<> wait_until_sent(Http2Stream& stream, Duration timeout) {
    Held guard(mutex);
    POLDER_TRY(wait_for_peer(guard, stream, timeout, [](const Http2Stream& each) { return each.has_sent_end; }));
    return stream.has_sent_end ? Result<>() : fail(*stream.closed);
  }

  bool has_read_all(const Http2Stream& stream) {
    const std::lock_guard guard(mutex);
    return stream.input_has_ended && stream.inbox.empty();
  }

  Retry retry_for(const Http2Stream& stream) {
    const std::lock_guard guard(mutex);
    // Only an idempotent request goes out before the first SETTINGS.
    if (!has_peer_settings()) return ended() && was_turned_away(*ended()) ? Retry::as_a_dial : Retry::never;
    if (stream.was_refused) return Retry::always;
    return ended() && ended() != Errc::protocol_error ? Retry::if_idempotent : Retry::never;
  }

  void let_go(Http2Stream& stream) {
    const std::lock_guard guard(mutex);
    const bool gives_up = stream.has_sent_head && !stream.input_has_ended && !stream.closed;
    reset_locked(stream, NGHTTP2_CANCEL, Error(Errc::closed));
    remove_user(stream);
    has_refused_ = stream.was_refused && users() != 0;
    if (gives_up && Clock::now() - heard_at_ >= silence_at_giving_up) send_probe();
  }

 private:
  struct Probe {
    Deadline overdue_at;
    Deadline dead_at;
    std::uint64_t bytes_sent;
  };

  bool takes_requests() { return !ended() && nghttp2_session_check_request_allowed(engine()) != 0; }

  std::size_t most_streams() {
    return std::min<std::size_t>(
        most_shared_streams, nghttp2_session_get_remote_settings(engine(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
  }

  State state_locked() {
    if (!takes_requests()) return State::spent;
    if (!has_peer_settings()) return State::unsure;
    if (has_refused_ || users() >= most_streams()) return State::unavailable;
    if (probe_) return probe_->overdue_at.has_passed() ? State::unavailable : State::unsure;
    return State::ready;
  }

  void after_input() override {
    const Time now = Clock::now();
    const bool is_first_settings = has_peer_settings() && !round_trip_;
    if (is_first_settings) round_trip_ = now - opened_at_;
    if (is_first_settings || probe_) changed.notify_all();
    heard_at_ = now;
    probe_.reset();
    awaits_answer_ = false;
    probe_at_ = now + silence_on_streams;
    check_by(probe_at_);
  }

  void send_probe() {
    if (probe_ || !round_trip_ || ended() || nghttp2_submit_settings(engine(), NGHTTP2_FLAG_NONE, nullptr, 0) != 0)
      return;
    wake_writer();
    probe_.emplace(least_wait_for_probe + 4 * *round_trip_, probe_timeout_, bytes_sent());
    check_by(probe_->dead_at);
  }

  Result<> check_own_deadlines() override {
    if (!probe_at_.has_passed()) {
      check_by(probe_at_);
    } else if (awaits_answer_ || users() != 0) {
      send_probe();
    }
    if (!probe_) return {};
    if (probe_->dead_at.has_passed()) {
      if (std::exchange(probe_->bytes_sent, bytes_sent()) != bytes_sent()) {
        probe_->dead_at = probe_timeout_;  // It may be behind an upload on a slow link.
      } else if (Clock::now() - probe_->dead_at.time() > least_wait_for_probe) {
        probe_->dead_at = least_wait_for_probe;  // This process was held up, and the answer may be waiting.
      } else {
        return fail(Errc::connection_aborted, "the server has gone silent");
      }
    }
    check_by(probe_->dead_at);
    return {};
  }

  const std::unique_ptr<Stream> transport_;
  const std::string_view scheme_;
  const Duration probe_timeout_;
  const Time opened_at_ = Clock::now();
  std::optional<Clock::duration> round_trip_;  // Until the first SETTINGS.
  Time heard_at_;
  bool awaits_answer_ = false;  // A request has gone out since then.
  Deadline probe_at_ = Deadline::never();
  std::optional<Probe> probe_;
  bool has_refused_ = false;  // So it is full, until another stream ends.
  bool was_used_ = false;
  Group carrier_;
};

class Http2Transfer final : public Transfer {
 public:
  Http2Transfer(std::shared_ptr<ClientSession> session, SharedLink::GiveBack give_back, Duration write_timeout)
      : session_(std::move(session)), give_back_(std::move(give_back)), write_timeout_(write_timeout) {}

  ~Http2Transfer() override {
    session_->let_go(*stream_);
    static_cast<void>(catching([this] { give_back_(session_); }));
  }

  [[nodiscard]] Http2Stream& stream() const { return *stream_; }

  Result<> begin(const RequestHead& head) override {
    has_body_ = head.has_body;
    return session_->request(stream_, head);
  }

  Result<> write(Bytes bytes) override {
    return bytes.empty() ? Result<>() : session_->write(*stream_, bytes, write_timeout_);
  }
  Result<> flush() override { return {}; }

  Result<> end(const Headers& trailers) override {
    if (!has_body_) return {};
    POLDER_TRY(session_->end(*stream_, trailers));
    return session_->wait_until_sent(*stream_, write_timeout_);
  }

  void cut() override { session_->reset(*stream_, NGHTTP2_CANCEL); }

  Result<Head> receive_head(std::string_view /*method*/) override { return session_->wait_for_head(*stream_); }
  Result<std::size_t> read(std::span<std::byte> into) override { return session_->read(*stream_, into); }
  bool has_input() override { return session_->has_input(*stream_); }
  bool body_has_ended() override { return session_->has_read_all(*stream_); }
  Headers take_trailers() override { return std::move(stream_->trailers); }
  Retry retry_after(const Error& /*error*/) override { return session_->retry_for(*stream_); }
  [[nodiscard]] bool may_retry(bool /*is_idempotent*/) const override { return true; }

 private:
  const SharedStream stream_ = std::make_shared<Http2Stream>();
  const std::shared_ptr<ClientSession> session_;
  const SharedLink::GiveBack give_back_;
  const Duration write_timeout_;
  bool has_body_ = false;
};

std::unique_ptr<Transfer> ClientSession::try_transfer(GiveBack give_back) {
  const std::lock_guard guard(mutex);
  if (was_used_ && state_locked() != State::ready) return nullptr;
  auto transfer = std::make_unique<Http2Transfer>(shared_from_this(), std::move(give_back), limits().write_timeout);
  was_used_ = true;
  add_user(transfer->stream());
  return transfer;
}

}  // namespace

Result<std::shared_ptr<SharedLink>> SharedLink::open(std::unique_ptr<Stream> transport, bool is_secure,
                                                     const ClientOptions& options) {
  auto session = std::make_shared<ClientSession>(std::move(transport), is_secure, options);
  POLDER_TRY(session->start());
  return session;
}

}  // namespace polder::http::detail
