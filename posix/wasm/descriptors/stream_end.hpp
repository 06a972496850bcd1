#pragma once

#include <climits>

#include "posix/wasm/descriptors/socket.hpp"

namespace polder::detail::posix {

/// One end of a stream of bytes: of a pipe, a socket pair or a TCP connection, or standard input.
class StreamEnd : public Socket {
 public:
  using Socket::Socket;

  long read(Message& into) override;
  long write(Message& from) override;
  int events(int wanted) override;
  [[nodiscard]] std::size_t unread() const final { return input_.size(); }
  int shut_down(bool reading, bool writing) override;

 protected:
  /// The most that waits in each direction.
  static constexpr std::size_t capacity = std::size_t{256} * 1024;

  void end_input(int failure = 0);
  /// `poll` waits for this much room, and a write of no more than this is never split.
  [[nodiscard]] bool has_room() const { return room() >= PIPE_BUF; }

  ByteBuffer input_;
  bool input_has_ended_ = false;
  bool output_has_ended_ = false;

 private:
  [[nodiscard]] virtual std::size_t room() const { return 0; }
  virtual void put(Pieces& /*from*/, std::size_t /*count*/) {}
  /// After a read has made room, where there was none.
  virtual void on_room() {}
  virtual void on_shut_down() {}
};

}  // namespace polder::detail::posix
