// A reader must never wait for a writer: if both peers did so while both were stuck sending, neither would
// read again. So the reader only leaves a control frame in `pending_`, and a fiber of the socket's own
// sends it between two frames, unless a sender comes first.
#include <atomic>
#include <polder/allocating.hpp>
#include <polder/event.hpp>
#include <polder/fiber.hpp>
#include <polder/gate.hpp>
#include <polder/group.hpp>
#include <polder/sync.hpp>
#include <polder/websocket.hpp>

#include "support/linger.hpp"
#include "websocket/frames.hpp"

namespace polder::websocket {

using namespace detail;

namespace {

constexpr std::size_t largest_frame = std::size_t{64} * 1024;
constexpr std::uint16_t no_code = 1005;

// How long `close_when_idle` lets the program deal with a message.
constexpr std::chrono::seconds longest_busy_time(1);

std::string payload_of(const Closing& closing) {
  if (closing.code == no_code) return {};
  return std::string{static_cast<char>(closing.code / 256), static_cast<char>(closing.code % 256)} + closing.reason;
}

Closing closing_in(std::string_view payload) {
  if (payload.empty()) return {no_code};
  const auto code = static_cast<std::uint8_t>(payload[0]) * 256 + static_cast<std::uint8_t>(payload[1]);
  return {static_cast<std::uint16_t>(code), std::string(payload.substr(2))};
}

}  // namespace

class Socket::State {
 public:
  State(std::unique_ptr<Stream> stream, Side side, const Options& options, std::string agreed)
      : protocol(std::move(agreed)),
        stream_(std::move(stream)),
        half_idle_timeout_(options.idle_timeout == Duration::forever() ? Duration::forever()
                                                                       : Duration(options.idle_timeout.value() / 2)),
        write_timeout_(options.write_timeout),
        close_timeout_(options.close_timeout),
        input_(*stream_),
        decoder_(input_, side == Side::server, options.max_message_size),
        encoder_(side == Side::client) {
    is_idle_.set();
  }

  ~State() {
    if (calls_.is_held()) drop();  // Otherwise a server still ends the connection in order.
    calls_.drain();
  }

  /// Around each public call. One that runs out of memory may be in the middle of a message, so it ends the socket.
  template <class Work>
  auto call(Work work) {
    const Gate::Hold under_way(calls_);
    auto result = allocating([&] { return work(*this); });
    if (!result && result.error() == Errc::out_of_memory) end_for_want_of_memory();
    return result;
  }

  Result<std::optional<Message>> receive() {
    POLDER_TRY_ASSIGN(const auto turn, receive_turn_.acquire());
    if (lacks_memory_) return fail(Errc::out_of_memory);
    is_idle_.set();
    while (!outcome_) {
      auto item = decoder_.next();
      if (!item) {
        const auto [code, cause] = item.error();
        finish(fail(code == 1009 ? Errc::too_large : Errc::protocol_error, cause), {code, std::string(cause)});
      } else if (!*item) {
        POLDER_TRY(wait_for_input());
      } else if (const Opcode opcode = (*item)->opcode; opcode == Opcode::text || opcode == Opcode::binary) {
        is_idle_.reset();
        return Message{opcode == Opcode::text ? Kind::text : Kind::binary, std::move((*item)->payload)};
      } else {
        take_control(**std::move(item));
      }
    }
    POLDER_TRY(Result<>(*outcome_));
    return std::nullopt;
  }

  Result<> send(std::string_view data, Kind kind) {
    if (kind == Kind::text && !is_utf8(data)) return fail(Errc::invalid_argument, "a text message must be UTF-8");
    POLDER_TRY_ASSIGN(const auto turn, send_turn_.acquire());
    for (Opcode opcode = kind == Kind::text ? Opcode::text : Opcode::binary;; opcode = Opcode::continuation) {
      const std::string_view piece = data.substr(0, largest_frame);
      data.remove_prefix(piece.size());
      Result<> sent = send_frame(opcode, piece, data.empty());
      if (!sent && opcode == Opcode::continuation && is_open) drop();
      if (!sent || data.empty()) return sent;
    }
  }

  Result<> close(const Closing& closing) {
    if (!is_close_code(closing.code) || closing.reason.size() > largest_control_payload - 2 ||
        !is_utf8(closing.reason)) {
      return fail(Errc::invalid_argument,
                  "close: that code may not be sent, or the reason is not 123 bytes of UTF-8 or less");
    }
    Result<> closed = with_timeout(close_timeout_, [&]() -> Result<> {
      if (is_open) POLDER_TRY(send_close(closing));
      for (;;) {
        POLDER_TRY_ASSIGN(const auto dropped, receive());
        if (!dropped) return {};
      }
    });
    drop();
    return closed;
  }

  Result<> close_when_idle(const Closing& closing) {
    if (Result<> waited = is_idle_.wait(longest_busy_time); !waited && waited.error() == Errc::cancelled) return waited;
    return close(closing);
  }

  std::optional<Closing> peer_closing() {
    const std::lock_guard guard(notes_);
    return peer_closing_;
  }

  const std::string protocol;
  std::atomic<bool> is_open = true;

 private:
  // Fails only if the fiber is cancelled. Any other trouble becomes the outcome.
  Result<> wait_for_input() {
    if (!quiet_until_) quiet_until_ = half_idle_timeout_;
    stream_->set_read_deadline(*quiet_until_);
    Result<std::size_t> count = input_.fill();
    if (!count && count.error() == Errc::timed_out) {
      // The time may have run out between two receives, with input waiting all along.
      stream_->set_read_deadline(Deadline::never());
      if (auto waiting = input_.try_fill(); waiting || waiting.error() != Errc::would_block) count = std::move(waiting);
    }
    if (!count && count.error() == Errc::cancelled) return fail(count.error());
    quiet_until_.reset();
    if (count.value_or(0) != 0) {
      has_pinged_ = false;
    } else if (!count && count.error() == Errc::timed_out && !std::exchange(has_pinged_, true)) {
      queue_control(&PendingControl::ping, {});
    } else {
      outcome_ =
          count ? fail(Errc::unexpected_end, "the peer left without closing the WebSocket") : fail(count.error());
      drop();
    }
    return {};
  }

  void take_control(Item item) {
    if (item.opcode == Opcode::ping) queue_control(&PendingControl::pong, std::move(item.payload));
    if (item.opcode != Opcode::close) return;
    const Closing closing = closing_in(item.payload);
    {
      const std::lock_guard guard(notes_);
      peer_closing_ = closing;
    }
    finish({}, closing);
  }

  // The reader's last act, so here it may wait for the wire, within bounds.
  void finish(Result<> outcome, const Closing& closing) {
    outcome_ = std::move(outcome);
    const Result<> told = with_timeout(close_timeout_, [&] { return send_close(closing); });
    if (told && !*outcome_) support::linger(*stream_);
    drop();
  }

  void end_for_want_of_memory() {
    lacks_memory_ = true;
    drop();
  }

  void drop() {
    is_open = false;
    stream_->close();
  }

  Result<> send_close(const Closing& closing) {
    is_open = false;
    POLDER_TRY_ASSIGN(const auto wire, wire_.acquire());
    if (has_sent_close_) return {};
    POLDER_TRY(send_pending());
    has_sent_close_ = true;
    return write(Opcode::close, payload_of(closing), true);
  }

  Result<> send_frame(Opcode opcode, std::string_view payload, bool is_final) {
    POLDER_TRY_ASSIGN(const auto wire, wire_.acquire());
    if (!is_open) return fail(Errc::closed, "the WebSocket is closed");
    POLDER_TRY(send_pending());
    return write(opcode, payload, is_final);
  }

  // With the wire held.
  Result<> write(Opcode opcode, std::string_view payload, bool is_final) {
    POLDER_TRY_ASSIGN(const Bytes frame, encoder_.encode(opcode, payload, is_final));
    stream_->set_write_deadline(write_timeout_);
    Result<> written = stream_->write_all(frame);
    if (!written && (written.error() != Errc::cancelled || written.error().transferred() != 0)) drop();
    return written;
  }

  // RFC 6455 lets one pong answer all the pings before it, so a flood of them costs no memory.
  struct PendingControl {
    std::optional<std::string> ping;
    std::optional<std::string> pong;
  };

  void queue_control(std::optional<std::string> PendingControl::* frame, std::string payload) {
    const std::lock_guard guard(notes_);
    pending_.*frame = std::move(payload);
    has_pending_ = true;
    if (!has_control_sender_)
      has_control_sender_ =
          control_sender_.spawn([this] { send_while_pending(); }, {.name = "websocket pong"}).has_value();
  }

  void send_while_pending() {
    for (bool is_sent = true;;) {
      {
        const std::lock_guard guard(notes_);
        has_control_sender_ = has_pending_ && is_sent;
        if (!has_control_sender_) return;
      }
      const auto wire = wire_.acquire();
      is_sent = wire && send_pending();
    }
  }

  // With the wire held. A frame whose write is cancelled before it starts is pending again.
  Result<> send_pending() {
    if (!has_pending_) return {};
    std::unique_lock guard(notes_);
    has_pending_ = false;
    const PendingControl pending = std::exchange(pending_, {});
    guard.unlock();
    if (has_sent_close_) return {};
    Result<> sent = pending.pong ? write(Opcode::pong, *pending.pong, true) : Result<>();
    if (sent && pending.ping) sent = write(Opcode::ping, *pending.ping, true);
    if (sent || !is_open) return sent;
    guard.lock();
    pending_ = {pending_.ping ? pending_.ping : pending.ping, pending_.pong ? pending_.pong : pending.pong};
    has_pending_ = true;
    return sent;
  }

  const std::unique_ptr<Stream> stream_;
  const Duration half_idle_timeout_;
  const Duration write_timeout_;
  const Duration close_timeout_;

  Gate calls_;

  Mutex receive_turn_;  // Guards the next five.
  BufferedReader input_;
  Decoder decoder_;
  std::optional<Deadline> quiet_until_;
  bool has_pinged_ = false;
  std::optional<Result<>> outcome_;  // Set once nothing more will be received.

  Mutex send_turn_;  // Held for a whole message.
  Mutex wire_;       // Held for one frame. Guards the next two.
  Encoder encoder_;
  bool has_sent_close_ = false;

  Mutex notes_;  // Guards the next three, and is never held across I/O.
  PendingControl pending_;
  std::optional<Closing> peer_closing_;
  bool has_control_sender_ = false;
  std::atomic<bool> has_pending_ = false;

  std::atomic<bool> lacks_memory_ = false;
  polder::Event is_idle_;  // Clear while the program has a message, and has not asked for the next.

  Group control_sender_;  // Last, since it borrows the rest.
};

Socket::Socket(std::unique_ptr<Stream> stream, Side side, const Options& options, std::string protocol)
    : state_(std::make_unique<State>(std::move(stream), side, options, std::move(protocol))) {}
Socket::Socket(Socket&& other) noexcept = default;
Socket& Socket::operator=(Socket&& other) noexcept = default;
Socket::~Socket() = default;

Result<std::optional<Message>> Socket::receive() {
  return state_->call([&](State& state) { return state.receive(); });
}
Result<> Socket::send(std::string_view data, Kind kind) {
  return state_->call([&](State& state) { return state.send(data, kind); });
}
Result<> Socket::close(const Closing& closing) {
  return state_->call([&](State& state) { return state.close(closing); });
}
Result<> Socket::close_when_idle(const Closing& closing) {
  return state_->call([&](State& state) { return state.close_when_idle(closing); });
}
bool Socket::is_open() const { return state_->is_open; }
std::optional<Closing> Socket::peer_closing() const { return state_->peer_closing(); }
std::string_view Socket::protocol() const { return state_->protocol; }

}  // namespace polder::websocket
