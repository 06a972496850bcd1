// `Client` and `Server`: from options to the configuration that their connections share.
#include "support/text.hpp"
#include "tls/connection.hpp"

namespace polder::tls {

using namespace detail;

namespace {

mbedtls_ssl_protocol_version number_of(Version version) {
  return version == Version::tls_1_2 ? MBEDTLS_SSL_VERSION_TLS1_2 : MBEDTLS_SSL_VERSION_TLS1_3;
}

Result<std::shared_ptr<Settings>> make_settings(int side, const HandshakeOptions& options) {
  POLDER_TRY(start_library());
  if (options.oldest > options.newest) return fail(Errc::invalid_argument, "TLS: `oldest` is newer than `newest`");
  auto settings = std::make_shared<Settings>();
  settings->options = options;
  mbedtls_ssl_config* config = settings->config.get();
  if (mbedtls_ssl_config_defaults(config, side, MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT) != 0) {
    return fail(Errc::out_of_memory);
  }
  mbedtls_ssl_conf_rng(config, random_bytes, nullptr);
  mbedtls_ssl_conf_min_tls_version(config, number_of(options.oldest));
  mbedtls_ssl_conf_max_tls_version(config, number_of(options.newest));

  for (const std::string& name : settings->options.protocols) settings->protocol_list.push_back(name.c_str());
  settings->protocol_list.push_back(nullptr);
  if (!options.protocols.empty() && mbedtls_ssl_conf_alpn_protocols(config, settings->protocol_list.data()) != 0) {
    return fail(Errc::invalid_argument, "TLS: an ALPN name must have 1 to 255 bytes");
  }
  return settings;
}

bool covers(const mbedtls_x509_crt& certificate, std::string_view host) {
  const std::string_view parent = host.substr(std::min(host.find('.'), host.size()));
  for (const mbedtls_x509_sequence* each = &certificate.subject_alt_names; each; each = each->next) {
    if ((each->buf.tag & MBEDTLS_ASN1_TAG_VALUE_MASK) != MBEDTLS_X509_SAN_DNS_NAME) continue;
    const std::string_view name(reinterpret_cast<const char*>(each->buf.p), each->buf.len);
    const bool is_wild = name.starts_with("*.");
    if (support::equals_ignoring_case(name.substr(is_wild ? 1 : 0), is_wild ? parent : host)) return true;
  }
  return false;
}

int choose_identity(void* settings, mbedtls_ssl_context* session, const unsigned char* name, std::size_t size) {
  const std::string_view host(reinterpret_cast<const char*>(name), size);
  static_cast<SecureStream*>(mbedtls_ssl_get_user_data_p(session))->set_server_name(host);
  for (const auto& identity : static_cast<Settings*>(settings)->identities) {
    if (!covers(*identity->chain.get(), host)) continue;
    if (const int code = mbedtls_ssl_set_hs_own_cert(session, identity->chain.get(), identity->key.get())) return code;
  }
  return 0;
}

Result<std::unique_ptr<Connection>> establish(std::unique_ptr<Stream> transport, std::shared_ptr<Settings> settings,
                                              const std::string& host) {
  if (!transport) return fail(Errc::invalid_argument, "TLS: the transport is null");
  auto stream = std::make_unique<SecureStream>(std::move(transport), std::move(settings));
  const Result<> shaken = stream->shake_hands(host);
  if (!shaken) return fail(shaken.error().during(host.empty() ? "TLS handshake" : "TLS handshake with", host));
  return stream;
}

}  // namespace

Result<Client> Client::make(std::optional<Roots> roots, const HandshakeOptions& options) {
  if (!roots) {
    POLDER_TRY_ASSIGN(roots, Roots::of_system());
  }
  POLDER_TRY_ASSIGN(auto settings, make_settings(MBEDTLS_SSL_IS_CLIENT, options));
  settings->roots = roots->chain_;
  mbedtls_ssl_conf_authmode(settings->config.get(), MBEDTLS_SSL_VERIFY_REQUIRED);
  mbedtls_ssl_conf_ca_chain(settings->config.get(), settings->roots->get(), nullptr);
  return Client(std::move(settings));
}

Result<std::unique_ptr<Connection>> Client::operator()(std::unique_ptr<Stream> transport, std::string_view host) const {
  host = support::trim(host, "[]");
  if (host.ends_with('.')) host.remove_suffix(1);
  if (!support::is_made_of(host, "-._:")) {
    return fail(Errc::invalid_argument, "TLS needs the server's name or address, to check its certificate");
  }
  return establish(std::move(transport), settings_, std::string(host));
}

Result<Server> Server::make(const std::vector<Identity>& identities, const HandshakeOptions& options) {
  if (identities.empty()) return fail(Errc::invalid_argument, "a TLS server needs an identity");
  POLDER_TRY_ASSIGN(auto settings, make_settings(MBEDTLS_SSL_IS_SERVER, options));
  for (const Identity& identity : identities) settings->identities.push_back(identity.pair_);
  KeyPair& first = *settings->identities.front();
  if (mbedtls_ssl_conf_own_cert(settings->config.get(), first.chain.get(), first.key.get()) != 0) {
    return fail(Errc::out_of_memory);
  }
  mbedtls_ssl_conf_sni(settings->config.get(), choose_identity, settings.get());
  return Server(std::move(settings));
}

Result<std::unique_ptr<Connection>> Server::operator()(std::unique_ptr<Stream> transport) const {
  return establish(std::move(transport), settings_, "");
}

}  // namespace polder::tls
