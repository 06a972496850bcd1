#pragma once

#include <algorithm>
#include <memory>
#include <polder/io.hpp>
#include <utility>

namespace polder {

/// A queue of bytes that holds no memory while it is empty. Growing it may throw `std::bad_alloc`, and then changes
/// nothing. It is for one fiber at a time.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(ByteBuffer&& other) noexcept { *this = std::move(other); }
  ByteBuffer& operator=(ByteBuffer&& other) noexcept {
    memory_ = std::move(other.memory_);
    start_ = std::exchange(other.start_, 0);
    end_ = std::exchange(other.end_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }
  ~ByteBuffer() = default;

  /// The view holds until the next change.
  [[nodiscard]] Bytes bytes() const { return {memory_.get() + start_, size()}; }
  [[nodiscard]] std::size_t size() const { return end_ - start_; }
  [[nodiscard]] bool empty() const { return size() == 0; }

  void append(Bytes more) {
    const Memory old = make_room(more.size());  // `more` may lie in it.
    std::copy_n(more.data(), more.size(), memory_.get() + end_);
    commit(more.size());
  }

  /// Room for `count` more bytes, to read into. `commit` then adds those that were filled.
  std::span<std::byte> prepare(std::size_t count) {
    make_room(count);
    return {memory_.get() + end_, count};
  }
  void commit(std::size_t count) {
    end_ += count;
    if (empty()) clear();
  }

  /// Drops the first `count` bytes, which it must have.
  void consume(std::size_t count) {
    start_ += count;
    if (empty()) clear();
  }

  /// Moves as many bytes as fit, and returns the count.
  std::size_t take(std::span<std::byte> into) {
    const std::size_t count = std::min(into.size(), size());
    std::copy_n(bytes().data(), count, into.data());
    consume(count);
    return count;
  }

  void clear() { *this = ByteBuffer(); }

 private:
  using Memory = std::unique_ptr<std::byte[]>;  // NOLINT(*-avoid-c-arrays)

  /// Returns the memory that it has replaced, if any.
  Memory make_room(std::size_t count) {
    if (count <= capacity_ - end_) return nullptr;
    const Bytes held = bytes();
    const std::size_t capacity = 2 * held.size() + count;
    Memory larger = std::make_unique_for_overwrite<std::byte[]>(capacity);  // NOLINT(*-avoid-c-arrays)
    std::copy_n(held.data(), held.size(), larger.get());
    start_ = 0;
    end_ = held.size();
    capacity_ = capacity;
    return std::exchange(memory_, std::move(larger));
  }

  Memory memory_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace polder
