#include "tls/context.hpp"

#include <algorithm>
#include <polder/inspect.hpp>

#include "tls/engine.hpp"
#include "tls/policy.hpp"

namespace polder::tls::detail {

namespace {

// Of a chain, or of a list of authorities. It is Go's limit.
constexpr long largest_message = 256L * 1024;

int number_of(Version version) { return version == Version::tls_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION; }

// The length of an ECDSA signature is random, and a simulation replays only if every length is the same.
std::size_t pad_record(SSL* /*ssl*/, int type, std::size_t size, void* /*unused*/) {
  constexpr std::size_t past_any_signature = 256;
  return type == SSL3_RT_HANDSHAKE && is_simulated() ? past_any_signature - std::min(size, past_any_signature) : 0;
}

template <class Names>
Result<std::string> encode_protocols(const Names& names) {
  std::string list;
  for (const std::string_view name : names) {
    if (name.empty() || name.size() > 255)
      return fail(Errc::invalid_argument, "TLS: an ALPN name must have 1 to 255 bytes");
    list += static_cast<char>(name.size());
    list += name;
  }
  if (list.size() > 8192) return fail(Errc::invalid_argument, "TLS: the ALPN names take over 8 KiB");
  return list;
}

Result<> check_options(const HandshakeOptions& options) {
  if (options.oldest > options.newest) return fail(Errc::invalid_argument, "TLS: `oldest` is newer than `newest`");
  if (options.timeout == Duration()) return fail(Errc::invalid_argument, "TLS: `timeout` leaves no time");
  if (options.max_handshakes == 0) return fail(Errc::invalid_argument, "TLS: `max_handshakes` allows none");
  if (options.session_lifetime > longest_resumption) {
    return fail(Errc::invalid_argument, "TLS: `session_lifetime` is over seven days");
  }
  POLDER_TRY(list_protocols(options));
  return {};
}

std::unexpected<Error> refuse_identity(const Identity& identity, const std::string& cause) {
  return fail(Errc::invalid_argument, "no TLS handshake can work with " + Access::inside(identity).name + " (" + cause +
                                          "). Keys are RSA from 2,048 bits, ECDSA on P-256, P-384 or P-521, or EdDSA, "
                                          "and a chain has no SHA-1");
}

Result<> rehearse_one(SSL_CTX* context, const Identity& identity) {
  POLDER_TRY_ASSIGN(const auto client, Engine::make(context, {}));
  POLDER_TRY_ASSIGN(const auto server, Engine::make(context, {}));
  SSL_set_connect_state(client->ssl());
  SSL_set_accept_state(server->ssl());
  if (!use_identity(server->ssl(), identity)) return refuse_identity(identity, take_error_text());
  for (Engine *speaker = client.get(), *listener = server.get();; std::swap(speaker, listener)) {
    const ByteBuffer heard = std::exchange(listener->output(), {});
    speaker->feed(heard.bytes());
    const Step step = speaker->shake_hands();
    if (step == Step::done) return {};
    if (speaker->failure() == Errc::out_of_memory) return fail(Errc::out_of_memory);
    if (const auto& failure = speaker->failure()) return refuse_identity(identity, failure->message());
  }
}

}  // namespace

Result<Owned<SSL_CTX>> make_context(const HandshakeOptions& options) {
  POLDER_TRY(check_options(options));
  POLDER_TRY(start_library());
  Owned<SSL_CTX> owned(SSL_CTX_new(TLS_method()));
  SSL_CTX* context = owned.get();
  if (!context) return library_failure();
  POLDER_TRY(narrow_policy(context, number_of(options.oldest), number_of(options.newest)));
  SSL_CTX_set_record_padding_callback(context, pad_record);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  // An idle connection holds no buffers of OpenSSL's, and a chain is sent as it was given.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_max_cert_list(context, largest_message);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  if (options.session_lifetime == Duration()) SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, options.session_lifetime == Duration() ? 0 : 1);
  return owned;
}

Result<> use_identity(SSL_CTX* context, const Identity& identity) {
  const KeyPair& pair = Access::inside(identity);
  if (SSL_CTX_use_cert_and_key(context, pair.certificate(), pair.key.get(), pair.intermediates.get(), 1) == 1)
    return {};
  return library_failure();
}

bool use_identity(SSL* ssl, const Identity& identity) {
  const KeyPair& pair = Access::inside(identity);
  return SSL_use_cert_and_key(ssl, pair.certificate(), pair.key.get(), pair.intermediates.get(), 1) == 1;
}

Result<> rehearse(std::span<const Identity> identities, const HandshakeOptions& options) {
  POLDER_TRY_ASSIGN(const auto context, make_context(options));
  for (const Identity& identity : identities) POLDER_TRY(rehearse_one(context.get(), identity));
  return {};
}

Result<std::string> list_protocols(const HandshakeOptions& options, std::span<const std::string_view> defaults) {
  return options.protocols.empty() ? encode_protocols(defaults) : encode_protocols(options.protocols);
}

}  // namespace polder::tls::detail
