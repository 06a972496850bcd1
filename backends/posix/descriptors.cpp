// Pipes, standard input, and descriptors that belong to other libraries.
#include <poll.h>

#include <polder/blocking.hpp>

#include "backends/posix/pipe_end.hpp"

namespace polder::detail {

namespace {

// A descriptor whose flags are shared with others, and so cannot be made non-blocking. `poll` gives its
// level, and the poller's edges say when to ask again. It works on a duplicate, so that the owner may
// close the original, and see its number reused, at any time.
template <class Kind>
class SharedDescriptor : public PosixHandle<Kind> {
 public:
  using PosixHandle<Kind>::PosixHandle;

 protected:
  // What cannot be watched, such as a regular file, counts as always ready.
  Result<> check(Interest interest) { return this->is_watched() ? check_ready(this->number(), interest) : Result<>(); }

  Result<> wait(Interest interest) {
    return this->desc().retry(lane_for(interest), [&] { return check(interest); });
  }
};

template <class Kind>
Result<Owned<Kind>> share(PosixNetwork& network, std::intptr_t original) {
  POLDER_TRY_ASSIGN(Descriptor duplicate, duplicate_descriptor(original));
  auto handle = make_handle<Kind>(network, std::move(duplicate));
  handle->desc().join_directions();
  if (Result<> watched = handle->start_watching(); !watched && watched.error() != Errc::not_supported)
    return fail(std::move(watched).error());
  return handle;
}

class ForeignDescriptor final : public SharedDescriptor<WatchHandle> {
 public:
  using SharedDescriptor::SharedDescriptor;

  Result<> wait_until(Interest interest) override { return wait(interest); }
};

class StandardInput final : public SharedDescriptor<StreamHandle> {
 public:
  using SharedDescriptor::SharedDescriptor;

  Result<> check_readable() override { return check(Interest::readable); }

  Result<std::size_t> read(std::span<std::byte> into) override {
    const auto read_now = [&] { return transfer_call([&] { return ::read(number(), into.data(), into.size()); }); };
    if (!is_watched()) return blocking(read_now);
    return desc().retry(Lane::read, [&]() -> Result<std::size_t> {
      POLDER_TRY(wait(Interest::readable));
      return read_now();
    });
  }
};

}  // namespace

Result<> check_ready(int descriptor, Interest interest) {
  pollfd request{.fd = descriptor, .events = 0, .revents = 0};
  if (interest != Interest::writable) request.events |= POLLIN;
  if (interest != Interest::readable) request.events |= POLLOUT;
  POLDER_TRY_ASSIGN(const int ready, system_call([&] { return ::poll(&request, 1, 0); }));
  if (ready == 0) return fail(Errc::would_block);
  return {};
}

Result<std::pair<Owned<StreamHandle>, Owned<StreamHandle>>> PosixNetwork::open_pipe() {
  POLDER_TRY_ASSIGN(auto ends, open_pipe_ends());
  POLDER_TRY_ASSIGN(auto reader, open_watched<PipeEnd>(*this, std::move(ends.first), Lane::read));
  POLDER_TRY_ASSIGN(auto writer, open_watched<PipeEnd>(*this, std::move(ends.second), Lane::write));
  return std::pair(std::move(reader), std::move(writer));
}

Result<Owned<StreamHandle>> PosixNetwork::open_standard_input() { return share<StandardInput>(*this, STDIN_FILENO); }

Result<Owned<WatchHandle>> PosixNetwork::watch_descriptor(std::intptr_t descriptor) {
  return share<ForeignDescriptor>(*this, descriptor);
}

}  // namespace polder::detail
