// Calls echo.Echo: Say with a text, and then Chat with one word of it at a time.
#include <polder/grpc.hpp>
#include <polder/polder.hpp>
#include <sstream>

#include "../command_line.hpp"

namespace {

namespace grpc = polder::grpc;
using namespace std::chrono_literals;
using polder::Result;

// A protobuf message whose first field is this text, of under 128 bytes.
std::string message_with(std::string_view text) {
  return std::string{'\x0A', static_cast<char>(text.size())}.append(text);
}

void print(const char* method, std::string message) { std::printf("%s: %s\n", method, message.erase(0, 2).c_str()); }

Result<> talk(const grpc::Client& client, const std::string& text) {
  POLDER_TRY_ASSIGN(const std::string said, client.call("/echo.Echo/Say", message_with(text)));
  print("Say", said);

  POLDER_TRY_ASSIGN(grpc::ClientCall chat, client.start("/echo.Echo/Chat"));
  for (std::istringstream words(text);;) {  // Each word waits for the answer to the one before.
    if (std::string word; words >> word) {
      POLDER_TRY(chat.send(message_with(word)));
    } else {
      chat.close_send();
    }
    POLDER_TRY_ASSIGN(const auto answer, chat.receive());
    if (!answer) return {};
    print("Chat", *answer);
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

  return polder::run([&] { return polder::with_timeout(10s, [&] { return talk(grpc::Client(url), text); }); });
}
