#include "tls/connection.hpp"

#include <algorithm>
#include <polder/fiber.hpp>

#include "support/guarded.hpp"
#include "tls/certificate.hpp"

namespace polder::tls::detail {

namespace {

// How much is sealed for each write to the transport. More saves system calls, and less saves memory.
constexpr std::size_t batch_size = 4 * Engine::record_size;

// Room for the headers and tags of a batch.
constexpr std::size_t batch_overhead = 256;

// What an alert gets when the write deadline is nearer than this, or past: enough if there is room.
constexpr std::chrono::milliseconds alert_timeout(100);

// Unlike `lock`, it fails where nothing can wait, as outside a fiber on wasm, and `close` then goes on.
Result<std::unique_lock<Mutex>> wait_for_turn(Mutex& turn) {
  return shielded([&turn] { return turn.acquire(); });
}

// Whether it is the connection that has failed, and not only one call.
bool is_lasting(const Error& error) {
  return error != Errc::timed_out && error != Errc::cancelled && error != Errc::closed &&
         error != Errc::not_supported && error != Errc::not_in_fiber;
}

Security security_of(const SSL* ssl) {
  const unsigned char* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl, &protocol, &size);
  Security security{std::string(text_at(protocol, size)), Engine::negotiation_of(ssl).server_name, std::nullopt};
  if (const X509* peer = SSL_get0_peer_certificate(ssl)) security.peer = identity_in(peer);
  return security;
}

}  // namespace

SecureStream::SecureStream(Link link)
    : link_(std::move(link)),
      security_(security_of(link_.engine->ssl())),
      version_(SSL_version(link_.engine->ssl()) == TLS1_2_VERSION ? Version::tls_1_2 : Version::tls_1_3),
      cipher_(SSL_CIPHER_standard_name(SSL_get_current_cipher(link_.engine->ssl()))),
      is_resumed_(SSL_session_reused(link_.engine->ssl()) == 1),
      may_have_tickets_(version_ == Version::tls_1_3 && SSL_is_server(link_.engine->ssl()) == 0) {}

Result<> SecureStream::check(const std::atomic<Time>& deadline) const {
  if (is_closed_) return fail(Errc::closed);
  if (Deadline(deadline.load()).has_passed()) return fail(Errc::timed_out);
  if (is_cancelled()) return fail(Errc::cancelled);
  return {};
}

// Feeds the engine, or waits while the other direction does. Gives false if `until` comes first.
Result<bool> SecureStream::receive(Held& engine, Deadline until) {
  if (input_failure_) return fail(*input_failure_);
  if (is_receiving_) {
    const Result<> waited = with_timeout(until, [&] { return has_received_.wait(engine); });
    if (!waited && waited.error() != Errc::timed_out) return fail(waited.error());
    return waited.has_value();
  }

  is_receiving_ = true;
  engine.unlock();
  const Result<Bytes> input = support::guarded([&]() -> Result<Bytes> {
    POLDER_TRY_ASSIGN(const bool is_readable,
                      until == Deadline::never() ? true : link_.transport->wait_readable(until));
    return is_readable ? link_.receive() : Bytes();
  });
  engine.lock();
  is_receiving_ = false;
  has_received_.notify_all();

  if (!input && is_lasting(input.error())) input_failure_ = input.error();
  if (!input) return fail(input.error());
  link_.engine->feed(*input);
  return !input->empty();
}

// Feeds the engine until `call`, which reads from it, is done.
template <class Call>
Result<bool> SecureStream::pull(Deadline until, Call call) {
  for (Held engine(engine_turn_);;) {
    const std::size_t sealed = link_.engine->output().size();
    const Step step = call();
    const bool has_replied = link_.engine->output().size() != sealed;
    if (has_replied) {
      engine.unlock();
      has_replies_ = true;
      send_replies();
      engine.lock();
    }
    if (step == Step::done) return true;
    if (const auto& failure = link_.engine->failure()) return fail(*failure);
    if (has_replied) continue;  // A write may have fed it meanwhile.
    if (Result<bool> is_fed = receive(engine, until); !is_fed.value_or(false)) return is_fed;
  }
}

Result<bool> SecureStream::peek(Deadline until) {
  return allocating([&] { return pull(until, [this] { return link_.engine->peek(); }); });
}

Result<std::size_t> SecureStream::read(std::span<std::byte> into) {
  const Gate::Hold call(calls_);
  POLDER_TRY_ASSIGN(const auto turn, read_turn_.acquire());
  POLDER_TRY(check(read_deadline_));
  if (into.empty()) return 0;
  std::size_t count = 0;
  POLDER_TRY(allocating([&] { return pull(Deadline::never(), [&] { return link_.engine->read(into, count); }); }));
  may_have_tickets_ = false;
  return count;
}

Result<bool> SecureStream::wait_readable(Deadline until) {
  const Gate::Hold call(calls_);
  POLDER_TRY_ASSIGN(const auto turn, read_turn_.acquire());
  POLDER_TRY(check(read_deadline_));
  Result<bool> is_readable = peek(until);
  return !is_readable && is_lasting(is_readable.error()) ? true : is_readable;
}

Trigger SecureStream::when_readable() {
  const Held engine(engine_turn_, std::try_to_lock);
  if (!engine || is_receiving_ || is_closed_ || input_failure_ || !link_.engine->needs_input() ||
      !link_.input.buffered().empty()) {
    return Trigger(Time());
  }
  link_.input.trim(0);
  return link_.transport->when_readable();
}

Result<HangUp> SecureStream::wait_for_hang_up(HangUp extent) {
  const Gate::Hold call(calls_);
  return link_.transport->wait_for_hang_up(extent);
}

// Has the engine do `call`, which adds to its output.
template <class Call>
Result<> SecureStream::seal(Call call) {
  for (Held engine(engine_turn_); call() != Step::done;) {
    if (const auto& failure = link_.engine->failure()) return fail(*failure);
    POLDER_TRY(with_timeout(write_deadline_.load(), [&] { return receive(engine, Deadline::never()); }));
  }
  return {};
}

// First what an earlier write left, and then the engine's output.
Result<> SecureStream::send_sealed() {
  for (bool is_last = false; !is_last;) {
    is_last = sending_.empty();
    if (is_last) {
      const std::lock_guard engine(engine_turn_);
      sending_ = std::move(link_.engine->output());
    }
    if (sending_.empty()) break;
    Result<> sent = link_.transport->write_all(sending_.bytes());
    sending_.consume(sent ? sending_.size() : static_cast<std::size_t>(sent.error().transferred()));
    POLDER_TRY(sent);
  }
  return {};
}

// A read calls this after it sets the flag, and a write after its turn. So one of them finds both the flag and the
// turn.
void SecureStream::send_replies() {
  while (has_replies_ && write_turn_.try_lock()) {
    const std::lock_guard turn(write_turn_, std::adopt_lock);
    has_replies_ = false;
    // The deadline of the last write may have passed long ago. What finds no room goes with the next.
    link_.transport->set_write_deadline(Deadline::never());
    static_cast<void>(with_timeout(alert_timeout, [this] { return send_sealed(); }));
    for (std::optional<Time> restored; restored != write_deadline_.load();) {  // Another fiber may be moving it.
      link_.transport->set_write_deadline(restored.emplace(write_deadline_.load()));
    }
  }
}

template <class Work>
Result<> SecureStream::in_write_turn(Work work) {
  const Gate::Hold call(calls_);
  POLDER_TRY_ASSIGN(auto turn, write_turn_.acquire());
  const Result<> outcome = allocating(work);
  turn.unlock();
  if (outcome) {
    send_replies();
    return {};
  }
  // A peer that refuses a client's certificate says so after the handshake, and leaves. Its alert has the cause.
  if (is_lasting(outcome.error()) && read_turn_.try_lock()) {
    const std::lock_guard reading(read_turn_, std::adopt_lock);
    const Result<bool> said = peek(Time());
    if (!said && said.error() == Errc::protocol_error) return fail(said.error());
  }
  return outcome;
}

Result<> SecureStream::send_pieces(std::span<const Bytes> pieces, std::uint64_t& total) {
  POLDER_TRY(check(write_deadline_));
  if (has_ended_) return fail(Errc::broken_pipe);
  if (!sending_.empty()) POLDER_TRY(send_sealed());  // So that it cannot pile up.

  std::size_t unsent = 0;
  std::uint64_t left = 0;
  for (const Bytes piece : pieces) left += piece.size();
  const auto add_record = [&](Bytes record) -> Result<> {
    POLDER_TRY(seal([&] {
      if (unsent == 0 && record.size() == Engine::record_size)
        link_.engine->output().prepare((left < 2 * batch_size ? static_cast<std::size_t>(left) : batch_size) +
                                       batch_overhead);
      return link_.engine->write(record);
    }));
    total += record.size();
    unsent += record.size();
    left -= record.size();
    if (unsent < batch_size || left < batch_size) return {};  // The last records leave with the batch before them.
    unsent = 0;
    POLDER_TRY(send_sealed());
    static_cast<void>(yield());  // Sealing takes far longer than the runtime allows for in a write.
    return {};
  };

  std::string gathered;  // Small pieces share a record.
  for (const Bytes& piece : pieces) {
    for (Bytes rest = piece; !rest.empty();) {
      const Bytes part = rest.first(std::min(rest.size(), Engine::record_size - gathered.size()));
      rest = rest.subspan(part.size());
      if (gathered.empty() && (part.size() == Engine::record_size || &piece == &pieces.back())) {
        POLDER_TRY(add_record(part));
        continue;
      }
      gathered += as_text(part);
      if (gathered.size() < Engine::record_size) continue;
      POLDER_TRY(add_record(as_bytes(gathered)));
      gathered.clear();
    }
  }
  if (!gathered.empty()) POLDER_TRY(add_record(as_bytes(gathered)));
  return send_sealed();
}

Result<> SecureStream::write_vectored(std::span<const Bytes> pieces) {
  std::uint64_t total = 0;
  const Result<> sent = in_write_turn([&] { return send_pieces(pieces, total); });
  if (!sent) return fail(sent.error().after(total));
  return {};
}

Result<> SecureStream::update_keys() {
  if (version_ == Version::tls_1_2) return fail(Errc::not_supported, "TLS 1.2 has no key updates");
  return in_write_turn([this]() -> Result<> {
    std::uint64_t none = 0;
    POLDER_TRY(send_pieces({}, none));
    POLDER_TRY(seal([this] { return link_.engine->update_keys(true); }));
    return send_sealed();
  });
}

Result<> SecureStream::send_closing_alert() {
  if (!has_ended_) POLDER_TRY(seal([this] { return link_.engine->end_writing(); }));
  has_ended_ = true;
  return send_sealed();
}

Result<> SecureStream::close_write() {
  return in_write_turn([this]() -> Result<> {
    if (is_closed_) return fail(Errc::closed);
    POLDER_TRY(send_closing_alert());
    return link_.transport->close_write();
  });
}

// Closing with input unread resets a connection, and a client that has only written knows of no input.
void SecureStream::take_tickets() {
  const Held reading(read_turn_, std::try_to_lock);
  if (!reading || !may_have_tickets_) return;
  link_.transport->set_read_deadline(alert_timeout);
  static_cast<void>(peek(Time()));
}

void SecureStream::close() {
  const Gate::Hold call(calls_);
  // A call that this fails may go on to destroy the stream. That closes it too, and so waits for this turn.
  const auto closing = wait_for_turn(close_turn_);
  // A write that is under way is cut short, and the alert would tell the peer that nothing is missing.
  if (!is_closed_.exchange(true) && write_turn_.try_lock()) {
    const std::lock_guard turn(write_turn_, std::adopt_lock);
    // The deadline of a write that went out whole may have passed long ago, and says nothing of the peer.
    if (sending_.empty()) {
      link_.transport->set_write_deadline(std::max(Deadline(write_deadline_.load()), Deadline(alert_timeout)));
    }
    static_cast<void>(catching([this] {
      if (with_timeout(close_limit, [this] { return send_closing_alert(); })) take_tickets();
    }));
  }
  link_.transport->close();
}

void SecureStream::abort() {
  const Gate::Hold call(calls_);
  is_closed_ = true;
  link_.transport->abort();
}

void SecureStream::set_read_deadline(Deadline deadline) {
  read_deadline_ = deadline.time();
  link_.transport->set_read_deadline(deadline);
}

void SecureStream::set_write_deadline(Deadline deadline) {
  write_deadline_ = deadline.time();
  link_.transport->set_write_deadline(deadline);
}

}  // namespace polder::tls::detail
