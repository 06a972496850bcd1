#include "tls/connection.hpp"

#include <algorithm>
#include <array>
#include <polder/address.hpp>
#include <polder/fiber.hpp>

#include "support/text.hpp"

namespace polder::tls::detail {

namespace {

constexpr std::size_t record_size = 16384;

// A read can seal an alert that waits for the next write. A peer that provokes more than this is dropped.
constexpr std::size_t most_unsent = std::size_t{256} * 1024;

// What the closing alert gets when the write deadline is nearer than this, or past: enough if there is room.
constexpr std::chrono::milliseconds alert_patience(100);

// Unlike `lock`, it fails where nothing can wait, as outside a fiber on wasm, and `close` then goes on.
Result<std::unique_lock<Mutex>> wait_for_turn(Mutex& turn) {
  return shielded([&turn] { return turn.acquire(); });
}

std::unexpected<Error> broken(int code) { return fail(Errc::protocol_error, "TLS: " + describe(code)); }

std::unexpected<Error> refuse_certificate(std::uint32_t flags, const std::string& host) {
  std::string causes;
  const auto note = [&](std::uint32_t flag, const std::string& cause) {
    if ((flags & flag) != 0) causes += (causes.empty() ? "" : ", and ") + cause;
    flags &= ~flag;
  };
  note(MBEDTLS_X509_BADCERT_EXPIRED, "has expired");
  note(MBEDTLS_X509_BADCERT_FUTURE, "is not valid yet");
  note(MBEDTLS_X509_BADCERT_CN_MISMATCH, "is not for the name " + host);
  note(MBEDTLS_X509_BADCERT_NOT_TRUSTED, "is not signed by a trusted authority");
  note(MBEDTLS_X509_BADCERT_BAD_MD | MBEDTLS_X509_BADCERT_BAD_PK | MBEDTLS_X509_BADCERT_BAD_KEY,
       "relies on a weak hash or key");
  note(flags, "is not meant for a TLS server");
  return fail(Errc::permission_denied, "the certificate " + causes);
}

// Mbed TLS also matches an address against DNS names, wildcards and the common name, which RFC 9525 forbids.
bool lists_address(const mbedtls_x509_crt& certificate, const std::string& host) {
  std::array<std::uint32_t, 4> address{};
  const std::size_t size = mbedtls_x509_crt_parse_cn_inet_pton(host.c_str(), address.data());
  const Bytes wanted = std::as_bytes(std::span(address)).first(size);
  for (const mbedtls_x509_sequence* name = &certificate.subject_alt_names; name && size != 0; name = name->next) {
    if (name->buf.tag == (MBEDTLS_ASN1_CONTEXT_SPECIFIC | MBEDTLS_X509_SAN_IP_ADDRESS) &&
        std::ranges::equal(std::as_bytes(std::span(name->buf.p, name->buf.len)), wanted)) {
      return true;
    }
  }
  return false;
}

}  // namespace

int SecureStream::take_input(void* self, unsigned char* into, std::size_t size) {
  BufferedReader& input = static_cast<SecureStream*>(self)->input_;
  if (input.buffered().empty()) return MBEDTLS_ERR_SSL_WANT_READ;
  return static_cast<int>(*input.read(std::as_writable_bytes(std::span(into, size))));
}

int SecureStream::give_output(void* self, const unsigned char* bytes, std::size_t size) {
  std::string& sealed = static_cast<SecureStream*>(self)->sealed_;
  if (sealed.size() > most_unsent) return MBEDTLS_ERR_SSL_BUFFER_TOO_SMALL;
  sealed.append(reinterpret_cast<const char*>(bytes), size);
  return static_cast<int>(size);
}

Result<> SecureStream::shake_hands(const std::string& host) {
  mbedtls_ssl_context* session = session_.get();
  if (mbedtls_ssl_setup(session, settings_->config.get()) != 0) return fail(Errc::out_of_memory);
  mbedtls_ssl_set_bio(session, this, give_output, take_input, nullptr);
  mbedtls_ssl_set_user_data_p(session, this);

  // RFC 6066 keeps addresses out of SNI, and Mbed TLS checks only the name that it sends.
  const bool is_address = host.contains(':') || Address::parse(host + ":0");
  if (!is_address) server_name_ = host;
  if (mbedtls_ssl_set_hostname(session, server_name_.empty() ? nullptr : host.c_str()) != 0) {
    return fail(Errc::invalid_argument, "the name is too long");
  }

  const Result<> exchanged = with_timeout(settings_->options.timeout, [this] { return exchange_handshake(); });
  std::uint32_t flags = mbedtls_ssl_get_verify_result(session);
  if (!exchanged) {
    const bool was_refused = failure_ != 0 && !host.empty() && flags != 0 && flags != UINT32_MAX;
    return was_refused ? refuse_certificate(flags, host) : exchanged;
  }
  if (is_address) {
    auto* chain = const_cast<mbedtls_x509_crt*>(mbedtls_ssl_get_peer_cert(session));
    if (!chain) return fail(Errc::not_supported, "this Mbed TLS lacks MBEDTLS_SSL_KEEP_PEER_CERTIFICATE");
    if (mbedtls_x509_crt_verify(chain, settings_->roots->get(), nullptr, host.c_str(), &flags, nullptr, nullptr) != 0) {
      return refuse_certificate(flags, host);
    }
    if (!lists_address(*chain, host)) return refuse_certificate(MBEDTLS_X509_BADCERT_CN_MISMATCH, host);
  }

  if (mbedtls_ssl_get_version_number(session) == MBEDTLS_SSL_VERSION_TLS1_2) version_ = Version::tls_1_2;
  if (const char* chosen = mbedtls_ssl_get_alpn_protocol(session)) protocol_ = chosen;
  is_established_ = true;
  return {};
}

Result<> SecureStream::exchange_handshake() {
  for (;;) {
    const int code = mbedtls_ssl_handshake(session_.get());
    Result<> sent = send_sealed();  // After a failure, this is the alert that tells the peer why.
    if (code == 0) return sent;
    if (code != MBEDTLS_ERR_SSL_WANT_READ) return broken(failure_ = code);
    POLDER_TRY(sent);
    POLDER_TRY(receive());
  }
}

Result<> SecureStream::check(const std::atomic<Time>& deadline) const {
  if (is_closed_) return fail(Errc::closed);
  if (Deadline(deadline.load()).has_passed()) return fail(Errc::timed_out);
  if (is_cancelled()) return fail(Errc::cancelled);
  return {};
}

Result<> SecureStream::receive() {
  POLDER_TRY_ASSIGN(const std::size_t count, input_.fill());
  if (count == 0) return fail(Errc::unexpected_end, "the peer ended the connection without closing TLS");
  return {};
}

Result<std::size_t> SecureStream::read(std::span<std::byte> into) {
  const support::CallsUnderWay::Call call(calls_);
  POLDER_TRY_ASSIGN(const auto turn, read_turn_.acquire());
  POLDER_TRY(check(read_deadline_));
  while (!into.empty() && !peer_has_ended_) {
    std::unique_lock engine(engine_);
    if (failure_ != 0) return broken(failure_);
    const int code = mbedtls_ssl_read(session_.get(), reinterpret_cast<unsigned char*>(into.data()), into.size());
    if (code > 0) return static_cast<std::size_t>(code);
    if (code == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY) {
      peer_has_ended_ = true;
    } else if (code != 0 && code != MBEDTLS_ERR_SSL_WANT_READ) {  // Zero is an empty record.
      failure_ = code;
    } else if (input_.buffered().empty() && mbedtls_ssl_check_pending(session_.get()) == 0) {
      engine.unlock();
      POLDER_TRY(receive());
    }
  }
  return 0;
}

Result<> SecureStream::seal(Bytes bytes, std::uint64_t& total) {
  const std::lock_guard engine(engine_);
  while (!bytes.empty() && failure_ == 0) {
    const int code = mbedtls_ssl_write(session_.get(), unsigned_data(as_text(bytes)), bytes.size());
    if (code < 0) return broken(failure_ = code);
    bytes = bytes.subspan(static_cast<std::size_t>(code));
    total += static_cast<std::size_t>(code);
  }
  if (failure_ != 0) return broken(failure_);
  return {};
}

Result<> SecureStream::send_sealed() {
  {
    const std::lock_guard engine(engine_);
    if (sending_.empty()) sending_.swap(sealed_);
    sending_ += sealed_;
    sealed_.clear();
  }
  if (sending_.empty()) return {};
  Result<> sent = transport_->write_all(sending_);
  sending_.erase(0, sent ? sending_.size() : static_cast<std::size_t>(sent.error().transferred()));
  return sent;
}

Result<> SecureStream::send_pieces(std::span<const Bytes> pieces, std::uint64_t& total) {
  POLDER_TRY(check(write_deadline_));
  if (has_ended_) return fail(Errc::broken_pipe);
  if (!sending_.empty()) POLDER_TRY(send_sealed());  // What an earlier write left, so that it cannot pile up.

  // Small pieces share a record, and two records share a write.
  constexpr std::size_t batch = 2 * record_size;
  gathered_.clear();
  for (Bytes piece : pieces) {
    while (!piece.empty()) {
      const Bytes part = piece.first(std::min(piece.size(), batch - gathered_.size()));
      piece = piece.subspan(part.size());
      if (part.size() < batch) gathered_ += as_text(part);
      if (part.size() < batch && gathered_.size() < batch) continue;
      POLDER_TRY(seal(gathered_.empty() ? part : as_bytes(gathered_), total));
      gathered_.clear();
      POLDER_TRY(send_sealed());
    }
  }
  POLDER_TRY(seal(as_bytes(gathered_), total));
  return send_sealed();
}

Result<> SecureStream::write_vectored(std::span<const Bytes> pieces) {
  const support::CallsUnderWay::Call call(calls_);
  POLDER_TRY_ASSIGN(const auto turn, write_turn_.acquire());
  std::uint64_t total = 0;
  const Result<> sent = send_pieces(pieces, total);
  if (!sent) return fail(sent.error().after(total));
  return {};
}

Result<> SecureStream::send_closing_alert() {
  if (!std::exchange(has_ended_, true)) {
    const std::lock_guard engine(engine_);
    if (failure_ == 0) failure_ = mbedtls_ssl_close_notify(session_.get());
  }
  return send_sealed();
}

Result<> SecureStream::close_write() {
  const support::CallsUnderWay::Call call(calls_);
  POLDER_TRY_ASSIGN(const auto turn, write_turn_.acquire());
  if (is_closed_) return fail(Errc::closed);
  POLDER_TRY(send_closing_alert());
  return transport_->close_write();
}

void SecureStream::close() {
  const support::CallsUnderWay::Call call(calls_);
  // A call that this fails may go on to destroy the stream. That closes it too, and so waits for this turn.
  const auto closing = wait_for_turn(close_turn_);
  // A write that is under way is cut short, and the alert would tell the peer that nothing is missing.
  if (!is_closed_.exchange(true) && is_established_ && write_turn_.try_lock()) {
    const std::lock_guard turn(write_turn_, std::adopt_lock);
    // The deadline of a write that went out whole may have passed long ago, and says nothing of the peer.
    if (sending_.empty()) {
      transport_->set_write_deadline(std::max(Deadline(write_deadline_.load()), Deadline(alert_patience)));
    }
    static_cast<void>(with_timeout(close_limit, [this] { return send_closing_alert(); }));
  }
  transport_->close();
}

void SecureStream::set_read_deadline(Deadline deadline) {
  read_deadline_ = deadline.time();
  transport_->set_read_deadline(deadline);
}

void SecureStream::set_write_deadline(Deadline deadline) {
  write_deadline_ = deadline.time();
  transport_->set_write_deadline(deadline);
}

}  // namespace polder::tls::detail
