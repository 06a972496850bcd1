#include <atomic>
#include <polder/allocating.hpp>
#include <polder/event.hpp>
#include <polder/fiber.hpp>
#include <polder/gate.hpp>
#include <polder/sync.hpp>
#include <polder/websocket.hpp>

#include "support/guarded.hpp"
#include "support/last_moment.hpp"
#include "support/linger.hpp"
#include "websocket/membership.hpp"
#include "websocket/utf8.hpp"

namespace polder::websocket {

using namespace detail;

namespace {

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
        close_timeout_(options.close_timeout),
        input_(*stream_),
        decoder_(input_, side == Side::server, options.max_message_size),
        sender_(*stream_, side == Side::client, options.write_timeout) {
    is_idle_.set();
  }

  ~State() {
    deliver_held();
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
    POLDER_TRY_ASSIGN(const Opcode opcode, opcode_for(data, kind));
    return sender_.send(opcode, data);
  }

  Result<> close(const Closing& closing) {
    if (!is_close_code(closing.code) || closing.reason.size() > largest_control_payload - 2 ||
        !is_utf8(closing.reason)) {
      return fail(Errc::invalid_argument,
                  "close: that code may not be sent, or the reason is not 123 bytes of UTF-8 or less");
    }
    deliver_held();
    Result<> closed = with_timeout(close_timeout_, [&]() -> Result<> {
      if (is_open()) POLDER_TRY(sender_.send_close(payload_of(closing)));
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

  [[nodiscard]] bool is_open() const { return sender_.is_open(); }
  [[nodiscard]] Memberships& memberships() { return memberships_; }

  const std::string protocol;

 private:
  // Fails only if the fiber is cancelled. Any other trouble becomes the outcome.
  Result<> wait_for_input() {
    if (!quiet_until_) quiet_until_ = half_idle_timeout_;
    stream_->set_read_deadline(*quiet_until_);
    // An overrun sets the deadline too, after its flag.
    Result<std::size_t> count = sender_.overrun() == Errc{} ? decoder_.fill() : fail(Errc::closed);
    if (const Errc overrun = sender_.overrun(); overrun != Errc{})
      count = fail(overrun, "the peer has fallen too far behind its room");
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
      sender_.queue_ping();
    } else {
      outcome_ =
          count ? fail(Errc::unexpected_end, "the peer left without closing the WebSocket") : fail(count.error());
      drop();
    }
    return {};
  }

  void take_control(Item item) {
    if (item.opcode == Opcode::ping) {
      sender_.queue_pong(std::move(item.payload));
      return;
    }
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
    const Result<> told = with_timeout(close_timeout_, [&] { return sender_.send_close(payload_of(closing)); });
    if (told && !*outcome_) support::linger(*stream_);
    drop();
  }

  void end_for_want_of_memory() {
    lacks_memory_ = true;
    drop();
  }

  void drop() { sender_.drop(); }

  // What `send` has accepted leaves even if the fiber is cancelled.
  void deliver_held() {
    if (!sender_.holds_sent_messages()) return;
    const auto flush = [this] { return support::guarded([this] { return sender_.flush(); }); };
    if (!with_timeout(close_timeout_, flush)) support::send_despite_cancel(flush);
  }

  const std::unique_ptr<Stream> stream_;
  const Duration half_idle_timeout_;
  const Duration close_timeout_;

  Gate calls_;

  Mutex receive_turn_;  // Guards the next five.
  BufferedReader input_;
  Decoder decoder_;
  std::optional<Deadline> quiet_until_;
  bool has_pinged_ = false;
  std::optional<Result<>> outcome_;  // Set once nothing more will be received.

  support::ThreadMutex notes_;  // Guards the next.
  std::optional<Closing> peer_closing_;

  std::atomic<bool> lacks_memory_ = false;
  polder::Event is_idle_;  // Clear while the program has a message, and has not asked for the next.

  Sender sender_;
  Memberships memberships_{sender_};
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
bool Socket::is_open() const { return state_->is_open(); }
Memberships& Socket::memberships() const { return state_->memberships(); }
std::optional<Closing> Socket::peer_closing() const { return state_->peer_closing(); }
std::string_view Socket::protocol() const { return state_->protocol; }

}  // namespace polder::websocket
