#include "tls/handshake.hpp"

#include <polder/fiber.hpp>

#include "support/linger.hpp"
#include "tls/verification.hpp"

namespace polder::tls::detail {

namespace {

Result<> fill(BufferedReader& input) {
  POLDER_TRY_ASSIGN(const std::size_t count, input.fill());
  if (count == 0) return fail(Errc::unexpected_end, "the peer ended the connection without closing TLS");
  return {};
}

// Waits for the client's first bytes. Those of TLS start with no letter, and those of HTTP with a word in capitals.
Result<bool> starts_as_http(BufferedReader& input) {
  constexpr std::size_t longest_method = 20;
  for (;;) {
    POLDER_TRY(fill(input));
    const std::string_view start = as_text(input.buffered());
    const std::size_t end = start.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (end != std::string_view::npos) return end > 0 && start[end] == ' ';
    if (start.size() > longest_method) return false;
  }
}

Result<> answer_plain_http(Link& link) {
  constexpr std::string_view body = "This port takes HTTPS, and the request was plain HTTP. Use https:// in the URL.\n";
  std::string answer = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\nContent-Length: " +
                       std::to_string(body.size()) + "\r\n\r\n";
  if (!as_text(link.input.buffered()).starts_with("HEAD ")) answer += body;
  return link.transport->write_all(answer);
}

bool has_left(BufferedReader& input) {
  const Result<std::size_t> count = input.try_fill();
  return count ? *count == 0 : count.error() == Errc::connection_reset;
}

// It starts with a turn.
Result<> exchange_flights(Link& link, Admission::Place& place) {
  Engine& engine = *link.engine;
  const bool is_server = SSL_is_server(engine.ssl()) == 1;
  if (is_server) {
    POLDER_TRY_ASSIGN(const Bytes hello, link.receive());
    engine.feed(hello);
  }
  for (bool is_first = true;; is_first = false) {
    const Step step = engine.shake_hands();
    place.end_turn();
    if (step == Step::needs_system) {
      POLDER_TRY(ask_system(engine.ssl()));
      POLDER_TRY(place.wait_for_turn());
      continue;
    }
    // All that is left for such a server to send is a ticket, which goes with its first write. A client that only
    // writes would leave it unread, and then its close would be a reset, which destroys what has not arrived yet.
    if (step == Step::done && is_server && SSL_version(engine.ssl()) == TLS1_3_VERSION) return {};

    // After a failure, this is the alert that tells the peer why.
    Result<> sent =
        engine.output().empty() ? Result<>() : link.transport->write_all(std::exchange(engine.output(), {}).bytes());
    if (const auto& failure = engine.failure()) return fail(*failure);
    if (step == Step::done || !sent) return sent;

    POLDER_TRY_ASSIGN(const Bytes input, link.receive());
    if (is_first && !is_server && as_text(input).starts_with("HTTP/")) {
      return fail(Errc::protocol_error, "the server answered in plain HTTP");
    }
    engine.feed(input);
    POLDER_TRY(place.wait_for_turn());
  }
}

Result<> enter_and_exchange(Link& link, const EngineMaker& make_engine, Admission::Place& place) {
  POLDER_TRY(place.enter());
  if (place.has_waited_long() && has_left(link.input))
    return fail(Errc::unexpected_end, "the peer has left while it waited for its turn");
  POLDER_TRY_ASSIGN(link.engine, make_engine());
  return exchange_flights(link, place);
}

Result<> shake_hands_in_turns(Link& link, const EngineMaker& make_engine, Admission& admission) {
  Admission::Place place(admission, *link.transport);
  Result<> shaken = enter_and_exchange(link, make_engine, place);
  if (!shaken && !(link.engine && link.engine->failure())) place.note_given_up();
  POLDER_TRY(place.leave());
  return shaken;
}

}  // namespace

Result<Bytes> Link::receive() {
  if (input.buffered().empty()) POLDER_TRY(fill(input));
  const Bytes bytes = input.buffered();
  input.consume(bytes.size());
  return bytes;
}

Result<> shake_hands_as_client(Link& link, const EngineMaker& make_engine, Admission& admission, Duration timeout) {
  return with_timeout(timeout, [&] { return shake_hands_in_turns(link, make_engine, admission); });
}

Result<> shake_hands_as_server(Link& link, const EngineMaker& make_engine, Admission& admission, Duration timeout) {
  bool is_http = false;
  Result<> shaken = with_timeout(timeout, [&]() -> Result<> {
    POLDER_TRY_ASSIGN(is_http, starts_as_http(link.input));
    if (!is_http) return shake_hands_in_turns(link, make_engine, admission);
    POLDER_TRY(answer_plain_http(link));
    return fail(Errc::protocol_error, "the client sent plain HTTP");
  });
  // A request may be on its way, since a client of TLS 1.3 does not wait to hear that it was accepted.
  if (is_http || (link.engine && link.engine->failure())) {
    link.engine.reset();
    support::linger(*link.transport);
  }
  return shaken;
}

}  // namespace polder::tls::detail
