#include "websocket/frames.hpp"

#include <wslay/wslay.h>

#include <utility>

#include "support/host.hpp"

namespace polder::websocket::detail {

namespace {

ssize_t take_input(std::uint8_t* into, std::size_t size, int /*flags*/, void* reader) {
  auto& input = *static_cast<BufferedReader*>(reader);
  if (input.buffered().empty()) return 0;
  return static_cast<ssize_t>(*input.read(std::as_writable_bytes(std::span(into, size))));
}

ssize_t give_output(const std::uint8_t* bytes, std::size_t size, int /*flags*/, void* frame) {
  static_cast<std::string*>(frame)->append(reinterpret_cast<const char*>(bytes), size);
  return static_cast<ssize_t>(size);
}

int make_mask(std::uint8_t* into, std::size_t size, void* /*frame*/) {
  return support::fill_with_entropy(std::as_writable_bytes(std::span(into, size))) ? 0 : -1;
}

// Null if there is no memory.
wslay_frame_context* make_context(void* user_data) {
  const wslay_frame_callbacks callbacks{give_output, take_input, make_mask};
  wslay_frame_context* context = nullptr;
  wslay_frame_context_init(&context, &callbacks, user_data);
  return context;
}

bool is_control(Opcode opcode) { return opcode >= Opcode::close; }

std::optional<Violation> check_close(std::string_view payload) {
  if (payload.empty()) return std::nullopt;
  const auto byte = [payload](std::size_t index) { return static_cast<std::uint8_t>(payload[index]); };
  if (payload.size() == 1 || !is_close_code(byte(0) * 256U + byte(1)))
    return Violation{1002, "a close code is invalid"};
  if (!is_utf8(payload.substr(2))) return Violation{1007, "a close reason is not UTF-8"};
  return std::nullopt;
}

}  // namespace

bool is_close_code(unsigned code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

void FreeContext::operator()(wslay_frame_context* context) const { wslay_frame_context_free(context); }

Decoder::Decoder(BufferedReader& input, bool expects_mask, std::size_t max_message_size)
    : input_(input), context_(make_context(&input)), expects_mask_(expects_mask), max_message_size_(max_message_size) {}

std::optional<Violation> Decoder::begin_frame(Opcode opcode, std::uint64_t length) {
  frame_left_ = length;
  if (opcode > Opcode::pong || (opcode > Opcode::binary && opcode < Opcode::close)) {
    return Violation{1002, "a frame's opcode is unknown"};
  }
  if (is_control(opcode)) return std::nullopt;
  if ((opcode == Opcode::continuation) != message_opcode_.has_value()) {
    return Violation{1002, "a message's fragments are out of order"};
  }
  if (length > max_message_size_ - message_.size()) return Violation{1009, "a message is larger than the limit"};
  if (!message_opcode_) message_opcode_ = opcode;
  return std::nullopt;
}

std::expected<std::optional<Item>, Violation> Decoder::next() {
  const auto broken = [](std::uint16_t code, std::string_view cause) {
    return std::unexpected(Violation{code, cause});
  };
  if (!context_) return broken(1011, "there is no memory for the connection");
  for (;;) {
    wslay_frame_iocb frame{};
    const ssize_t count = wslay_frame_recv(context_.get(), &frame);
    if (count == WSLAY_ERR_WANT_READ && input_.buffered().empty()) return std::nullopt;
    if (count == WSLAY_ERR_WANT_READ) continue;
    if (count < 0 || frame.rsv != 0) return broken(1002, "a frame is malformed");
    if ((frame.mask != 0) != expects_mask_) return broken(1002, "clients must mask their frames, and servers must not");

    const auto opcode = static_cast<Opcode>(frame.opcode);
    if (frame_left_ == 0) {
      if (const auto violation = begin_frame(opcode, frame.payload_length)) return std::unexpected(*violation);
    }
    const std::string_view piece(reinterpret_cast<const char*>(frame.data), frame.data_length);
    frame_left_ -= piece.size();
    if (is_control(opcode)) {
      control_ += piece;
      if (frame_left_ != 0) continue;
      if (const auto violation = opcode == Opcode::close ? check_close(control_) : std::nullopt) {
        return std::unexpected(*violation);
      }
      return Item{opcode, std::exchange(control_, {})};
    }

    const bool is_last = frame_left_ == 0 && frame.fin != 0;
    if (message_opcode_ == Opcode::text && (!utf8_.take(piece) || (is_last && !utf8_.is_complete()))) {
      return broken(1007, "a text message is not UTF-8");
    }
    message_ += piece;
    if (is_last) return Item{*std::exchange(message_opcode_, std::nullopt), std::exchange(message_, {})};
  }
}

Encoder::Encoder(bool masks) : context_(make_context(&frame_)), masks_(masks) {}

Result<Bytes> Encoder::encode(Opcode opcode, std::string_view payload, bool is_final) {
  if (!context_) return fail(Errc::out_of_memory);
  wslay_frame_iocb frame{.fin = is_final,
                         .rsv = 0,
                         .opcode = std::to_underlying(opcode),
                         .payload_length = payload.size(),
                         .mask = masks_,
                         .data = reinterpret_cast<const std::uint8_t*>(payload.data()),
                         .data_length = payload.size()};
  frame_.clear();
  if (wslay_frame_send(context_.get(), &frame) < 0) return fail(Errc::io_error, "the host gives no random bytes");
  return as_bytes(frame_);
}

}  // namespace polder::websocket::detail
