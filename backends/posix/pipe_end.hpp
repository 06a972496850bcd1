#pragma once

#include "backends/posix/calls.hpp"
#include "backends/posix/posix_network.hpp"

namespace polder::detail {

class PipeEnd : public PosixHandle<StreamHandle> {
 public:
  PipeEnd(PosixNetwork& network, Descriptor end, Lane direction)
      : PosixHandle(network, std::move(end)), direction_(direction) {}

  Result<std::size_t> read(std::span<std::byte> into) final {
    if (direction_ != Lane::read) return wrong_kind();
    return desc().retry(Lane::read,
                        [&] { return transfer_call([&] { return ::read(number(), into.data(), into.size()); }); });
  }

  [[nodiscard]] bool can_splice(Lane lane) const final { return lane == direction_; }
  Result<> check_readable() final { return check_ready(number(), Interest::readable); }

  Result<std::size_t> write(std::span<const Bytes> pieces) final {
    if (direction_ != Lane::write) return wrong_kind();
    return desc().retry(Lane::write, [&] { return write_to_pipe(number(), pieces.front()); });
  }

 private:
  Lane direction_;
};

}  // namespace polder::detail
