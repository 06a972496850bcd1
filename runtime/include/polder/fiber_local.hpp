#pragma once

#include <cstdint>
#include <memory>

namespace polder {

namespace detail {

/// One of a fiber's local values, in a chain.
struct LocalValue {
  virtual ~LocalValue() = default;

  std::uint64_t key = 0;
  std::unique_ptr<LocalValue> next;
};

std::uint64_t new_local_key();
LocalValue* find_local(std::uint64_t key, std::unique_ptr<LocalValue> (*make)());

}  // namespace detail

/// What `thread_local` is to threads. Each fiber gets its own `T{}` on first use, which is destroyed
/// when the fiber ends. A new fiber inherits nothing.
template <class T>
class FiberLocal {
 public:
  /// The calling fiber's value, or null outside a fiber.
  [[nodiscard]] T* get() const {
    detail::LocalValue* found =
        detail::find_local(key_, []() -> std::unique_ptr<detail::LocalValue> { return std::make_unique<Holder>(); });
    return found ? &static_cast<Holder*>(found)->value : nullptr;
  }

  /// Call these from a fiber.
  T& operator*() const { return *get(); }
  T* operator->() const { return get(); }

 private:
  struct Holder final : detail::LocalValue {
    T value{};
  };

  std::uint64_t key_ = detail::new_local_key();
};

}  // namespace polder
