#include <fcntl.h>

#include <atomic>
#include <tuple>

#include "backends/posix/calls.hpp"
#include "backends/posix/posix_network.hpp"

namespace polder::detail {

#ifdef __linux__

namespace {

// A user's pipes may hold 64 MiB in all, past which new ones get 8 KiB. These take at most a quarter of that.
constexpr int splice_pipe_size = 512 * 1024;
constexpr int most_splice_pipes = 32;
constinit std::atomic<int> splice_pipes = 0;

class SplicePipe final : public KernelBuffer {
 public:
  SplicePipe() : is_allowed_(++splice_pipes <= most_splice_pipes) {}
  ~SplicePipe() override { --splice_pipes; }

  bool open() {
    auto ends = is_allowed_ ? open_pipe_ends() : fail(Errc::limit_reached);
    if (!ends) return false;
    std::tie(reader_, writer_) = *std::move(ends);
    return fcntl(writer_.get(), F_SETPIPE_SZ, splice_pipe_size) >= 0;
  }

  Result<std::size_t> fill_from(std::intptr_t descriptor) override {
    return splice_bytes(static_cast<int>(descriptor), writer_.get(), splice_pipe_size, false);
  }

  Result<std::size_t> drain_to(std::intptr_t descriptor, std::size_t count) override {
    return splice_bytes(reader_.get(), static_cast<int>(descriptor), count, true);
  }

 private:
  const bool is_allowed_;
  Descriptor reader_;
  Descriptor writer_;
};

}  // namespace

std::unique_ptr<KernelBuffer> PosixNetwork::open_kernel_buffer() {
  auto pipe = std::make_unique<SplicePipe>();
  return pipe->open() ? std::move(pipe) : nullptr;
}

#else

std::unique_ptr<KernelBuffer> PosixNetwork::open_kernel_buffer() { return nullptr; }

#endif

}  // namespace polder::detail
