#pragma once

#include <optional>
#include <polder/polder.hpp>
#include <string>
#include <utility>

#include "report.hpp"

namespace example {

/// A seat in the room of `chat.cpp`. It reports `joined`, each line as `heard`, and then why it `left`.
class ChatClient {
 public:
  explicit ChatClient(std::string server) : server_(std::move(server)) {}

  polder::Result<> join(std::string name) {
    listener_.reset();
    const auto attend = [this, name = std::move(name)] {
      const polder::Result<> ended = listen_as(name);
      stream_.close();
      report("left", ended ? "the server closed the connection" : ended.error().message());
    };
    POLDER_TRY_ASSIGN(listener_, polder::spawn(attend, {.name = "chat"}));
    return {};
  }

  polder::Result<> say(const std::string& text) {
    stream_.set_write_deadline(std::chrono::seconds(5));
    return stream_.write_all(text + "\n");
  }

 private:
  polder::Result<> listen_as(const std::string& name) {
    POLDER_TRY_ASSIGN(stream_, polder::dial(server_));
    polder::BufferedReader reader(stream_);
    POLDER_TRY(reader.read_line());  // It asks for the name.
    POLDER_TRY(say(name));
    report("joined", name);
    for (;;) {
      POLDER_TRY_ASSIGN(const auto line, reader.read_line());
      if (!line) return {};
      report("heard", *line);
    }
  }

  std::string server_;
  polder::TcpStream stream_;
  std::optional<polder::Task<>> listener_;
};

}  // namespace example
