// For tests that speak HTTP/2 by hand.
#pragma once

#include "tests/protocols/support.hpp"

namespace polder::testing {

inline constexpr http::Version http_2 = http::Version::http_2;

enum FrameType : std::uint8_t {
  data_frame = 0,
  headers_frame = 1,
  reset_frame = 3,
  settings_frame = 4,
  ping_frame = 6,
  goaway_frame = 7,
  window_frame = 8
};

struct Frame {
  FrameType type;
  unsigned flags = 0;
  std::uint32_t stream = 0;
  std::string payload{};
};

inline std::string big_endian(std::size_t number, unsigned size = 4) {
  std::string bytes;
  while (size-- != 0) bytes += static_cast<char>(number >> 8 * size);
  return bytes;
}

inline std::string encoded(const Frame& frame) {
  return big_endian(frame.payload.size(), 3) + static_cast<char>(frame.type) + static_cast<char>(frame.flags) +
         big_endian(frame.stream) + frame.payload;
}

inline Frame next_frame(Stream& stream, std::optional<FrameType> wanted = {}) {
  for (;;) {
    const auto number = [&](std::size_t size) {
      std::uint32_t value = 0;
      for (const char byte : read_text(stream, size)) value = value << 8U | static_cast<unsigned char>(byte);
      return value;
    };
    const std::uint32_t size = number(3);
    Frame frame{static_cast<FrameType>(number(1)), number(1), number(4), read_text(stream, size)};
    if (!wanted || frame.type == wanted) return frame;
  }
}

inline const std::string preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
inline const std::string no_settings = encoded({settings_frame});

// GET http://a/, from HPACK's static table.
inline std::string get_on(std::uint32_t stream, unsigned flags = 5) {
  return encoded({headers_frame, flags, stream, "\x82\x86\x84\x01\x01" + std::string("a")});
}
inline std::string cancel_on(std::uint32_t stream) { return encoded({reset_frame, 0, stream, big_endian(8)}); }

/// POST http://a/, with its body still to come.
inline std::string post_on(std::uint32_t stream, const std::string& more_fields = {}) {
  return encoded({headers_frame, 4, stream, "\x83\x86\x84\x01\x01" + ("a" + more_fields)});
}

/// Status 200, with no body.
inline std::string ok_on(std::uint32_t stream) { return encoded({headers_frame, 5, stream, "\x88"}); }

inline std::string setting(unsigned id, std::uint32_t value) {
  return encoded({settings_frame, 0, 0, big_endian(id, 2) + big_endian(value)});
}
inline const std::string settings_ack = encoded({settings_frame, 1});

inline constexpr std::uint32_t refused_stream = 7;

}  // namespace polder::testing
