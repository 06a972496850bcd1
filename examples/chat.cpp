// A chat room for `nc`. A client's first line is its name, and each later line goes to everybody.
//
// Each member has an outbox and a fiber that writes it out, so speaking never waits for a listener.
// A member who lets the outbox fill is dropped.
#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <polder/polder.hpp>
#include <string>
#include <utility>

#include "chat_text.hpp"
#include "goodbye.hpp"
#include "server.hpp"

namespace {

using namespace std::chrono_literals;
using Message = std::shared_ptr<const std::string>;

constexpr std::size_t longest_line = 4096;
constexpr std::string_view line_too_long = "* a line has at most 4096 bytes\n";
constexpr std::size_t longest_name = 32;  // In characters.

struct Member {
  polder::TcpStream& stream;
  std::string name;
  polder::Channel<Message> outbox{4096};
};

class Room {
 public:
  /// Keeps a member in the room for as long as it lives, unless another has that name.
  class Seat {
   public:
    Seat(Room& room, Member& member) : room_(room) {
      const std::lock_guard guard(room_.mutex_);
      const auto [place, is_new] = room_.members_.emplace(example::essence(member.name), &member);
      if (!is_new) return;
      place_ = place;
      room_.post("* " + member.name + " joined");
    }
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat() {
      if (!place_) return;
      const std::lock_guard guard(room_.mutex_);
      const Member* member = room_.members_.extract(*place_).mapped();
      room_.post("* " + member->name + " left");
    }

    [[nodiscard]] bool was_free() const { return place_.has_value(); }

   private:
    Room& room_;
    std::optional<std::map<std::string, Member*>::iterator> place_;
  };

  void say(const std::string& line) {
    const std::lock_guard guard(mutex_);
    post(line);
  }

 private:
  void post(const std::string& line) {
    const auto message = std::make_shared<const std::string>(line + "\n");
    for (const auto& [name, member] : members_) {
      if (!member->outbox.try_send(message)) member->stream.close();
    }
  }

  polder::Mutex mutex_;
  std::map<std::string, Member*> members_;
};

polder::Result<> write_outbox(Member& member) {
  while (const auto first = member.outbox.receive()) {
    // One write for all that is waiting lets a listener keep up with many speakers.
    std::string batch = **first;
    while (batch.size() < 65536) {
      const auto next = member.outbox.try_receive();
      if (!next) break;
      batch += **next;
    }
    POLDER_TRY(member.stream.write_all(batch));
  }
  return {};
}

// The next line that has something on it, or nothing at the end.
polder::Result<std::optional<std::string>> read_text(polder::BufferedReader& reader) {
  for (;;) {
    POLDER_TRY_ASSIGN(const auto line, reader.read_line());
    if (!line) return std::nullopt;
    if (std::string text = example::printable(*line); text.find_first_not_of(" \t") != std::string::npos) return text;
    POLDER_TRY(polder::yield());
  }
}

// The member's name, without the blanks around it, or nothing at the end.
polder::Result<std::optional<std::string>> read_name(polder::BufferedReader& reader) {
  POLDER_TRY_ASSIGN(auto name, read_text(reader));
  if (!name) return name;
  std::ranges::replace(*name, '\t', ' ');
  name->erase(0, name->find_first_not_of(' ')).erase(name->find_last_not_of(' ') + 1);

  const auto characters = std::ranges::count_if(*name, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
  if (std::cmp_greater(characters, longest_name) || name->size() > 4 * longest_name) {
    return polder::fail(polder::Errc::invalid_argument, "a name has at most 32 characters");
  }
  if (example::essence(*name).empty())
    return polder::fail(polder::Errc::invalid_argument, "a name needs a character that can be seen");
  // With these, its lines could pass for notices, or for another member's.
  if (name->find_first_of("*:") != std::string::npos) {
    return polder::fail(polder::Errc::invalid_argument, "a name cannot have * or : in it");
  }
  return name;
}

polder::Result<> skip_line(polder::BufferedReader& reader) {
  for (;;) {
    const std::string_view text = polder::as_text(reader.buffered());
    const std::size_t end = text.find('\n');
    reader.consume(end == std::string_view::npos ? text.size() : end + 1);
    if (end != std::string_view::npos) return {};
    POLDER_TRY_ASSIGN(const std::size_t count, reader.fill());
    if (count == 0) return {};
  }
}

polder::Result<> converse(Room& room, Member& member, polder::BufferedReader& reader) {
  const Room::Seat seat(room, member);
  if (!seat.was_free()) return polder::fail(polder::Errc::invalid_argument, "somebody here has that name");
  for (;;) {
    const auto text = read_text(reader);
    if (!text && text.error() == polder::Errc::too_large) {
      POLDER_TRY(member.outbox.send(std::make_shared<const std::string>(line_too_long)));
      POLDER_TRY(skip_line(reader));
      continue;
    }
    if (!text) return polder::fail(text.error());
    if (!*text) return {};
    room.say(member.name + ": " + **text);
    POLDER_TRY(polder::yield());  // Gives the writers a turn, so that a flood fills no healthy outbox.
  }
}

polder::Result<> attend(Room& room, polder::TcpStream& stream) {
  polder::BufferedReader reader(stream, longest_line);
  POLDER_TRY(stream.write_all("* what is your name?\n"));
  POLDER_TRY_ASSIGN(auto name, read_name(reader));
  if (!name) return {};

  Member member{stream, *std::move(name)};
  POLDER_TRY_ASSIGN(auto writer, polder::spawn([&] { return write_outbox(member); }, {.name = "outbox"}));
  polder::Result<> ended = converse(room, member, reader);
  member.outbox.close();
  stream.set_write_deadline(10s);
  POLDER_TRY(writer.join());
  return ended;
}

// A client that breaks a rule is told which.
polder::Result<> host(Room& room, polder::TcpStream stream) {
  polder::Result<> ended = attend(room, stream);
  if (ended) return ended;
  const polder::Error& error = ended.error();
  if (error == polder::Errc::too_large) return example::say_goodbye(stream, line_too_long);
  if (error == polder::Errc::invalid_argument) return example::say_goodbye(stream, "* " + error.message() + "\n");
  return ended;
}

}  // namespace

int main(int argc, char** argv) {
  std::string address;
  example::parse_command_line(argc, argv, "chat: a room for line-based clients such as nc",
                              {example::listen_flag(address)});
  Room room;
  return example::run_server(address, [&](polder::TcpStream stream) { return host(room, std::move(stream)); });
}
