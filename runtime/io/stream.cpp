#include <polder/file.hpp>
#include <polder/stream.hpp>

namespace polder {

Result<> Stream::write_file(File& file, std::uint64_t offset, std::uint64_t length) {
  return FileRange(file, offset, length).write_to(*this);
}

Result<bool> Stream::wait_readable(Deadline /*until*/) {
  return fail(Errc::not_supported, "this kind of stream has no wait_readable");
}

Result<HangUp> Stream::wait_for_hang_up(HangUp /*extent*/) {
  return fail(Errc::not_supported, "this kind of stream has no wait_for_hang_up");
}

}  // namespace polder
