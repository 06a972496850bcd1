// A reader must never wait for a writer: if both peers did so while both were stuck sending, neither would
// read again. So the reader only leaves a control frame in `owed_`, and whoever has the wire sends it
// between two frames.
#include <atomic>
#include <polder/fiber.hpp>
#include <polder/sync.hpp>
#include <polder/websocket.hpp>

#include "support/calls_under_way.hpp"
#include "support/linger.hpp"
#include "websocket/frames.hpp"

namespace polder::websocket {

using namespace detail;

namespace {

constexpr std::size_t largest_frame = std::size_t{64} * 1024;
constexpr std::uint16_t no_code = 1005;

// Long enough for a read or a write that need not wait.
constexpr std::chrono::milliseconds brief_attempt(10);
// How often the reader tries again to send a control frame for which there was no room.
constexpr std::chrono::milliseconds payment_interval(100);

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
        encoder_(side == Side::client) {}

  ~State() {
    if (calls_.any()) drop();
    calls_.wait();
  }

  Result<std::optional<Message>> receive() {
    const support::CallsUnderWay::Call call(calls_);
    POLDER_TRY_ASSIGN(const auto turn, receive_turn_.acquire());
    while (!outcome_) {
      auto item = decoder_.next();
      if (!item) {
        const auto [code, cause] = item.error();
        finish(fail(code == 1009 ? Errc::too_large : Errc::protocol_error, cause), {code, std::string(cause)});
      } else if (!*item) {
        POLDER_TRY(wait_for_input());
      } else if (const Opcode opcode = (*item)->opcode; opcode == Opcode::text || opcode == Opcode::binary) {
        return Message{opcode == Opcode::text ? Kind::text : Kind::binary, std::move((*item)->payload)};
      } else {
        take_control(**std::move(item));
      }
    }
    POLDER_TRY(Result<>(*outcome_));
    return std::nullopt;
  }

  Result<> send(std::string_view data, Kind kind) {
    const support::CallsUnderWay::Call call(calls_);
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
    const support::CallsUnderWay::Call call(calls_);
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
    pay_briefly();
    // The time may have run out between two receives, with input waiting all along.
    const bool is_last_look = quiet_until_->time() < Deadline(brief_attempt).time();
    const bool wakes_to_pay = !is_last_look && owes_ && Deadline(payment_interval).time() < quiet_until_->time();
    stream_->set_read_deadline(is_last_look   ? Deadline(brief_attempt)
                               : wakes_to_pay ? Deadline(payment_interval)
                                              : *quiet_until_);
    const Result<std::size_t> count = is_last_look ? shielded([this] { return input_.fill(); }) : input_.fill();
    if (!count && count.error() == Errc::cancelled) return fail(count.error());
    if (!count && count.error() == Errc::timed_out && wakes_to_pay) return {};
    quiet_until_.reset();
    if (count.value_or(0) != 0) {
      has_pinged_ = false;
    } else if (!count && count.error() == Errc::timed_out && !std::exchange(has_pinged_, true)) {
      owe(&Owed::ping, {});
    } else {
      outcome_ =
          count ? fail(Errc::unexpected_end, "the peer left without closing the WebSocket") : fail(count.error());
      drop();
    }
    return {};
  }

  void take_control(Item item) {
    if (item.opcode == Opcode::ping) owe(&Owed::pong, std::move(item.payload));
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

  void drop() {
    is_open = false;
    stream_->close();
  }

  Result<> send_close(const Closing& closing) {
    is_open = false;
    POLDER_TRY_ASSIGN(const auto wire, wire_.acquire());
    if (std::exchange(has_sent_close_, true)) return {};
    return write(Opcode::close, payload_of(closing), true);
  }

  Result<> send_frame(Opcode opcode, std::string_view payload, bool is_final) {
    {
      POLDER_TRY_ASSIGN(const auto wire, wire_.acquire());
      if (!is_open) return fail(Errc::closed, "the WebSocket is closed");
      POLDER_TRY(write(opcode, payload, is_final));
    }
    static_cast<void>(pay_debts());
    return {};
  }

  // With the wire held.
  Result<> write(Opcode opcode, std::string_view payload, bool is_final) {
    POLDER_TRY(send_tail());
    POLDER_TRY_ASSIGN(const Bytes frame, encoder_.encode(opcode, payload, is_final));
    stream_->set_write_deadline(write_timeout_);
    Result<> written = stream_->write_all(frame);
    if (!written && (written.error() != Errc::cancelled || written.error().transferred() != 0)) drop();
    return written;
  }

  // With the wire held. An empty tail still needs its write, since TLS may hold the last bytes.
  Result<> send_tail() {
    if (!tail_) return {};
    stream_->set_write_deadline(write_timeout_);
    Result<> written = stream_->write_all(*tail_);
    if (written) {
      tail_.reset();
    } else if (written.error() == Errc::cancelled) {
      tail_->erase(0, static_cast<std::size_t>(written.error().transferred()));
    } else {
      drop();
    }
    return written;
  }

  // With the wire held.
  Result<> add_to_tail(Opcode opcode, std::string_view payload) {
    POLDER_TRY_ASSIGN(const Bytes frame, encoder_.encode(opcode, payload, true));
    tail_ = tail_.value_or("").append(as_text(frame));
    owes_ = true;
    return {};
  }

  // RFC 6455 lets one pong answer all the pings before it, so a flood of them costs no memory.
  struct Owed {
    std::optional<std::string> ping;
    std::optional<std::string> pong;
  };

  void owe(std::optional<std::string> Owed::* frame, std::string payload) {
    {
      const std::lock_guard guard(notes_);
      owed_.*frame = std::move(payload);
      owes_ = true;
    }
    pay_briefly();
  }

  // For the reader, which must not wait for the peer to make room.
  void pay_briefly() {
    if (!owes_ || Clock::now() < next_payment_) return;
    const Result<> paid = with_timeout(brief_attempt, [this] { return pay_debts(); });
    if (!paid && !is_cancelled()) next_payment_ = Deadline(payment_interval).time();
  }

  // Whoever releases the wire comes here next, so a debt that found it taken is not forgotten.
  Result<> pay_debts() {
    while (owes_ && wire_.try_lock()) {
      const std::lock_guard wire(wire_, std::adopt_lock);
      POLDER_TRY(send_tail());
      std::unique_lock guard(notes_);
      owes_ = false;
      const Owed owed = std::exchange(owed_, {});
      guard.unlock();
      if (has_sent_close_) break;
      if (owed.pong) POLDER_TRY(add_to_tail(Opcode::pong, *owed.pong));
      if (owed.ping) POLDER_TRY(add_to_tail(Opcode::ping, *owed.ping));
    }
    return {};
  }

  const std::unique_ptr<Stream> stream_;
  const Duration half_idle_timeout_;
  const Duration write_timeout_;
  const Duration close_timeout_;

  support::CallsUnderWay calls_;

  Mutex receive_turn_;  // Guards the next six.
  BufferedReader input_;
  Decoder decoder_;
  std::optional<Deadline> quiet_until_;
  Time next_payment_ = Time::min();
  bool has_pinged_ = false;
  std::optional<Result<>> outcome_;  // Set once nothing more will be received.

  Mutex send_turn_;  // Held for a whole message.
  Mutex wire_;       // Held for one frame. Guards the next three.
  Encoder encoder_;
  std::optional<std::string> tail_;  // What is unsent of control frames. It goes out before any other frame.
  bool has_sent_close_ = false;

  Mutex notes_;  // Guards the next two, and is never held across I/O.
  Owed owed_;
  std::optional<Closing> peer_closing_;
  std::atomic<bool> owes_ = false;
};

Socket::Socket(std::unique_ptr<Stream> stream, Side side, const Options& options, std::string protocol)
    : state_(std::make_unique<State>(std::move(stream), side, options, std::move(protocol))) {}
Socket::Socket(Socket&& other) noexcept = default;
Socket& Socket::operator=(Socket&& other) noexcept = default;
Socket::~Socket() = default;

Result<std::optional<Message>> Socket::receive() { return state_->receive(); }
Result<> Socket::send(std::string_view data, Kind kind) { return state_->send(data, kind); }
Result<> Socket::close(const Closing& closing) { return state_->close(closing); }
bool Socket::is_open() const { return state_->is_open; }
std::optional<Closing> Socket::peer_closing() const { return state_->peer_closing(); }
std::string_view Socket::protocol() const { return state_->protocol; }

}  // namespace polder::websocket
