#include "http/message/bodies.hpp"

#include <algorithm>
#include <polder/file.hpp>
#include <polder/http/exchange.hpp>

#include "support/host.hpp"

namespace polder::http {

namespace {

constexpr std::size_t first_room = 4096;
constexpr std::size_t largest_piece = std::size_t{256} * 1024;

// A client has chosen its server, and takes its word for this much.
constexpr std::size_t largest_trusted_size = std::size_t{4} * 1024 * 1024;

}  // namespace

Result<std::string> detail::collect(const Source& read, std::optional<std::uint64_t> expected, std::size_t most,
                                    const MakeRoom& make_room) {
  std::string body;
  std::size_t size = 0;
  for (std::size_t room = 0; size < most;) {
    if (size == room) {
      // The last byte of room is for seeing the end.
      const bool is_known = expected && *expected >= size && *expected < most;
      const std::size_t goal = is_known ? static_cast<std::size_t>(*expected) + 1 : most;
      // It grows with what arrives, not with what the peer promises. A last large step leaves the heap fewer holes.
      room = std::min(std::max(2 * size, first_room), goal);
      if (is_known && (size >= goal / 8 || (!make_room && goal <= largest_trusted_size))) room = goal;
      if (make_room) POLDER_TRY(make_room(room, goal));
      std::string larger;                               // Growing `body` itself would double it.
      if (!make_room) support::expect_blocks_of(room);  // A server would sooner keep to its limit on memory.
      larger.reserve(room);
      body.swap(larger.assign(body));
    }
    if (size == body.size()) body.resize(std::min(size + largest_piece, room));  // Pages are touched only as needed.
    POLDER_TRY_ASSIGN(const std::size_t count, read(std::as_writable_bytes(std::span(body)).subspan(size)));
    if (count == 0) break;
    size += count;
  }
  body.resize(size);
  return body;
}

Result<> Exchange::write_file(File& file, std::uint64_t offset, std::uint64_t length) {
  return FileRange(file, offset, length).write_to(FunctionWriter{[this](Bytes piece) { return write(piece); }});
}

}  // namespace polder::http
