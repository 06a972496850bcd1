#include "http/http2/server.hpp"

#include <polder/catching.hpp>
#include <polder/fiber.hpp>

#include "http/http2/session.hpp"
#include "http/message/dates.hpp"
#include "http/server/batching_wire.hpp"
#include "http/server/call.hpp"
#include "http/server/idler.hpp"
#include "support/linger.hpp"

namespace polder::http::detail {

namespace {

// At shutdown, how long to wait for the round trip that brings in the requests which were already on their way.
constexpr std::chrono::seconds last_round_trip(1);

// Other connections free the quota without a word to this one.
constexpr std::chrono::milliseconds quota_check_interval(250);

// Below nghttp2's own limit of 1,000 and 33. Its GOAWAY comes unannounced, so a request that it disowns could be
// handled.
constexpr std::size_t reset_burst = 900;
constexpr double resets_per_second = 30;

class ServerSession final : public Session, public ResumableConnection {
 public:
  struct Whole {
    Bytes body;
    const Headers& trailers;
    bool handler_is_done;
  };

  ServerSession(Service& service, Stream& transport, const Caller& caller, Bytes already_read)
      : Session(transport, {service.options.max_head_size, service.options.max_streams, service.options.header_timeout,
                            service.options.idle_timeout, service.options.write_timeout, &service.http2.unread_input,
                            &service.http2.waiting_output}),
        service_(service),
        stream_(transport),
        caller_(caller),
        idler_(service, transport) {
    already_read_.append(already_read);
  }

  Result<std::optional<Trigger>> run() override {
    if (engine() || open(Side::server)) {
      if (!Session::run(std::exchange(already_read_, {}).bytes())) return idler_.trigger();
      static_cast<void>(handlers_.join());  // Their watchers have cancelled them.
    }
    support::linger(stream_);
    return std::nullopt;
  }

  Result<> send_interim(Http2Stream& stream, unsigned status, const Headers& headers) {
    POLDER_TRY(check_field_sizes(headers));
    const support::Digits text(status);
    FieldList fields(headers);
    fields.add(":status", text.view());
    fields.add_all(headers);
    const std::lock_guard guard(mutex);
    return check(stream, stream.closed ? 0
                                       : nghttp2_submit_headers(engine(), NGHTTP2_FLAG_NONE, stream.id, nullptr,
                                                                fields.data(), fields.size(), nullptr));
  }

  /// Sends the head. If `whole` has the rest of the response and there is room for it, that goes too, and this gives
  /// true.
  Result<bool> respond(Http2Stream& stream, const Head& head, const std::optional<Whole>& whole) {
    const support::Digits status(head.status);
    const support::Digits size(head.body_size.value_or(0));
    FieldList fields(head.headers);
    fields.add(":status", status.view());
    fields.add_all(head.headers);
    if (head.body_size && !is_bodiless(head.status)) fields.add("content-length", size.view());

    const std::lock_guard guard(mutex);
    if (stream.closed) return fail(*stream.closed);
    if (!head.headers.get("Date")) fields.add("date", date_.now());
    const bool goes_whole = whole && (whole->body.empty() || whole->body.size() <= room_for(stream));
    if (goes_whole) {
      stream.own_trailers = whole->trailers;
      put(stream, whole->body);
      stream.output_has_ended = true;
      if (whole->handler_is_done) remove_user(stream);
    }
    const bool is_head_alone = goes_whole && whole->body.empty() && whole->trailers.empty();
    const nghttp2_data_provider body = provider_for(stream);
    POLDER_TRY(check(stream, nghttp2_submit_response(engine(), stream.id, fields.data(), fields.size(),
                                                     is_head_alone ? nullptr : &body)));
    return goes_whole;
  }

  /// Before the last of a response goes out, since the client may then open the next stream at once.
  void free_place(Http2Stream& stream) {
    const std::lock_guard guard(mutex);
    remove_user(stream);
  }

 private:
  Result<std::optional<std::size_t>> fill(BufferedReader& input) override {
    if (!service_.is_shutting_down()) return idler_.read(Clock::now(), Deadline::never(), [&] { return input.fill(); });
    go_away();
    return input.fill();
  }

  Result<> check(Http2Stream& stream, int status) {
    if (status != 0) reset_locked(stream, NGHTTP2_INTERNAL_ERROR, Error(Errc::out_of_memory));
    wake_writer();
    return stream.closed ? fail(*stream.closed) : Result<>();
  }

  // nghttp2 takes new streams until the GOAWAY has left, and the client will send those again elsewhere.
  void on_request(const SharedStream& stream) override {
    if (is_winding_down) return reset_locked(*stream, NGHTTP2_REFUSED_STREAM, Error(Errc::closed));
    arrivals_.push_back(stream);
  }

  void on_reset() override {
    if (!resets_.try_acquire()) wind_down(NGHTTP2_ENHANCE_YOUR_CALM);
  }

  void after_input() override {
    for (const SharedStream& stream : arrivals_) {
      if (!stream->closed && !start_handler(stream)) reset_locked(*stream, NGHTTP2_REFUSED_STREAM, Error(Errc::closed));
    }
    arrivals_.clear();
  }

  // A stream counts until its handler has ended, even if it was reset.
  bool start_handler(const SharedStream& stream) {
    const std::size_t share = users() == 0 ? 0 : 1;
    if (users() >= service_.options.max_streams || (share != 0 && !service_.http2.streams.try_take(share)))
      return false;
    const auto run = [this, stream, share] {
      handle(*stream);
      service_.http2.streams.give_back(share);
    };
    if (!handlers_.spawn(run, service_.options.fiber)) {
      service_.http2.streams.give_back(share);
      return false;
    }
    add_user(*stream);
    return true;
  }

  // Each further handler of a client that does not read would hold its answer too.
  Result<> wait_until_client_reads(const Http2Stream& stream) {
    const support::Quota& quota = service_.http2.waiting_output;
    if (!quota.is_exceeded()) return {};
    Held guard(mutex);
    const auto may_start = [&] { return stream.closed || !has_several_waiting_writers() || !quota.is_exceeded(); };
    for (const Deadline deadline = limits().write_timeout; !may_start();) {
      if (deadline.has_passed()) return fail(Errc::timed_out);
      Result<> waited = with_timeout(quota_check_interval, [&] { return changed.wait(guard, may_start); });
      if (!waited && waited.error() != Errc::timed_out) return waited;
    }
    return stream.closed ? fail(*stream.closed) : Result<>();
  }

  void handle(Http2Stream& stream);

  // The first GOAWAY stops new requests, and the second names the last one that gets its answer (RFC 9113, 6.8).
  void go_away() {
    const std::lock_guard guard(mutex);
    if (last_request_by_) return;
    nghttp2_submit_shutdown_notice(engine());
    nghttp2_submit_ping(engine(), NGHTTP2_FLAG_NONE, nullptr);
    wake_writer();
    check_by(last_request_by_.emplace(last_round_trip));
  }

  void on_ping_answered() override {
    if (last_request_by_) check_by(last_request_by_.emplace(Time()));  // After the requests that came with the answer.
  }

  Result<> check_own_deadlines() override {
    if (last_request_by_ && last_request_by_->has_passed()) wind_down(NGHTTP2_NO_ERROR);
    if (last_request_by_ && !is_winding_down) check_by(*last_request_by_);
    return {};
  }

  void wind_down(std::uint32_t code) {
    if (std::exchange(is_winding_down, true)) return;
    nghttp2_submit_goaway(engine(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(engine()), code, nullptr,
                          0);
    wake_writer();
  }

  Service& service_;
  Stream& stream_;
  const Caller& caller_;
  Idler idler_;
  ByteBuffer already_read_;
  DateCache date_;
  std::vector<SharedStream> arrivals_;
  RateLimiter resets_{resets_per_second, reset_burst};
  std::optional<Deadline> last_request_by_;  // Set once it has begun to shut down.
  Group handlers_;
};

class Http2Wire final : public BatchingWire {
 public:
  Http2Wire(ServerSession& session, Http2Stream& stream) : session_(session), stream_(stream) {}

  Head& head() override { return stream_.head; }
  [[nodiscard]] std::optional<std::uint64_t> body_size() const override { return stream_.head.body_size; }
  [[nodiscard]] const Headers& trailers() const override { return stream_.trailers; }
  Result<std::size_t> read(std::span<std::byte> into) override { return session_.read(stream_, into); }
  bool has_input() override { return session_.has_input(stream_); }
  Result<> wait_for_input() override { return session_.wait_for_input(stream_); }
  Result<> wait_until_gone(Mutex& /*output_turn*/) override { return session_.wait_until_abandoned(stream_); }
  Trigger when_gone() override { return stream_.has_closed.when_set(); }

  Result<> send_interim(unsigned status, const Headers& headers) override {
    return is_committed_ ? Result<>() : session_.send_interim(stream_, status, headers);
  }

  Result<> begin(ResponseHead head) override {
    POLDER_TRY(check_field_sizes(head.headers));
    response_.status = head.status;
    response_.headers = head.headers;
    response_.body_size = head.body_size;
    return {};
  }

  Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length) override {
    if (length < Output::usual_batch_size) return Wire::write_file(file, offset, length);
    return after_flush([&] { return session_.write_file(stream_, file, offset, length, write_timeout()); });
  }

  Result<> end(Headers& trailers) override {
    POLDER_TRY(check_field_sizes(trailers));
    if (!is_committed_) POLDER_TRY(respond(Whole{pending(), trailers, true}));
    if (has_ended_) {
      retract();  // It has gone out with the head.
      return {};
    }
    POLDER_TRY(flush());
    session_.free_place(stream_);
    return session_.end(stream_, trailers);
  }

  [[nodiscard]] bool is_committed() const override { return is_committed_; }
  void cut() override { session_.reset(stream_, NGHTTP2_INTERNAL_ERROR); }
  bool is_broken() override { return session_.is_closed(stream_); }

 private:
  using Whole = ServerSession::Whole;

  Result<> commit() override {
    const Headers none;
    const bool is_bodiless = !has_body(response_.status, stream_.head.method) || response_.status == 205;
    return respond(is_bodiless ? std::optional<Whole>({{}, none, false}) : std::nullopt);
  }

  Result<> send(Bytes& bytes) override { return session_.write(stream_, bytes, write_timeout()); }

  Result<> respond(const std::optional<Whole>& whole) {
    is_committed_ = true;
    POLDER_TRY_ASSIGN(has_ended_, session_.respond(stream_, response_, whole));
    return {};
  }

  ServerSession& session_;
  Http2Stream& stream_;
  Head response_;
  bool is_committed_ = false;
  bool has_ended_ = false;
};

void ServerSession::handle(Http2Stream& stream) {
  const auto answer = [&] {
    Http2Wire wire(*this, stream);
    Call call(service_, wire, caller_);
    if (!stream.is_oversized) return call.answer();
    call.refuse(431, Error(Errc::too_large,
                           "the head is larger than " + std::to_string(service_.options.max_head_size) + " bytes"));
  };
  if (!wait_until_client_reads(stream)) {
    reset(stream, NGHTTP2_REFUSED_STREAM);
  } else if (!catching(answer)) {
    reset(stream, NGHTTP2_INTERNAL_ERROR);
  }
  free_place(stream);
}

}  // namespace

std::unique_ptr<ResumableConnection> open_http2(Service& service, Stream& transport, const Caller& caller,
                                                Bytes already_read) {
  return std::make_unique<ServerSession>(service, transport, caller, already_read);
}

}  // namespace polder::http::detail
