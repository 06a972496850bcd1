// A chat room for `nc`. A client's first line is its name, and each later line goes to everybody.
//
// Each member has an outbox and a fiber that writes it out, so speaking never waits for a listener.
// A member who lets the outbox fill is dropped.
#include <algorithm>
#include <list>
#include <memory>
#include <polder/polder.hpp>
#include <string>

#include "server.hpp"

namespace {

using namespace std::chrono_literals;
using Message = std::shared_ptr<const std::string>;

constexpr std::size_t longest_line = 4096;
constexpr std::size_t longest_name = 32;

struct Member {
  polder::TcpStream stream;
  polder::Channel<Message> outbox{4096};
};

class Room {
 public:
  /// Keeps a member in the room for as long as it lives.
  class Seat {
   public:
    Seat(Room& room, Member& member) : room_(room) {
      const std::lock_guard guard(room_.mutex_);
      place_ = room_.members_.insert(room_.members_.end(), &member);
    }
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat() {
      const std::lock_guard guard(room_.mutex_);
      room_.members_.erase(place_);
    }

   private:
    Room& room_;
    std::list<Member*>::iterator place_;
  };

  void say(const std::string& line) {
    const auto message = std::make_shared<const std::string>(line + "\n");
    const std::lock_guard guard(mutex_);
    for (Member* member : members_) {
      if (!member->outbox.try_send(message)) member->stream.close();
    }
  }

 private:
  polder::Mutex mutex_;
  std::list<Member*> members_;
};

// Control characters would let one member drive the others' terminals.
std::string printable(std::string_view text) {
  std::string kept(text);
  std::erase_if(kept, [](unsigned char letter) { return (letter < ' ' && letter != '\t') || letter == 0x7f; });
  return kept;
}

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
    if (std::string text = printable(*line); text.find_first_not_of(" \t") != std::string::npos) return text;
    POLDER_TRY(polder::yield());
  }
}

polder::Result<> converse(Room& room, Member& member, polder::BufferedReader& reader, const std::string& name) {
  const Room::Seat seat(room, member);
  room.say("* " + name + " joined");
  for (;;) {
    POLDER_TRY_ASSIGN(const auto text, read_text(reader));
    if (!text) return {};
    room.say(name + ": " + *text);
    POLDER_TRY(polder::yield());  // Gives the writers a turn, so that a flood fills no healthy outbox.
  }
}

polder::Result<> host(Room& room, polder::TcpStream stream) {
  Member member{std::move(stream)};
  polder::BufferedReader reader(member.stream, longest_line);
  POLDER_TRY(member.stream.write_all("* what is your name?\n"));
  POLDER_TRY_ASSIGN(const auto name, read_text(reader));
  if (!name) return {};
  if (name->size() > longest_name) return member.stream.write_all("* a name has at most 32 bytes\n");

  POLDER_TRY_ASSIGN(auto writer, polder::spawn([&] { return write_outbox(member); }, {.name = "outbox"}));
  const polder::Result<> ended = converse(room, member, reader, *name);
  room.say("* " + *name + " left");

  if (!ended && ended.error() == polder::Errc::too_large) {
    POLDER_TRY(member.outbox.try_send(std::make_shared<const std::string>("* a line has at most 4096 bytes\n")));
  }
  member.outbox.close();
  member.stream.set_write_deadline(10s);
  return writer.join();
}

}  // namespace

int main(int argc, char** argv) {
  std::string address;
  example::parse_command_line(argc, argv, "chat: a room for line-based clients such as nc",
                              {example::listen_flag(address)});
  Room room;
  return example::run_server(address, [&](polder::TcpStream stream) { return host(room, std::move(stream)); });
}
