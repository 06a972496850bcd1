// Pipes, standard input, and descriptors that belong to other libraries.
#include <poll.h>

#include <polder/blocking.hpp>

#include "backends/posix/pipe_end.hpp"

namespace polder::detail {

namespace {

// A descriptor whose flags are shared with others, and so cannot be made non-blocking. `poll` gives its
// level, and the poller's edges say when to ask again. It works on a duplicate, so that the owner may
// close the original, and see its number reused, at any time.
class SharedDescriptor final : public PosixHandle {
 public:
  using PosixHandle::PosixHandle;

  static Result<OwnedHandle> share(PosixNetwork& network, std::intptr_t original) {
    POLDER_TRY_ASSIGN(Descriptor duplicate, duplicate_descriptor(original));
    auto* handle = new SharedDescriptor(network, std::move(duplicate));
    OwnedHandle owned(handle);
    handle->desc().join_directions();
    // What cannot be watched, such as a regular file, counts as always ready.
    if (Result<> watched = handle->start_watching(); !watched && watched.error() != Errc::not_supported) {
      return fail(std::move(watched).error());
    }
    return owned;
  }

  Result<> wait_until(Interest interest) override {
    if (!is_watched()) return {};
    return desc().retry(interest == Interest::writable ? Lane::write : Lane::read,
                        [&] { return check_ready(interest); });
  }

  Result<> check_readable() override { return is_watched() ? PosixHandle::check_readable() : Result<>(); }

  Result<std::size_t> read(std::span<std::byte> into) override {
    const auto read_now = [&] { return transfer_call([&] { return ::read(number(), into.data(), into.size()); }); };
    if (!is_watched()) return blocking(read_now);
    return desc().retry(Lane::read, [&]() -> Result<std::size_t> {
      POLDER_TRY(wait_until(Interest::readable));
      return read_now();
    });
  }
};

}  // namespace

Result<> PosixHandle::check_ready(Interest interest) const {
  pollfd request{.fd = number(), .events = 0, .revents = 0};
  if (interest != Interest::writable) request.events |= POLLIN;
  if (interest != Interest::readable) request.events |= POLLOUT;
  POLDER_TRY_ASSIGN(const int ready, system_call([&] { return ::poll(&request, 1, 0); }));
  if (ready == 0) return fail(Errc::would_block);
  return {};
}

Result<std::pair<OwnedHandle, OwnedHandle>> PosixNetwork::open_pipe() {
  POLDER_TRY_ASSIGN(auto ends, open_pipe_ends());
  POLDER_TRY_ASSIGN(OwnedHandle reader, PosixHandle::open<PipeEnd>(*this, std::move(ends.first), Lane::read));
  POLDER_TRY_ASSIGN(OwnedHandle writer, PosixHandle::open<PipeEnd>(*this, std::move(ends.second), Lane::write));
  return std::pair(std::move(reader), std::move(writer));
}

Result<OwnedHandle> PosixNetwork::open_standard_input() { return SharedDescriptor::share(*this, STDIN_FILENO); }

Result<OwnedHandle> PosixNetwork::watch_descriptor(std::intptr_t descriptor) {
  return SharedDescriptor::share(*this, descriptor);
}

}  // namespace polder::detail
