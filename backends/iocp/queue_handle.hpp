#pragma once

#include "runtime/io/byte_queue.hpp"
#include "runtime/io/handle.hpp"

namespace polder::detail {

inline constexpr std::size_t queue_capacity = std::size_t{64} * 1024;

/// A handle that listens to a queue, and reads from it.
class QueueHandle : public StreamHandle {
 public:
  QueueHandle(Network& network, std::shared_ptr<ByteQueue> queue, Lane lane = Lane::read)
      : StreamHandle(network), queue_(std::move(queue)) {
    queue_->add_listener(desc(), lane);
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    return desc().retry(Lane::read, [&] { return queue_->take(into); });
  }

  Result<> check_readable() override { return queue_->check_readable(); }

  void release() override { queue_->remove_listener(desc()); }

 protected:
  [[nodiscard]] ByteQueue& queue() const { return *queue_; }

 private:
  std::shared_ptr<ByteQueue> queue_;
};

// Windows' anonymous pipes cannot be overlapped, and a named one does not say how much of a cancelled write
// was read. So a fiber's end of a pipe is a queue.
class PipeEnd : public QueueHandle {
 public:
  PipeEnd(Network& network, std::shared_ptr<ByteQueue> queue, Lane direction)
      : QueueHandle(network, std::move(queue), direction), direction_(direction) {}

  Result<std::size_t> read(std::span<std::byte> into) override {
    return direction_ == Lane::read ? QueueHandle::read(into) : wrong_kind();
  }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    if (direction_ != Lane::write) return wrong_kind();
    return desc().retry(Lane::write, [&] { return queue().put(pieces.front()); });
  }

  void release() override {
    queue().end();
    QueueHandle::release();
  }

 private:
  Lane direction_;
};

}  // namespace polder::detail
