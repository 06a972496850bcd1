// TLS 1.2 and 1.3 over any stream.
//
//     POLDER_TRY_ASSIGN(const auto client, polder::tls::Client::make());
//     POLDER_TRY_ASSIGN(auto tcp, polder::dial("example.org:443"));
//     POLDER_TRY_ASSIGN(auto secure, client(std::make_unique<polder::TcpStream>(std::move(tcp)), "example.org"));
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <polder/stream.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace polder::tls {

namespace detail {
struct Chain;
struct KeyPair;
struct Settings;
}  // namespace detail

enum class Version : std::uint8_t { tls_1_2, tls_1_3 };

/// The authorities that a client trusts. Copies share one set.
class Roots {
 public:
  /// The certificates in a PEM file of up to 16 MiB. It skips any that is damaged, of an unsupported kind or
  /// has OpenSSL trust settings, and fails if that leaves none.
  [[nodiscard]] static Result<Roots> load(std::string_view path);
  /// The same from text. Messages call it `name`.
  [[nodiscard]] static Result<Roots> parse(std::string_view pem, std::string_view name = "the bundle");
  /// The file that `SSL_CERT_FILE` names, or else the host's roots. Fails with `not_found` if it has none, as on wasm.
  [[nodiscard]] static Result<Roots> of_system();

 private:
  friend class Client;
  explicit Roots(std::shared_ptr<detail::Chain> chain) : chain_(std::move(chain)) {}

  std::shared_ptr<detail::Chain> chain_;
};

/// A server's certificate, the intermediates that go with it, and its RSA or ECDSA key. Copies share them.
class Identity {
 public:
  /// From PEM files, which may be one file. An error names the file and the cause.
  [[nodiscard]] static Result<Identity> load(std::string_view certificates_path, std::string_view key_path);
  [[nodiscard]] static Result<Identity> parse(std::string_view certificates_pem, std::string_view key_pem,
                                              std::string_view certificates_name = "the certificate text",
                                              std::string_view key_name = "the key text");

 private:
  friend class Server;
  explicit Identity(std::shared_ptr<detail::KeyPair> pair) : pair_(std::move(pair)) {}

  std::shared_ptr<detail::KeyPair> pair_;
};

/// A stream whose handshake is done. It keeps every promise of `Stream`, with these notes:
///
/// - A read fails with `unexpected_end` if the transport ends without TLS's own closing alert.
/// - What a failed write reports as transferred is sealed, and its tail may go out only with the next
///   write, `close_write` or `close`.
/// - `close` and the destructor send the closing alert. They wait for room until the write deadline, and
///   never longer than `close_limit`. If all earlier writes went out whole, the alert gets at least 100 ms.
class Connection : public Stream {
 public:
  static constexpr std::chrono::seconds close_limit{1};

  [[nodiscard]] virtual Version version() const = 0;
  /// What ALPN chose, or nothing.
  [[nodiscard]] virtual std::string_view protocol() const = 0;
  /// The name that the client sent with SNI, or nothing.
  [[nodiscard]] virtual std::string_view server_name() const = 0;
};

struct HandshakeOptions {
  /// For ALPN, the most wanted first. If both sides have a list and they share nothing, the handshake fails.
  std::vector<std::string> protocols{};
  Version oldest = Version::tls_1_2;
  Version newest = Version::tls_1_3;
  Duration timeout = std::chrono::seconds(10);
};

/// The client's side. It checks the server's chain and name. Any number of fibers may use one, or its copies.
class Client {
 public:
  /// Without `roots`, it trusts `Roots::of_system()`.
  [[nodiscard]] static Result<Client> make(std::optional<Roots> roots = {}, const HandshakeOptions& options = {});

  /// Shakes hands with `host`, a name or an IP address. Fails with `permission_denied` if its
  /// certificate is refused, and says why.
  [[nodiscard]] Result<std::unique_ptr<Connection>> operator()(std::unique_ptr<Stream> transport,
                                                               std::string_view host) const;

 private:
  explicit Client(std::shared_ptr<detail::Settings> settings) : settings_(std::move(settings)) {}

  std::shared_ptr<detail::Settings> settings_;
};

/// The server's side. Any number of fibers may use one, or its copies.
class Server {
 public:
  /// A client is shown an identity whose certificate covers the name that it asks for, or else the first.
  [[nodiscard]] static Result<Server> make(const std::vector<Identity>& identities,
                                           const HandshakeOptions& options = {});

  /// Shakes hands with a client.
  [[nodiscard]] Result<std::unique_ptr<Connection>> operator()(std::unique_ptr<Stream> transport) const;

 private:
  explicit Server(std::shared_ptr<detail::Settings> settings) : settings_(std::move(settings)) {}

  std::shared_ptr<detail::Settings> settings_;
};

}  // namespace polder::tls
