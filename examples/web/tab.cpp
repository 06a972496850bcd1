// The program behind the demo page: a chat client, a crowd of connections, and reports on its own fibers.
// The page writes commands to standard input, a line each: `join NAME`, `say TEXT`, `crowd COUNT` and `wake`.
#include <charconv>
#include <polder/polder.hpp>
#include <string>

#include "../command_line.hpp"
#include "chat_client.hpp"
#include "crowd.hpp"
#include "report.hpp"

namespace {

using namespace std::chrono_literals;
using example::ChatClient;
using example::Crowd;

constexpr auto period = 50ms;
constexpr double ping_chance = 0.015;  // In each period, so about every three seconds.

polder::Result<> obey(std::string_view line, ChatClient& chat, Crowd& crowd) {
  const std::string_view command = line.substr(0, line.find(' '));
  const std::string text(line.substr(std::min(command.size() + 1, line.size())));
  if (command == "join") return chat.join(text);
  if (command == "say") return chat.say(text);
  if (command == "wake") {
    crowd.ping(1);
    return {};
  }
  if (command != "crowd")
    return polder::fail(polder::Errc::invalid_argument, "unknown command " + std::string(command));
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error == std::errc() && *end == '\0' && size <= Crowd::largest) return crowd.resize(size);
  return polder::fail(polder::Errc::invalid_argument,
                      "a crowd has 0 to " + std::to_string(Crowd::largest) + " members");
}

template <class Step>
polder::Result<> repeat(Step step) {
  for (polder::Ticker ticker(period);;) {
    POLDER_TRY(ticker.wait());
    step();
  }
}

polder::Result<> serve_page(const std::string& chat_server, const std::string& echo_server) {
  ChatClient chat(chat_server);
  Crowd crowd(echo_server);
  const auto ping = [&] { crowd.ping(ping_chance); };
  const auto draw = [&] { example::report("picture", example::describe_runtime(crowd.connections())); };
  polder::Group background;
  POLDER_TRY(background.spawn([&] { return repeat(ping); }, {.name = "pinger"}));
  POLDER_TRY(background.spawn([&] { return repeat(draw); }, {.name = "picture"}));

  POLDER_TRY_ASSIGN(polder::HostStream input, polder::open_standard_input());
  for (polder::BufferedReader commands(input);;) {
    POLDER_TRY_ASSIGN(const auto line, commands.read_line());
    if (!line) return {};
    if (line->empty()) continue;
    if (const auto done = obey(*line, chat, crowd); !done) example::report("problem", done.error().message());
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string chat_server;
  std::string echo_server;
  example::parse_command_line(argc, argv, "tab: the program behind the demo page",
                              {{"--chat", "HOST:PORT", "a chat server", &chat_server, true},
                               {"--echo", "HOST:PORT", "an echo server, for the crowd", &echo_server, true}});
  return polder::run([&] { return serve_page(chat_server, echo_server); });
}
