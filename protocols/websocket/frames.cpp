#include "websocket/frames.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "http/message/gzip.hpp"
#include "support/host.hpp"
#include "support/lanes.hpp"
#include "support/utf8.hpp"

namespace polder::websocket::detail {

using namespace support;

namespace {

constexpr unsigned final_bit = 0x80;
constexpr unsigned compressed_bit = 0x40;
constexpr unsigned reserved_bits = 0x30;
constexpr unsigned mask_bit = 0x80;

// For less than this, a read through the buffer may bring the next frames too.
constexpr std::size_t smallest_direct_read = 4096;

// A message's memory grows with what has arrived, and not with what the peer promises: to eight times that, or this.
constexpr std::size_t first_room = std::size_t{128} * 1024;

bool is_control(Opcode opcode) { return opcode >= Opcode::close; }

// How many bytes follow for the length, in its shortest form.
constexpr std::size_t width_of(std::uint64_t length) { return length < 126 ? 0 : length <= UINT16_MAX ? 2 : 8; }

void apply_mask(std::span<char> bytes, Mask mask) {
  std::array<char, 64> block;  // NOLINT(*-member-init): filled at once.
  for (std::size_t index = 0; index < block.size(); index += mask.size())
    std::memcpy(&block[index], &mask, mask.size());
  for (; bytes.size() >= block.size(); bytes = bytes.subspan(block.size())) {
    for (std::size_t index = 0; index < block.size(); index += sizeof(Vector)) {
      const auto masked = static_cast<Vector>(load<Vector>(&bytes[index]) ^ load<Vector>(&block[index]));
      std::memcpy(&bytes[index], &masked, sizeof masked);
    }
  }
  for (std::size_t index = 0; index < bytes.size(); ++index)
    bytes[index] = static_cast<char>(bytes[index] ^ block[index]);
}

std::optional<Violation> check_close(std::string_view payload) {
  if (payload.empty()) return std::nullopt;
  const auto byte = [payload](std::size_t index) { return static_cast<std::uint8_t>(payload[index]); };
  if (payload.size() == 1 || !is_close_code(byte(0) * 256U + byte(1)))
    return Violation{1002, "a close code is invalid"};
  if (!is_utf8(payload.substr(2))) return Violation{1007, "a close reason is not UTF-8"};
  return std::nullopt;
}

constexpr Violation malformed{1002, "a frame is malformed"};
constexpr Violation too_large{1009, "a message is larger than the limit"};
constexpr Violation not_utf8{1007, "a text message is not UTF-8"};

}  // namespace

bool is_close_code(unsigned code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

Result<Opcode> opcode_for(std::string_view data, Kind kind) {
  if (kind == Kind::binary) return Opcode::binary;
  if (!is_utf8(data)) return fail(Errc::invalid_argument, "a text message must be UTF-8");
  return Opcode::text;
}

Result<> deflate_message(Opcode& opcode, std::string_view& data, int window_bits, std::string& room) {
  if (window_bits == 0) return {};
  POLDER_TRY_ASSIGN(auto smaller, http::detail::compress_whole(data, http::detail::Wrapping::none, window_bits));
  if (!smaller) return {};
  opcode = opcode == Opcode::text ? Opcode::compressed_text : Opcode::compressed_binary;
  data = room = *std::move(smaller);
  return {};
}

void append_frame(std::string& wire, const FrameHead& head, std::string_view payload) {
  const std::size_t width = width_of(head.length);
  wire += static_cast<char>((head.is_final ? final_bit : 0) | std::to_underlying(head.opcode));
  wire += static_cast<char>((head.mask ? mask_bit : 0) | (width == 0 ? head.length : width == 2 ? 126 : 127));
  for (std::size_t left = width; left != 0; --left) wire += static_cast<char>(head.length >> (8 * (left - 1)));
  if (head.mask) wire.append(head.mask->data(), head.mask->size());
  wire += payload;
  if (head.mask) apply_mask(std::span(wire).last(payload.size()), *head.mask);
}

// It takes a head only once all of that has come.
std::optional<Violation> Decoder::take_head() {
  const std::string_view text = as_text(input_.buffered());
  if (text.size() < 2) return std::nullopt;
  const auto byte = [text](std::size_t index) -> unsigned { return static_cast<std::uint8_t>(text[index]); };
  if ((byte(0) & reserved_bits) != 0) return malformed;
  if (((byte(1) & mask_bit) != 0) != expects_mask_)
    return Violation{1002, "clients must mask their frames, and servers must not"};

  const unsigned length_code = byte(1) & ~mask_bit;
  const std::size_t width = length_code < 126 ? 0 : length_code == 126 ? 2 : 8;
  const std::size_t size = 2 + width + (expects_mask_ ? sizeof(Mask) : 0);
  if (text.size() < size) return std::nullopt;
  FrameHead head{static_cast<Opcode>(byte(0) & 15U), (byte(0) & final_bit) != 0, width == 0 ? length_code : 0};
  for (std::size_t index = 0; index < width; ++index) head.length = head.length << 8U | byte(2 + index);
  if (width != width_of(head.length) || head.length > INT64_MAX) return malformed;
  if (expects_mask_) text.copy(head.mask.emplace().data(), sizeof(Mask), 2 + width);
  if (const auto violation = check_head(head)) return violation;

  const bool is_first = !message_opcode_ && !is_control(head.opcode);
  const bool is_compressed = (byte(0) & compressed_bit) != 0;
  if (is_compressed && !(is_first && inflates_)) return malformed;

  input_.consume(size);
  if (is_first) {
    message_opcode_ = head.opcode;
    is_compressed_ = is_compressed;
  }
  frame_ = head;
  return std::nullopt;
}

std::optional<Violation> Decoder::check_head(const FrameHead& head) const {
  if (head.opcode > Opcode::pong || (head.opcode > Opcode::binary && head.opcode < Opcode::close))
    return Violation{1002, "a frame's opcode is unknown"};
  if (is_control(head.opcode))
    return head.is_final && head.length <= largest_control_payload ? std::nullopt : std::optional(malformed);
  if ((head.opcode == Opcode::continuation) != message_opcode_.has_value())
    return Violation{1002, "a message's fragments are out of order"};
  if (head.length > max_message_size_ - message_.size) return too_large;
  return std::nullopt;
}

Decoder::Payload& Decoder::payload() { return is_control(frame_->opcode) ? control_ : message_; }

std::span<std::byte> Decoder::make_room(std::size_t wanted) {
  Payload& into = payload();
  if (into.size + wanted > into.bytes.capacity()) {
    const std::size_t frame_end = into.size + static_cast<std::size_t>(frame_->length);
    const std::size_t goal = frame_->is_final ? frame_end : max_message_size_;
    const std::size_t earned = std::max(frame_->is_final || into.size != 0 ? first_room : 0, 8 * into.size);
    std::string larger;  // Growing the string itself would double it.
    const std::size_t capacity = std::max(into.size + wanted, std::min({goal, earned, 8 * frame_end}));
    support::expect_blocks_of(capacity);
    larger.reserve(capacity);
    into.bytes.swap(larger.assign(into.bytes, 0, into.size));
  }
  // Only bytes that have been read are ever looked at, so the rest need no value.
  if (into.size + wanted > into.bytes.size())
    into.bytes.resize_and_overwrite(into.size + wanted,
                                    [size = into.size + wanted](char*, std::size_t) { return size; });
  return std::as_writable_bytes(std::span(into.bytes)).subspan(into.size, wanted);
}

void Decoder::commit(std::size_t count) {
  Payload& into = payload();
  if (std::optional<Mask>& mask = frame_->mask) {
    apply_mask(std::span(into.bytes).subspan(into.size, count), *mask);
    std::ranges::rotate(*mask, mask->begin() + static_cast<std::ptrdiff_t>(count % mask->size()));
  }
  into.size += count;
  frame_->length -= count;
}

Result<std::size_t> Decoder::fill() {
  if (!frame_ || frame_->length < smallest_direct_read) return input_.fill();
  const std::size_t wanted = static_cast<std::size_t>(frame_->length);
  const std::size_t room = message_.bytes.capacity() - message_.size;
  POLDER_TRY_ASSIGN(
      const std::size_t count,
      input_.read(make_room(std::min(wanted, room < smallest_direct_read ? smallest_direct_read : room))));
  commit(count);
  return count;
}

std::expected<std::optional<Item>, Violation> Decoder::next() {
  for (;;) {
    if (const auto violation = frame_ ? std::nullopt : take_head()) return std::unexpected(*violation);
    if (!frame_) return std::nullopt;
    const Bytes piece =
        input_.buffered().first(std::min(input_.buffered().size(), static_cast<std::size_t>(frame_->length)));
    std::copy_n(piece.data(), piece.size(), make_room(piece.size()).data());
    input_.consume(piece.size());
    commit(piece.size());
    if (message_opcode_ == Opcode::text && !is_compressed_ &&
        !starts_as_utf8({message_.bytes.data(), message_.size}, std::exchange(message_.checked, message_.size))) {
      return std::unexpected(not_utf8);
    }
    if (frame_->length != 0) return std::nullopt;
    if (frame_->is_final) return end_frame();
    frame_.reset();
  }
}

std::expected<std::optional<Item>, Violation> Decoder::end_frame() {
  Payload whole = std::exchange(payload(), {});
  whole.bytes.resize(whole.size);
  const Opcode own = std::exchange(frame_, std::nullopt)->opcode;
  const Opcode opcode = is_control(own) ? own : *std::exchange(message_opcode_, std::nullopt);
  if (is_compressed_ && !is_control(opcode)) return inflate(opcode, whole.bytes);
  if (opcode == Opcode::text && !ends_as_utf8(whole.bytes)) return std::unexpected(not_utf8);
  if (const auto violation = opcode == Opcode::close ? check_close(whole.bytes) : std::nullopt)
    return std::unexpected(*violation);
  return Item{opcode, std::move(whole.bytes)};
}

std::expected<std::optional<Item>, Violation> Decoder::inflate(Opcode opcode, std::string_view packed) const {
  Result<std::string> plain = http::detail::decompress_whole(packed, http::detail::Wrapping::none, max_message_size_);
  if (!plain && plain.error() == Errc::too_large) return std::unexpected(too_large);
  if (!plain && plain.error() == Errc::out_of_memory) return std::unexpected(Violation{1011, "there is no memory"});
  if (!plain) return std::unexpected(Violation{1007, "a compressed message is corrupt"});
  if (opcode == Opcode::text && !is_utf8(*plain)) return std::unexpected(not_utf8);
  return Item{opcode, *std::move(plain)};
}

}  // namespace polder::websocket::detail
