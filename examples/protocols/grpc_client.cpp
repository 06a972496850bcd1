// Calls echo.Echo: Say with a text, and then Chat with one word of it at a time.
#include <polder/polder.hpp>

#include "../command_line.hpp"
#include "grpc.hpp"

namespace {

namespace http = polder::http;
using polder::Result;

constexpr std::chrono::seconds patience(10);

// A protobuf message whose first field is this text, of under 128 bytes.
std::string message_with(std::string_view text) {
  return std::string{'\x0A', static_cast<char>(text.size())}.append(text);
}

Result<http::Reply> call(const http::Client& client, http::ClientRequest request) {
  request.method = "POST";
  POLDER_TRY(request.headers.set("Content-Type", "application/grpc"));
  POLDER_TRY(request.headers.set("TE", "trailers"));
  POLDER_TRY(request.headers.set("grpc-timeout", std::to_string(patience.count()) + "S"));
  return client.send(std::move(request));
}

// Prints the next message, and says whether there was one. After the last comes the status.
Result<bool> print_next(http::Reply& reply, const char* method) {
  if (reply.status() != 200)
    return polder::fail(polder::Errc::protocol_error, "HTTP status " + std::to_string(reply.status()));
  POLDER_TRY_ASSIGN(const auto message, grpc::read_message(reply));
  if (message)
    return std::printf("%s: %s\n", method, message->substr(std::min<std::size_t>(2, message->size())).c_str()) >= 0;
  const http::Headers& last = reply.trailers().empty() ? reply.headers() : reply.trailers();
  const std::string status(last.get("grpc-status").value_or("none"));
  if (status == "0") return false;
  return polder::fail(
      polder::Errc::protocol_error,
      "gRPC status " + status + ": " + http::percent_decode(last.get("grpc-message").value_or("")).value_or(""));
}

Result<> say(const http::Client& client, const std::string& url, std::string_view text) {
  POLDER_TRY_ASSIGN(auto reply,
                    call(client, {.url = url + "/echo.Echo/Say", .body = grpc::framed(message_with(text))}));
  POLDER_TRY(print_next(reply, "Say"));
  POLDER_TRY(print_next(reply, "Say"));
  return {};
}

// Each word waits for the answer to the one before.
Result<> chat(const http::Client& client, const std::string& url, std::string_view text) {
  auto [near, far] = polder::memory_stream_pair();
  const auto send_word = [&text, &to_send = *near]() -> Result<> {
    if (text.empty()) return to_send.close_write();
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    return to_send.write_all(grpc::framed(message_with(word)));
  };
  POLDER_TRY(send_word());
  const auto source = [&sent = *far](std::span<std::byte> into) { return sent.read(into); };
  POLDER_TRY_ASSIGN(auto reply, call(client, {.url = url + "/echo.Echo/Chat", .body_source = source}));
  for (;;) {
    POLDER_TRY_ASSIGN(const bool goes_on, print_next(reply, "Chat"));
    if (!goes_on) return {};
    POLDER_TRY(send_word());
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string url;
  std::string text = "hello from Polder";
  example::parse_command_line(argc, argv, "grpc_client: calls echo.Echo, and prints its answers",
                              {{"--to", "URL", "the server, such as http://127.0.0.1:9000", &url, true},
                               {"--text", "TEXT", "what to say, in under 128 bytes", &text}});
  if (text.size() >= 128) example::refuse("--text has 128 bytes or more");
  if (url.ends_with('/')) url.pop_back();

  return polder::run([&]() -> Result<> {
    const http::Client client({.version = http::Version::http_2});
    POLDER_TRY(polder::with_timeout(patience, [&] { return say(client, url, text); }));
    return polder::with_timeout(patience, [&] { return chat(client, url, text); });
  });
}
