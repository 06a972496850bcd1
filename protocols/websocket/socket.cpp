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
#include "support/utf8.hpp"
#include "websocket/membership.hpp"

namespace polder::websocket {

using namespace detail;
using support::is_utf8;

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

template <class Work>
auto until_set(polder::Event& event, Work work) {
  return with_watcher([&] { return event.when_set(); }, [&] { return event.wait(); }, work);
}

}  // namespace

class Socket::State {
 public:
  State(std::unique_ptr<Stream> stream, Side side, const Options& options, std::string agreed, int window_bits)
      : protocol(std::move(agreed)),
        stream_(std::move(stream)),
        idle_timeout_(options.idle_timeout),
        close_timeout_(options.close_timeout),
        max_message_size_(options.max_message_size),
        input_(*stream_),
        decoder_(input_, side == Side::server, options.compresses, options.max_message_size),
        sender_(*stream_, side == Side::client, options.compresses ? window_bits : 0, options.write_timeout) {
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
    std::unique_lock<Mutex> turn;
    std::optional<Message> message;
    while (!turn && !message) {
      POLDER_TRY_ASSIGN(turn, take_turn_unless_unread());
      message = take_unread();
    }
    if (lacks_memory_) return fail(Errc::out_of_memory);
    is_idle_.set();
    while (!message && !outcome_) POLDER_TRY(step(message));
    if (message) is_idle_.reset();
    if (!message) POLDER_TRY(Result<>(*outcome_));
    return message;
  }

  Result<Clock::duration> ping() {
    POLDER_TRY_ASSIGN(const auto turn, ping_turn_.acquire());
    const Time start = Clock::now();
    {
      const std::lock_guard guard(notes_);
      ++pings_;
      has_pong_.reset();
      sender_.queue_ping(ping_payload());
    }
    const auto wait = [this] { return until_set(has_pong_, [this] { return read_until_pong(); }); };
    const Result<> answered = with_timeout(idle_timeout_, wait);
    if (!has_pong_.is_set()) return fail(answered.error());
    return Clock::now() - start;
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
  static std::size_t weight_of(const Message& message) { return message.data.size() + 2 * sizeof message; }

  // `ping` may have read a message, and be waiting for more input with the turn held.
  Result<std::unique_lock<Mutex>> take_turn_unless_unread() {
    if (std::unique_lock turn(receive_turn_, std::try_to_lock); turn && !is_cancelled()) return turn;
    auto turn = until_set(has_unread_, [this] { return receive_turn_.acquire(); });
    if (!turn && turn.error() == Errc::cancelled && !is_cancelled()) return std::unique_lock<Mutex>();
    return turn;
  }

  std::optional<Message> take_unread() {
    if (!has_unread_.is_set()) return std::nullopt;
    const std::lock_guard guard(notes_);
    if (unread_.empty()) return std::nullopt;
    Message message = std::move(unread_.front());
    unread_.pop_front();
    unread_size_ -= weight_of(message);
    if (unread_.empty()) has_unread_.reset();
    return message;
  }

  // With the turn held: takes one frame's worth, or waits for input.
  Result<> step(std::optional<Message>& message) { return take_item(message) ? Result<>() : wait_for_input(); }

  // Gives false if none has arrived. Out of line, since each page of stack under a wait stays in memory.
  [[gnu::noinline]] bool take_item(std::optional<Message>& message) {
    auto item = decoder_.next();
    if (!item) {
      const auto [code, cause] = item.error();
      const Errc kind = code == 1009 ? Errc::too_large : code == 1011 ? Errc::out_of_memory : Errc::protocol_error;
      finish(fail(kind, cause), {code, std::string(cause)});
    } else if (!*item) {
      return false;
    } else if (const Opcode opcode = (*item)->opcode; opcode == Opcode::text || opcode == Opcode::binary) {
      message = Message{opcode == Opcode::text ? Kind::text : Kind::binary, std::move((*item)->payload)};
    } else {
      take_control(**std::move(item));
    }
    return true;
  }

  // It takes the turn for each step, so that a fiber in `receive` gets its messages meanwhile.
  Result<> read_until_pong() {
    while (!has_pong_.is_set()) {
      POLDER_TRY_ASSIGN(const auto turn, receive_turn_.acquire());
      if (outcome_ || lacks_memory_) return fail(Errc::closed, "the WebSocket is closed");
      if (unread_size_ > max_message_size_)
        return fail(Errc::limit_reached, "ping: nobody receives the messages before the pong");
      std::optional<Message> message;
      POLDER_TRY(step(message));
      if (!message) continue;
      const std::lock_guard guard(notes_);
      unread_size_ += weight_of(unread_.emplace_back(*std::move(message)));
      has_unread_.set();
    }
    return {};
  }

  // With `notes_` held. A peer may answer only the latest ping, so one that keeps the socket alive has the same.
  [[nodiscard]] std::string ping_payload() const { return pings_ == 0 ? "" : std::to_string(pings_); }

  // Fails only if the fiber is cancelled. Any other trouble becomes the outcome.
  Result<> wait_for_input() {
    if (!quiet_until_)
      quiet_until_ = idle_timeout_ == Duration::forever() ? idle_timeout_ : Duration(idle_timeout_.value() / 2);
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
      const std::lock_guard guard(notes_);
      sender_.queue_ping(ping_payload());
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
    if (item.opcode == Opcode::pong) {
      const std::lock_guard guard(notes_);
      if (item.payload == ping_payload()) has_pong_.set();
      return;
    }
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
  const Duration idle_timeout_;
  const Duration close_timeout_;
  const std::size_t max_message_size_;

  Gate calls_;

  Mutex receive_turn_;  // Guards the next five.
  BufferedReader input_;
  Decoder decoder_;
  std::optional<Deadline> quiet_until_;
  bool has_pinged_ = false;
  std::optional<Result<>> outcome_;  // Set once nothing more will be received.

  support::ThreadMutex notes_;  // Guards the next five.
  std::optional<Closing> peer_closing_;
  std::list<Message> unread_;  // What `ping` has read.
  std::atomic<std::size_t> unread_size_ = 0;
  polder::Event has_unread_;
  std::uint64_t pings_ = 0;

  Mutex ping_turn_;
  polder::Event has_pong_;

  std::atomic<bool> lacks_memory_ = false;
  polder::Event is_idle_;  // Clear while the program has a message, and has not asked for the next.

  Sender sender_;
  Memberships memberships_{sender_};
};

Socket::Socket(std::unique_ptr<Stream> stream, Side side, const Options& options, std::string protocol, int window_bits)
    : state_(std::make_unique<State>(std::move(stream), side, options, std::move(protocol),
                                     std::clamp(window_bits, 8, 15))) {}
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
Result<Clock::duration> Socket::ping() {
  return state_->call([&](State& state) { return state.ping(); });
}
bool Socket::compresses() const { return memberships().sender().window_bits() != 0; }
bool Socket::is_open() const { return state_->is_open(); }
Memberships& Socket::memberships() const { return state_->memberships(); }
std::optional<Closing> Socket::peer_closing() const { return state_->peer_closing(); }
std::string_view Socket::protocol() const { return state_->protocol; }

}  // namespace polder::websocket
