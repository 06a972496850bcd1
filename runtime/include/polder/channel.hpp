#pragma once

#include <cstddef>
#include <optional>
#include <polder/allocating.hpp>
#include <polder/detail/channel_core.hpp>
#include <polder/detail/invoke.hpp>

namespace polder {

/// A first-in, first-out queue between any number of fibers, plain threads and runtimes. A call that fails has
/// moved no value. Destroying it fails the calls that are waiting with `closed`.
template <class T>
class Channel final : private detail::ChannelCore {
 public:
  /// Holds up to `capacity` values, in memory taken as needed. With zero, a send waits for a receiver.
  explicit Channel(std::size_t capacity = 0) : ChannelCore(detail::item_type<T>, capacity) {}

  /// Waits for room. Fails with `closed`, `cancelled` or `out_of_memory`, and then leaves `value` as it was.
  [[nodiscard]] Result<> send(T&& value) { return transfer(&value, true, true); }  // NOLINT(*-param-not-moved)
  [[nodiscard]] Result<> send(const T& value) {
    return allocating([&] { return send(T(value)); });
  }

  /// Waits for a value. Fails with `cancelled`, or with `closed` once a closed channel is empty.
  [[nodiscard]] Result<T> receive() { return take(true); }

  /// These fail with `would_block` where the others would wait, and ignore cancellation.
  [[nodiscard]] Result<> try_send(T&& value) { return transfer(&value, true, false); }  // NOLINT(*-param-not-moved)
  [[nodiscard]] Result<> try_send(const T& value) {
    return allocating([&] { return try_send(T(value)); });
  }
  [[nodiscard]] Result<T> try_receive() { return take(false); }

  /// Refuses further sends and wakes every waiter. Values already sent can still be received.
  void close() { ChannelCore::close(); }

  /// How many values it holds.
  [[nodiscard]] std::size_t size() const { return ChannelCore::size(); }

  /// A case for `select`. `handler` gets a `Result<T>`: the value, or `closed`.
  template <class Handler>
  auto on_receive(Handler handler) {
    return ReceiveCase<Handler>{this, std::move(handler), {}};
  }

  /// A case for `select`, which moves from `value` only if it sends it. `handler` gets a `Result<>`.
  template <class Handler>
  auto on_send(T& value, Handler handler) {
    return SendCase<Handler>{this, std::move(handler), &value};
  }

 private:
  template <class Handler>
  struct ReceiveCase {
    ChannelCore* channel;
    Handler handler;
    std::optional<T> slot;

    detail::Transfer describe() { return {{}, channel, &slot, false}; }
    Result<> handle(bool served) {
      return detail::invoke_for_error(
          handler, served ? Result<T>(std::in_place, *std::move(slot)) : Result<T>(fail(Errc::closed)));
    }
  };

  template <class Handler>
  struct SendCase {
    ChannelCore* channel;
    Handler handler;
    T* value;

    detail::Transfer describe() { return {{}, channel, value, true}; }
    Result<> handle(bool served) {
      return detail::invoke_for_error(handler, served ? Result<>() : Result<>(fail(Errc::closed)));
    }
  };

  Result<T> take(bool may_wait) {
    std::optional<T> slot;
    POLDER_TRY(transfer(&slot, false, may_wait));
    return Result<T>(std::in_place, *std::move(slot));
  }
};

}  // namespace polder
