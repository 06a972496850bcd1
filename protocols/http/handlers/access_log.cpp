#include <cstdio>
#include <polder/blocking.hpp>
#include <polder/fiber.hpp>
#include <polder/http/format.hpp>
#include <polder/http/middleware.hpp>

#include "http/message/dates.hpp"
#include "support/text.hpp"

namespace polder::http {

namespace {

constexpr std::size_t longest_logged_field = 4096;

// Clients choose much of a line, and may neither end a field nor speak to a terminal.
void append_quoted(std::string& line, std::string_view text) {
  line += " \"";
  for (const char letter : text.substr(0, longest_logged_field)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte > 0x7E || letter == '"' || letter == '\\') {
      line.append(byte < 0x10 ? "\\x0" : "\\x").append(support::Digits(byte, 16).view());
    } else {
      line += letter;
    }
  }
  line += '"';
}

// From `Sun, 06 Nov 1994 08:49:37 GMT` to `[06/Nov/1994:08:49:37 +0000]`.
std::string log_time() {
  std::string time(detail::DateText(detail::wall_time()).view().substr(5, 20));
  time[2] = time[6] = '/';
  time[11] = ':';
  return "[" + time + " +0000]";
}

std::string log_line(const Request& request, const Outcome& outcome) {
  std::string line = (request.peer() ? request.peer()->host() : "-") + " - - " + log_time();
  const std::string first_line = std::string(request.method())
                                     .append(" ")
                                     .append(request.target())
                                     .append(" " + Printer<Version>::text(request.version()));
  append_quoted(line, request.method().empty() ? "-" : first_line);
  line.append(" ").append(std::to_string(outcome.status)).append(" ").append(std::to_string(outcome.bytes_sent));
  append_quoted(line, request.headers().get("Referer").value_or("-"));
  append_quoted(line, request.headers().get("User-Agent").value_or("-"));
  const auto milliseconds = outcome.duration / std::chrono::milliseconds(1);
  line.append(" ")
      .append(std::to_string(milliseconds / 1000))
      .append(".")
      .append(std::to_string(1000 + milliseconds % 1000), 1);
  if (outcome.error) append_quoted(line, outcome.error->message());
  return line;
}

void print_line(std::string_view line) {
  const auto print = [line] {
    std::printf("%.*s\n", static_cast<int>(line.size()), line.data());
    std::fflush(stdout);
  };
  static_cast<void>(shielded([&] { return blocking(print); }));
}

}  // namespace

Observer access_log(std::function<void(std::string_view line)> write) {
  if (!write) write = print_line;
  return
      [write = std::move(write)](const Request& request, const Outcome& outcome) { write(log_line(request, outcome)); };
}

}  // namespace polder::http
