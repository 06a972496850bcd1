// The opening handshake, from both sides.
#include <polder/allocating.hpp>
#include <polder/capabilities.hpp>
#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/websocket.hpp>

#include "support/base64.hpp"
#include "support/host.hpp"
#include "support/last_moment.hpp"
#include "support/text.hpp"
#include "websocket/extensions.hpp"
#include "websocket/sha1.hpp"

namespace polder::websocket {

using namespace support;

namespace {

std::string answer_for(std::string_view key) {
  return to_base64(detail::sha1(std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
}

// Sixteen bytes, in base64.
bool is_key(std::string_view key) {
  return key.size() == 24 && key.ends_with("==") && is_made_of(key.substr(0, 22), "+/");
}

bool asks_to_upgrade(const http::Headers& headers) {
  return headers.has_token("Upgrade", "websocket") && headers.has_token("Connection", "upgrade");
}

// Browsers send `Origin`, and attach the user's cookies whatever page asks. Other clients need not send it.
bool allows_origin(const http::Request& request, const Options& options) {
  const auto origin = request.headers().get("Origin");
  if (!origin) return true;
  const Result<http::Url> page = http::Url::parse(*origin);
  const auto is_page = [&](std::string_view url) {
    const Result<http::Url> other = http::Url::parse(url);
    return page && other && other->origin() == page->origin();
  };
  const std::string host(request.headers().get("Host").value_or(""));
  // A plain server may stand behind a proxy that ends TLS.
  return is_page("https://" + host) || (!request.is_secure() && is_page("http://" + host)) ||
         std::ranges::any_of(options.origins,
                             [&](const std::string& each) { return each == "*" || each == *origin || is_page(each); });
}

std::string choose_protocol(const http::Headers& headers, const Options& options) {
  for (const std::string& wanted : options.protocols) {
    for (std::string_view offers : headers.get_all("Sec-WebSocket-Protocol")) {
      while (!offers.empty()) {
        if (trim(take_until(offers, ',')) == wanted) return wanted;
      }
    }
  }
  return {};
}

// Then the server has nothing to report: the socket itself failed, or a send met the peer's close.
bool is_caused_by_peer(const Error& error, const Socket& socket) {
  if (socket.is_open() || error == Errc::exception || error == Errc::out_of_memory) return false;
  return !socket.peer_closing() || error == Errc::closed || error == Errc::broken_pipe ||
         error == Errc::connection_reset || error == Errc::connection_aborted;
}

Result<> check_answer(const http::Reply& reply, std::string_view key, const Options& options) {
  const http::Headers& headers = reply.headers();
  if (reply.status() != 101) {
    return fail(Errc::protocol_error, "the server answered with status " + std::to_string(reply.status()));
  }
  const auto is_only = [&](std::string_view name, auto matches) {
    const auto values = headers.get_all(name);
    return values.size() == 1 && matches(values.front());
  };
  if (!headers.has_token("Connection", "upgrade") ||
      !is_only("Upgrade", [](std::string_view value) { return equals_ignoring_case(value, "websocket"); }) ||
      !is_only("Sec-WebSocket-Accept", [&](std::string_view value) { return value == answer_for(key); })) {
    return fail(Errc::protocol_error, "the server's answer is not that of a WebSocket");
  }
  const auto was_offered = [&](std::string_view protocol) {
    return std::ranges::count(options.protocols, protocol) != 0;
  };
  if ((headers.get("Sec-WebSocket-Extensions") &&
       !(options.compresses && is_only("Sec-WebSocket-Extensions", detail::agrees_to_offer))) ||
      (headers.get("Sec-WebSocket-Protocol") && !is_only("Sec-WebSocket-Protocol", was_offered))) {
    return fail(Errc::protocol_error, "the server chose an extension or subprotocol that was not offered");
  }
  return {};
}

// Gives nothing if it has answered with a refusal. This and the next are out of line, so that their frames are not
// under the handler's for hours.
[[gnu::noinline]] Result<std::optional<Socket>> shake_hands(const http::Request& request, http::Response& response,
                                                            const Options& offered) {
  const auto refuse = [&](unsigned status, std::string_view cause) -> Result<std::optional<Socket>> {
    POLDER_TRY(response.send_status(status, cause));
    return std::nullopt;
  };
  const http::Headers& headers = request.headers();
  if (this_host() == Host::wasihttp && !headers.get("Upgrade"))  // It hides that field.
    return refuse(501, "this server's host cannot switch protocols, so it has no WebSocket");
  if (!asks_to_upgrade(headers) || headers.get("Sec-WebSocket-Version") != "13") {
    POLDER_TRY(response.headers().set("Upgrade", "websocket"));
    POLDER_TRY(response.headers().set("Connection", "Upgrade"));
    POLDER_TRY(response.headers().set("Sec-WebSocket-Version", "13"));
    return refuse(426, "this path speaks only WebSocket, version 13");
  }
  const auto keys = headers.get_all("Sec-WebSocket-Key");
  if (request.method() != "GET" || request.is_http_1_0() || request.body_size() != 0U || keys.size() != 1 ||
      !is_key(keys.front())) {
    return refuse(400, "the WebSocket handshake is malformed");
  }
  if (!allows_origin(request, offered)) return refuse(403, "pages of that origin may not connect");

  std::string protocol = choose_protocol(headers, offered);
  if (!protocol.empty()) POLDER_TRY(response.headers().set("Sec-WebSocket-Protocol", protocol));
  POLDER_TRY(response.headers().set("Sec-WebSocket-Accept", answer_for(keys.front())));
  const auto deflate = offered.compresses ? detail::accept_deflate(headers) : std::nullopt;
  if (deflate) POLDER_TRY(response.headers().set("Sec-WebSocket-Extensions", deflate->answer));
  Options agreed = offered;
  agreed.compresses = deflate.has_value();
  POLDER_TRY_ASSIGN(auto stream, response.switch_protocol("websocket"));
  return Socket(std::move(stream), Socket::Side::server, agreed, std::move(protocol),
                deflate ? deflate->window_bits : 0);
}

[[gnu::noinline]] Result<> close_after(Result<> talked, Socket& socket, bool is_going_away) {
  if (is_going_away && !talked && talked.error() == Errc::cancelled) talked = {};
  if (is_cancelled()) {
    support::send_despite_cancel([&] { return socket.close({1001}); });
    return talked;
  }
  const bool is_routine = !talked && is_caused_by_peer(talked.error(), socket);
  static_cast<void>(socket.close({is_going_away ? std::uint16_t{1001}
                                  : talked      ? std::uint16_t{1000}
                                                : std::uint16_t{1011}}));
  return is_routine ? Result<>() : talked;
}

}  // namespace

http::Handler handler(std::function<Result<>(http::Request&, Socket&)> talk, Options options) {
  return [talk = std::move(talk), options = std::move(options)](http::Request& request,
                                                                http::Response& response) -> Result<> {
    POLDER_TRY_ASSIGN(std::optional<Socket> socket, shake_hands(request, response, options));
    if (!socket) return {};
    bool is_going_away = false;
    const auto close_at_shutdown = [&]() -> Result<> {
      POLDER_TRY(request.wait_for_shutdown());
      is_going_away = true;
      static_cast<void>(socket->close_when_idle({1001}));
      return {};
    };
    Result<> talked = with_watcher([&] { return request.when_shutting_down(); }, close_at_shutdown,
                                   [&] { return catching([&] { return talk(request, *socket); }); });
    return close_after(std::move(talked), *socket, is_going_away);
  };
}

Result<Socket> connect(const http::Client& client, std::string_view url, const Options& options,
                       http::Headers headers) {
  return allocating([&]() -> Result<Socket> {
    std::array<std::byte, 16> nonce{};
    if (!fill_with_entropy(nonce)) return fail(Errc::io_error, "the host gives no random bytes");
    const std::string key = to_base64(nonce);
    POLDER_TRY(headers.set("Connection", "Upgrade"));
    POLDER_TRY(headers.set("Upgrade", "websocket"));
    POLDER_TRY(headers.set("Sec-WebSocket-Version", "13"));
    POLDER_TRY(headers.set("Sec-WebSocket-Key", key));
    std::string offers;
    for (const std::string& protocol : options.protocols) {
      if (!is_token(protocol)) return fail(Errc::invalid_argument, "a subprotocol's name is one word");
      offers.append(offers.empty() ? "" : ", ").append(protocol);
    }
    if (!offers.empty()) POLDER_TRY(headers.set("Sec-WebSocket-Protocol", offers));
    if (options.compresses) POLDER_TRY(headers.set("Sec-WebSocket-Extensions", detail::deflate_offer));

    POLDER_TRY_ASSIGN(
        http::Reply reply,
        client.send({.url = std::string(url), .headers = std::move(headers), .follows_redirects = false}));
    if (const Result<> checked = check_answer(reply, key, options); !checked) {
      return fail(checked.error().during("open a WebSocket to", reply.url().authority()));
    }
    POLDER_TRY_ASSIGN(auto stream, reply.take_connection());
    Options agreed = options;
    agreed.compresses = reply.headers().get("Sec-WebSocket-Extensions").has_value();
    return Socket(std::move(stream), Socket::Side::client, agreed,
                  std::string(reply.headers().get("Sec-WebSocket-Protocol").value_or("")));
  });
}

}  // namespace polder::websocket
