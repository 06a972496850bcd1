#include <polder/allocating.hpp>
#include <polder/group.hpp>
#include <polder/http/copy.hpp>
#include <polder/http/proxy.hpp>

#include "http/handlers/proxy_paths.hpp"
#include "http/host/host_http.hpp"
#include "http/message/authority.hpp"
#include "http/message/fields.hpp"
#include "support/text.hpp"

namespace polder::http {

using namespace support;

namespace {

/// Copies the fields that are meant for the other end, as far as they are `wanted`.
template <class Wanted>
void pass_on(const Headers& from, Headers& to, Wanted wanted) {
  std::vector<std::string_view> listed;
  for (std::string_view list : from.get_all("Connection")) {
    while (!list.empty()) listed.push_back(trim(take_until(list, ',')));
  }
  std::ranges::sort(listed, less_ignoring_case);
  for (const auto [name, value] : from) {
    if (detail::is_hop_by_hop(name) || is_one_of(name, {"Proxy-Authorization", "Proxy-Authenticate"}) ||
        !wanted(name) || std::ranges::binary_search(listed, name, less_ignoring_case))
      continue;
    detail::TrustedFields::add(to, name, value);
  }
}

// Some upstreams read `_` as `-`.
bool is_about_forwarding(std::string_view name) {
  constexpr std::string_view prefix = "x-forwarded-";
  const auto plain = [](char letter) { return letter == '_' ? '-' : to_lower(letter); };
  return equals_ignoring_case(name, "Forwarded") ||
         std::ranges::equal(name.substr(0, prefix.size()), prefix, {}, plain);
}

// An upstream that merges trailers into the head must not find there what the head could not have held.
Headers trailers_to_pass(const Request& request) {
  Headers trailers;
  pass_on(request.trailers(), trailers, [](std::string_view name) {
    return !is_about_forwarding(name) && !is_one_of(name, {"Host", "Authorization", "Content-Length"});
  });
  return trailers;
}

Result<> add_forwarding(const Request& request, Headers& headers) {
  const std::optional<Address> peer = request.peer();
  const std::string client = peer ? peer->host() : "unknown";
  const std::string_view scheme = request.is_secure() ? "https" : "http";
  const auto host = request.headers().get("Host");
  std::string element = peer && peer->family() == Family::ipv6 ? "for=\"[" + client + "]\"" : "for=" + client;
  if (host && !host->contains('"') && !host->contains('\\')) append_all(element, ";host=\"", *host, "\"");
  append_all(element, ";proto=", scheme);
  detail::TrustedFields::add(headers, "Forwarded", element);

  std::string clients;
  for (const std::string_view earlier : headers.get_all("X-Forwarded-For")) append_all(clients, earlier, ", ");
  POLDER_TRY(headers.set("X-Forwarded-For", clients + client));
  if (host && !headers.get("X-Forwarded-Host")) detail::TrustedFields::add(headers, "X-Forwarded-Host", *host);
  if (!headers.get("X-Forwarded-Proto")) detail::TrustedFields::add(headers, "X-Forwarded-Proto", scheme);
  return {};
}

// A failure in one direction aborts both streams, so that neither end takes it for a clean close.
Result<> tunnel(Stream& client, Stream& upstream) {
  const auto pump = [](Stream& from, Stream& to) -> Result<> {
    POLDER_TRY(polder::copy(from, to));
    return to.close_write();
  };
  Group pumps;
  POLDER_TRY(pumps.spawn([&] { return pump(client, upstream); }, {.name = "tunnel up"}));
  POLDER_TRY(pumps.spawn([&] { return pump(upstream, client); }, {.name = "tunnel down"}));
  if (pumps.join()) return {};
  client.abort();
  upstream.abort();
  return {};
}

class ReverseProxy {
 public:
  ReverseProxy(Url upstream, ProxyOptions options)
      : options_(std::move(options)),
        client_(options_.client),
        upstream_(std::move(upstream)),
        origin_(upstream_.origin()),
        paths_(upstream_, options_.strip_prefix) {}

  Result<> operator()(Request& request, Response& response) const {
    return allocating([&] { return answer(request, response); });
  }

 private:
  Result<> answer(Request& request, Response& response) const {
    if (const Result<> checked = paths_.check(request.target(), request.route()); !checked)
      return response.send_status(400, checked.error().message());
    POLDER_TRY_ASSIGN(ClientRequest sent, translate(request));
    // The client gets `100 Continue` from the first read of its body, once the upstream has asked for that.
    sent.on_interim = [&response](unsigned status, const Headers& received) {
      Headers passed;
      pass_on(received, passed, [](std::string_view) { return true; });
      return status == 100 ? Result<>() : response.send_interim(status, passed);
    };
    if (options_.rewrite) POLDER_TRY(options_.rewrite(request, sent));

    Headers own_fields = response.headers();
    Result<> relayed = relay(std::move(sent), request.version(), response);
    if (relayed || relayed.error() == Errc::cancelled) return relayed;
    response.headers() = std::move(own_fields);
    return response.fail_with(relayed.error() == Errc::timed_out ? 504 : 502, std::move(relayed).error());
  }

  Result<ClientRequest> translate(Request& request) const {
    const Headers& received = request.headers();
    ClientRequest sent{.method = std::string(request.method()),
                       .url = origin_,
                       .follows_redirects = false,
                       .target = paths_.to_upstream(request.target()),
                       .adds_defaults = false};
    pass_on(received, sent.headers, [this](std::string_view name) {
      if (is_about_forwarding(name)) return options_.trusts_forwarded;
      return equals_ignoring_case(name, "Host") ? options_.keeps_host : !equals_ignoring_case(name, "HTTP2-Settings");
    });
    POLDER_TRY(add_forwarding(request, sent.headers));
    if (!upstream_.credentials.empty())
      POLDER_TRY(sent.headers.set("Authorization", detail::basic_authorization(upstream_.credentials)));
    if (received.has_token("TE", "trailers")) {
      POLDER_TRY(sent.headers.set("TE", "trailers"));
      POLDER_TRY(sent.headers.add("Connection", "TE"));
    }
    // A tunnel of HTTP/2 would carry requests past whatever guards this handler.
    if (request.version() == Version::http_1_1 && detail::asks_to_upgrade(received) &&
        !received.has_token("Upgrade", "h2c")) {
      for (const std::string_view protocols : received.get_all("Upgrade"))
        POLDER_TRY(sent.headers.add("Upgrade", protocols));
      POLDER_TRY(sent.headers.add("Connection", "Upgrade"));
      // A WebSocket server lets in only the pages of its own `Host`, so it must see the one that the page used.
      if (const auto host = received.get("Host"); host && received.get("Origin"))
        POLDER_TRY(sent.headers.set("Host", *host));
    }
    if (request.version() == Version::http_2 && detail::is_grpc(received)) {
      sent.version = Version::http_2;
      sent.header_timeout = sent.body_timeout = Duration::forever();  // It may be quiet, and has its own deadline.
    }
    // HTTP/1.0 has no expectations, and a request with no body has no use for one.
    if (request.is_http_1_0() || request.body_size() == 0U) sent.headers.remove("Expect");

    if (request.body_size() != 0U) {
      sent.body_source = [&request](std::span<std::byte> into) { return request.read(into); };
      sent.body_size = request.body_size();
      if (!sent.body_size || received.get("Trailer")) sent.trailers = [&request] { return trailers_to_pass(request); };
    }
    return sent;
  }

  Result<> relay(ClientRequest sent, Version spoken, Response& response) const {
    POLDER_TRY_ASSIGN(Reply reply, client_.send(std::move(sent)));
    Headers& headers = response.headers();
    pass_on(reply.headers(), headers, [](std::string_view) { return true; });
    if (reply.status() == 101) {
      POLDER_TRY_ASSIGN(const auto upstream, reply.take_connection());
      POLDER_TRY_ASSIGN(const auto client, response.switch_protocol(*reply.headers().get("Upgrade")));
      return tunnel(*client, *upstream);
    }
    response.set_status(reply.status());
    // The upstream knows itself by another name, and perhaps another path, than the client does.
    for (const auto* name : {"Location", "Content-Location"}) {
      if (const auto mended = paths_.to_client(headers.get(name).value_or(""))) POLDER_TRY(headers.set(name, *mended));
    }
    if (const auto size = headers.get("Content-Length"); size && !parse_unsigned(*size))
      headers.remove("Content-Length");
    if (!headers.get("Content-Type")) POLDER_TRY(headers.set("Content-Type", ""));
    const bool has_room_for_trailers =
        spoken == Version::http_2 || !headers.get("Content-Length") || headers.get("Trailer");
    POLDER_TRY(copy(reply, response));
    pass_on(reply.trailers(), response.trailers(), [&](std::string_view) { return has_room_for_trailers; });
    // The upload ends before an empty answer begins, or its wait would flush the head. That must end the stream itself,
    // if it has gRPC's status.
    static_cast<void>(Reply(std::move(reply)));
    return response.write("");
  }

  ProxyOptions options_;
  Client client_;
  Url upstream_;
  std::string origin_;
  detail::ProxyPaths paths_;
};

}  // namespace

Result<Handler> reverse_proxy(std::string_view upstream, ProxyOptions options) {
  POLDER_TRY_ASSIGN(Url url, Url::parse(upstream));
  if (url.target.contains('?')) return fail(Errc::invalid_argument, "the upstream's URL may have no query");
  if (url.is_secure && !options.client.secure && !detail::sends_through_host(options.client))
    return fail(Errc::invalid_argument,
                "for an https upstream, set ProxyOptions::client.secure to a polder::tls::Client");
  options.strip_prefix.resize(options.strip_prefix.find_last_not_of('/') + 1);
  if (!options.strip_prefix.empty() && !options.strip_prefix.starts_with('/'))
    return fail(Errc::invalid_argument, "strip_prefix starts with a slash");
  if (!options.client.proxy) options.client.proxy = "";
  return allocating([&]() -> Result<Handler> { return ReverseProxy(std::move(url), std::move(options)); });
}

}  // namespace polder::http
