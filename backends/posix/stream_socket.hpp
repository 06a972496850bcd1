#pragma once

#include "backends/posix/posix_network.hpp"

namespace polder::detail {

Result<Address> local_address_of(int socket);

template <class Kind>
class SocketHandle : public PosixHandle<Kind> {
 public:
  using PosixHandle<Kind>::PosixHandle;

  Result<Address> local_address() final { return local_address_of(this->number()); }
};

/// A TCP or Unix-domain connection.
class StreamSocket : public SocketHandle<StreamHandle> {
 public:
  StreamSocket(PosixNetwork& network, Descriptor socket, bool is_tcp)
      : SocketHandle(network, std::move(socket)),
        is_tcp_(is_tcp),
        short_reads_drain_(is_tcp && poller().reports_boundaries()) {}

  Result<std::size_t> read(std::span<std::byte> into) override;
  Result<std::size_t> write(std::span<const Bytes> pieces) override;
  [[nodiscard]] bool can_send_files() const final { return true; }
  Result<std::size_t> send_file(HostFile& file, std::uint64_t offset, std::size_t length) override;
  [[nodiscard]] bool can_splice(Lane /*lane*/) const final { return true; }
  Result<> check_readable() override;
  [[nodiscard]] bool is_known_empty() final { return is_drained() && !desc().has_event(Lane::read); }
  Result<> close_write() override;
  Result<> set_option(SocketOption option, int value) final;
  void arrange_reset() override;
  [[nodiscard]] bool can_reset() const override { return is_tcp_; }

 protected:
  /// Whether the next read would only fail with `EAGAIN`. See `read`.
  [[nodiscard]] bool is_drained() const { return is_drained_ && !desc().saw_boundary(); }
  /// `read`, from its first attempt on.
  Result<std::size_t> receive(std::span<std::byte> into);
  void note_read(std::size_t count, std::size_t wanted) {
    is_drained_ = short_reads_drain_ && count != 0 && count < wanted;
  }

  static constexpr std::size_t largest_read = std::size_t{1} << 30U;

 private:
  const bool is_tcp_;
  // Not so on a Unix-domain socket, where a read also stops at a message that carries descriptors.
  const bool short_reads_drain_;
  bool is_drained_ = false;  // Guarded by the read turn.
};

}  // namespace polder::detail
