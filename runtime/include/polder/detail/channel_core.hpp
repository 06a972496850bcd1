#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <polder/detail/event_core.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>
#include <span>
#include <string>
#include <vector>

namespace polder::detail {

class ChannelCore;

/// One send or receive. Sends point `item` at a `T`, and receives at an empty `std::optional<T>`.
struct Transfer : WaitNode {
  ChannelCore* channel = nullptr;  // Null in a `select` case that waits for `event` or `deadline` instead.
  void* item = nullptr;
  bool sends = false;
  bool competes = false;        // A passed deadline counts as ready, not only as the last resort.
  bool is_hint = false;         // From a `Trigger`, so the case may turn out not to be ready.
  bool is_external = false;     // The outside world can fire that.
  std::uint32_t times_set = 0;  // Of `event`, when that was made or the fiber gave way.
  Deadline deadline = Deadline::never();
  EventCore* event = nullptr;
};

/// The room for one buffered value.
struct Cell : Link<> {};

/// What a channel does with its values.
struct ItemType {
  bool is_plain;  // Moving one only copies a few bytes.
  void (*hand_over)(void* item, void* slot) noexcept;
  void (*store)(void* item, Cell& cell) noexcept;
  void (*load)(Cell& cell, void* slot) noexcept;
  Cell* (*new_cell)() noexcept;  // Null if there is no memory.
  void (*delete_cell)(Cell* cell) noexcept;
};

template <class T>
struct CellOf : Cell {
  static void hand_over(void* item, void* slot) noexcept {
    static_cast<std::optional<T>*>(slot)->emplace(std::move(*static_cast<T*>(item)));
  }
  static void store(void* item, Cell& cell) noexcept { hand_over(item, &static_cast<CellOf&>(cell).value); }
  static void load(Cell& cell, void* slot) noexcept {
    std::optional<T>& held = static_cast<CellOf&>(cell).value;
    hand_over(std::addressof(*held), slot);
    held.reset();
  }
  static Cell* make() noexcept { return new (std::nothrow) CellOf; }
  static void destroy(Cell* cell) noexcept { delete static_cast<CellOf*>(cell); }

  std::optional<T> value;
};

template <class T>
inline constexpr bool moves_plainly = std::is_trivially_copyable_v<T> && sizeof(T) <= 128;
template <>
inline constexpr bool moves_plainly<std::string> = true;
template <class T>
inline constexpr bool moves_plainly<std::vector<T>> = true;
template <class T>
inline constexpr bool moves_plainly<std::unique_ptr<T>> = true;
template <class T>
inline constexpr bool moves_plainly<std::shared_ptr<T>> = true;

template <class T>
inline constexpr ItemType item_type{moves_plainly<T>, CellOf<T>::hand_over, CellOf<T>::store,
                                    CellOf<T>::load,  CellOf<T>::make,      CellOf<T>::destroy};

// The part of `Channel<T>` that does not depend on `T`.
//
// Nothing allocates under the lock, and only plain values move under it. Any other transfer is settled under the lock
// and carried out after it, before its partner resumes. A cell that is being filled counts in `size_` but is on no
// list, so receivers may wait for it, and `publish` serves them.
class ChannelCore {
 public:
  ChannelCore(const ChannelCore&) = delete;
  ChannelCore& operator=(const ChannelCore&) = delete;

  /// Waits until exactly one of the transfers is served or finds its channel closed, and returns its
  /// index. `scratch` is twice as long as `transfers`.
  static Result<std::size_t> select(std::span<Transfer> transfers, std::span<Transfer*> scratch);

 protected:
  ChannelCore(const ItemType& type, std::size_t capacity) : type_(type), capacity_(capacity) {}
  ~ChannelCore();

  Result<> transfer(void* item, bool sends, bool may_wait);
  void close();
  [[nodiscard]] std::size_t size() const;

 private:
  class Attempt;
  class Selection;

  bool add_spare_cell();
  void publish(Cell& cell, WakeList& woken);

  const ItemType& type_;
  const std::size_t capacity_;
  mutable WaitLock lock_;  // Guards all below.
  bool closed_ = false;
  std::uint32_t spare_count_ = 0;
  std::size_t size_ = 0;
  List<Cell> full_;
  List<Cell> spare_;
  WaitList senders_;
  WaitList receivers_;
};

}  // namespace polder::detail
