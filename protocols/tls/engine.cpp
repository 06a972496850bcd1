#include "tls/engine.hpp"

#include <algorithm>
#include <array>

namespace polder::tls::detail {

namespace {

// RFC 8446, 5.5, allows AES-GCM about 24 million.
constexpr std::uint32_t most_records_under_key = 1U << 23U;

// A read can seal a reply. A peer that provokes more than this, and takes none, is dropped.
constexpr std::size_t most_unsent = std::size_t{512} * 1024;

// As RFC 8446, 6, has it. OpenSSL 3.0 lacks some.
std::string name_of_alert(int number) {
  static constexpr auto names = std::to_array<std::pair<int, std::string_view>>({
      {10, "unexpected_message"},
      {20, "bad_record_mac"},
      {22, "record_overflow"},
      {40, "handshake_failure"},
      {42, "bad_certificate"},
      {43, "unsupported_certificate"},
      {44, "certificate_revoked"},
      {45, "certificate_expired"},
      {46, "certificate_unknown"},
      {47, "illegal_parameter"},
      {48, "unknown_ca"},
      {49, "access_denied"},
      {50, "decode_error"},
      {51, "decrypt_error"},
      {70, "protocol_version"},
      {71, "insufficient_security"},
      {80, "internal_error"},
      {86, "inappropriate_fallback"},
      {90, "user_canceled"},
      {109, "missing_extension"},
      {110, "unsupported_extension"},
      {112, "unrecognized_name"},
      {113, "bad_certificate_status_response"},
      {115, "unknown_psk_identity"},
      {116, "certificate_required"},
      {120, "no_application_protocol"},
  });
  for (const auto& [known, name] : names) {
    if (known == number) return std::string(name);
  }
  return std::to_string(number);
}

}  // namespace

Result<std::unique_ptr<Engine>> Engine::make(SSL_CTX* context, Negotiation negotiation) {
  static const BIO_METHOD* const in_memory = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "polder");
    if (!method) return method;
    BIO_meth_set_read_ex(method, take_input);
    BIO_meth_set_write_ex(method, give_output);
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return method;
  }();

  auto engine = std::make_unique<Engine>();
  engine->negotiation_ = std::move(negotiation);
  clear_errors();
  engine->ssl_.reset(SSL_new(context));
  if (!engine->ssl_ || SSL_set_app_data(engine->ssl(), engine.get()) != 1) return library_failure();
  BIO* bio = in_memory ? BIO_new(in_memory) : nullptr;
  if (!bio) return library_failure();
  BIO_set_data(bio, engine.get());
  BIO_set_init(bio, 1);
  SSL_set_bio(engine->ssl(), bio, bio);
  return engine;
}

Negotiation& Engine::negotiation_of(const SSL* ssl) {
  return static_cast<Engine*>(SSL_get_app_data(ssl))->negotiation_;
}

int Engine::take_input(BIO* bio, char* into, std::size_t size, std::size_t* count) {
  Bytes& input = static_cast<Engine*>(BIO_get_data(bio))->input_;
  BIO_clear_retry_flags(bio);
  if (input.empty()) BIO_set_retry_read(bio);
  *count = as_text(input).copy(into, size);
  input = input.subspan(*count);
  return *count != 0 ? 1 : 0;
}

int Engine::give_output(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) {
  Engine& engine = *static_cast<Engine*>(BIO_get_data(bio));
  return in_callback(engine.ssl(), 0, [&] {
    engine.output_.append(as_bytes({bytes, size}));
    *count = size;
    return 1;
  });
}

Error Engine::explain_failure() {
  const unsigned long code = ERR_peek_error();
  if (negotiation_.refusal) {
    ERR_clear_error();
    return *negotiation_.refusal;
  }
  const std::string words = take_error_text();
  const int reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0;
  if (reason > SSL_AD_REASON_OFFSET && reason < SSL_AD_REASON_OFFSET + 256) {
    return Error(Errc::protocol_error, "the peer sent the TLS alert " + name_of_alert(reason - SSL_AD_REASON_OFFSET));
  }
  switch (reason) {
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
      return Error(Errc::permission_denied, "the client showed no certificate");
    case SSL_R_WRONG_VERSION_NUMBER:
      return Error(Errc::protocol_error, "what the peer sent is not TLS");
    case SSL_R_UNSUPPORTED_PROTOCOL:
      return Error(Errc::protocol_error, "the peer shares no version of TLS");
    case SSL_R_NO_APPLICATION_PROTOCOL:
      return Error(Errc::protocol_error, "the peer shares no ALPN protocol");
    default:
      return Error(Errc::protocol_error, "TLS: " + words);
  }
}

// `call` returns as `SSL_do_handshake` does.
template <class Call>
Step Engine::attempt(Call call) {
  while (!failure_) {
    clear_errors();
    const int outcome = call();
    if (outcome > 0) return Step::done;
    const int cause = SSL_get_error(ssl(), outcome);
    if (cause == SSL_ERROR_WANT_READ && input_.empty()) return Step::needs_input;
    if (cause == SSL_ERROR_WANT_RETRY_VERIFY) return Step::needs_system;
    if (cause == SSL_ERROR_ZERO_RETURN) failure_ = Error(Errc::unexpected_end, "the peer closed TLS in mid-handshake");
    if (cause != SSL_ERROR_WANT_READ && !failure_)
      failure_ = allocating([this]() -> Result<> { return fail(explain_failure()); }).error();
  }
  return Step::failed;
}

// Without read-ahead, OpenSSL holds no whole record that it has not opened.
bool Engine::needs_input() const { return input_.empty() && SSL_pending(ssl()) == 0 && !failure_ && !peer_has_ended_; }

template <class Call>
Step Engine::attempt_reading(Call call) {
  if (output_.size() > most_unsent && !failure_) failure_ = Error(Errc::protocol_error, "the peer takes no TLS alerts");
  if (peer_has_ended_) return Step::done;
  if (needs_input()) return Step::needs_input;
  return attempt([&] {
    const int outcome = call();
    peer_has_ended_ = outcome <= 0 && SSL_get_error(ssl(), outcome) == SSL_ERROR_ZERO_RETURN;
    return peer_has_ended_ ? 1 : outcome;
  });
}

Step Engine::shake_hands() {
  return attempt([this] { return SSL_do_handshake(ssl()); });
}

Step Engine::read(std::span<std::byte> into, std::size_t& count) {
  for (count = 0;;) {
    std::size_t added = 0;
    const Step step =
        attempt_reading([&] { return SSL_read_ex(ssl(), into.data() + count, into.size() - count, &added); });
    count += added;
    if (added == 0 || count == into.size()) return count == 0 ? step : Step::done;
  }
}

Step Engine::peek() {
  return attempt_reading([this] {
    char first = 0;
    return SSL_peek(ssl(), &first, 1);
  });
}

Step Engine::write(Bytes bytes) {
  if (records_under_key_ >= most_records_under_key && SSL_version(ssl()) == TLS1_3_VERSION) {
    if (const Step step = update_keys(false); step != Step::done) return step;
  }
  ++records_under_key_;
  return attempt([&] { return SSL_write(ssl(), bytes.data(), static_cast<int>(bytes.size())); });
}

// Like the next, it must first finish any message that the peer has begun.
Step Engine::update_keys(bool asks_peer) {
  if (const Step step = shake_hands(); step != Step::done) return step;
  records_under_key_ = 0;
  const int kind = asks_peer ? SSL_KEY_UPDATE_REQUESTED : SSL_KEY_UPDATE_NOT_REQUESTED;
  return attempt([&] { return SSL_key_update(ssl(), kind) == 1 ? SSL_do_handshake(ssl()) : -1; });
}

Step Engine::end_writing() {
  if (const Step step = shake_hands(); step != Step::done) return step;
  return attempt([this] { return SSL_shutdown(ssl()) >= 0 ? 1 : -1; });
}

}  // namespace polder::tls::detail
