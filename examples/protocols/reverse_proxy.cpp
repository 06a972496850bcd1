// Passes every request, and WebSockets, to another server.
#include <polder/http.hpp>
#include <polder/tls.hpp>

#include "../server.hpp"

namespace http = polder::http;
namespace tls = polder::tls;

int main(int argc, char** argv) {
  std::string address;
  std::string to;
  std::string ca;
  std::string certificates;
  std::string key;
  example::parse_command_line(argc, argv, "reverse_proxy: passes every HTTP request to another server",
                              {example::listen_flag(address),
                               {"--to", "URL", "that server", &to, true},
                               {"--ca", "FILE", "for an https one, trust these PEM roots, not the system's", &ca},
                               {"--cert", "FILE", "serve HTTPS with this PEM certificate chain", &certificates},
                               {"--key", "FILE", "the certificate's PEM key", &key}});
  if (certificates.empty() != key.empty()) example::refuse("--cert and --key go together");

  return polder::run([&]() -> polder::Result<> {
    http::ProxyOptions upstream;
    POLDER_TRY_ASSIGN(const http::Url url, http::Url::parse(to));
    if (url.is_secure &&
        (polder::supports(polder::Capability::dial) || !ca.empty())) {  // Or else the host does the TLS.
      POLDER_TRY_ASSIGN(const auto roots, ca.empty() ? tls::Roots::of_system() : tls::Roots::load(ca));
      POLDER_TRY_ASSIGN(upstream.client.secure, tls::Client::make(roots));
    }
    POLDER_TRY_ASSIGN(const http::Handler proxy, http::reverse_proxy(to, upstream));

    http::ServerOptions options;
    if (!key.empty()) {
      POLDER_TRY_ASSIGN(const auto identity, tls::Identity::load(certificates, key));
      POLDER_TRY_ASSIGN(options.secure, tls::Server::make({identity}));
    }
    return example::listen_until_signalled(
        address, [&](polder::TcpListener& listener) { return http::serve(listener, proxy, options); });
  });
}
