// Frames in memory, through wslay. Nothing here waits.
#pragma once

#include <cstdint>
#include <memory>
#include <polder/buffered_reader.hpp>
#include <string>

#include "websocket/utf8.hpp"

struct wslay_frame_context;

namespace polder::websocket::detail {

enum class Opcode : std::uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

inline constexpr std::size_t largest_control_payload = 125;

/// Whether a close frame may carry this code.
[[nodiscard]] bool is_close_code(unsigned code);

struct FreeContext {
  void operator()(wslay_frame_context* context) const;
};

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

/// Joins the frames that a reader has buffered into messages.
class Decoder {
 public:
  Decoder(BufferedReader& input, bool expects_mask, std::size_t max_message_size);

  /// Nothing, once the buffer is used up.
  [[nodiscard]] std::expected<std::optional<Item>, Violation> next();

 private:
  std::optional<Violation> begin_frame(Opcode opcode, std::uint64_t length);

  BufferedReader& input_;
  std::unique_ptr<wslay_frame_context, FreeContext> context_;
  bool expects_mask_;
  std::size_t max_message_size_;

  std::uint64_t frame_left_ = 0;
  std::optional<Opcode> message_opcode_;
  std::string message_;
  std::string control_;
  Utf8Checker utf8_;
};

class Encoder {
 public:
  explicit Encoder(bool masks);
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  /// The frame's bytes, which hold until the next call.
  [[nodiscard]] Result<Bytes> encode(Opcode opcode, std::string_view payload, bool is_final);

 private:
  std::unique_ptr<wslay_frame_context, FreeContext> context_;
  bool masks_;
  std::string frame_;
};

}  // namespace polder::websocket::detail
