// The framing of RFC 6455, section 5.
#pragma once

#include <array>
#include <cstdint>
#include <polder/buffered_reader.hpp>
#include <polder/websocket.hpp>
#include <string>

namespace polder::websocket::detail {

enum class Opcode : std::uint8_t {
  continuation = 0,
  text = 1,
  binary = 2,
  close = 8,
  ping = 9,
  pong = 10,
  // For sending: with the bit that RFC 7692 sets in a message's first frame.
  compressed_text = 0x41,
  compressed_binary = 0x42,
};

inline constexpr std::size_t largest_control_payload = 125;

/// Whether a close frame may carry this code.
[[nodiscard]] bool is_close_code(unsigned code);

/// The opcode for a message to send. Fails for text that is not UTF-8.
[[nodiscard]] Result<Opcode> opcode_for(std::string_view data, Kind kind);

/// Compresses `data` into `room` and changes both arguments, if `window_bits` is not zero and that makes it smaller.
[[nodiscard]] Result<> deflate_message(Opcode& opcode, std::string_view& data, int window_bits, std::string& room);

using Mask = std::array<char, 4>;

struct FrameHead {
  Opcode opcode = Opcode::continuation;
  bool is_final = true;
  std::uint64_t length = 0;
  std::optional<Mask> mask{};
};

/// The payload is masked if the head says so. It may also be left out, to be written separately.
void append_frame(std::string& wire, const FrameHead& head, std::string_view payload);

/// A whole message, or a control frame.
struct Item {
  Opcode opcode;
  std::string payload;
};

/// A broken rule, and the close code for it.
struct Violation {
  std::uint16_t code;
  std::string_view cause;
};

/// Joins the frames of a stream into messages.
class Decoder {
 public:
  Decoder(BufferedReader& input, bool expects_mask, bool inflates, std::size_t max_message_size)
      : input_(input), expects_mask_(expects_mask), inflates_(inflates), max_message_size_(max_message_size) {}

  /// Gives nothing once it has used up what was read. It never waits for input.
  [[nodiscard]] std::expected<std::optional<Item>, Violation> next();

  /// One more read for it, as `BufferedReader::fill`. The bulk of a large frame goes straight into its message.
  [[nodiscard]] Result<std::size_t> fill();

 private:
  /// A payload so far. Its string may be longer, to be read into.
  struct Payload {
    std::string bytes;
    std::size_t size = 0;
    std::size_t checked = 0;
  };

  std::optional<Violation> take_head();
  std::optional<Violation> check_head(const FrameHead& head) const;
  [[nodiscard]] Payload& payload();
  std::span<std::byte> make_room(std::size_t wanted);
  void commit(std::size_t count);
  std::expected<std::optional<Item>, Violation> end_frame();
  std::expected<std::optional<Item>, Violation> inflate(Opcode opcode, std::string_view packed) const;

  BufferedReader& input_;
  bool expects_mask_;
  bool inflates_;
  std::size_t max_message_size_;

  std::optional<FrameHead> frame_;  // Its length is what is left, and its mask turns with that.
  std::optional<Opcode> message_opcode_;
  bool is_compressed_ = false;
  Payload message_;
  Payload control_;
};

}  // namespace polder::websocket::detail
