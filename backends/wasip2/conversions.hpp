// Between WASI 0.2's values and Polder's.
#pragma once

#include <cstdlib>
#include <memory>
#include <polder/address.hpp>
#include <span>

#include "backends/wasi/sockets.hpp"
#include "backends/wasip2/imports.hpp"

namespace polder::wasi {

Error to_error(Code code);

/// Drops the host's error. `closed` gives `when_closed`.
Error to_error(const StreamError& error, Errc when_closed);

Address to_address(const IpAddress& ip);
Address to_address(const SocketAddress& address);
SocketAddress from_address(const Address& address);
/// As it is passed in arguments.
std::array<Word, 12> to_words(const Address& address);

Id network();

/// Calls a socket function, and gives its outcome as a `Result`. Inlined, the call is direct, and so one that
/// Asyncify knows not to park.
template <class Value, class... Parameters, class... Arguments>
[[gnu::always_inline]] inline Result<Value> call(void (*function)(Parameters...), Arguments... arguments) {
  SocketOutcome<Value> outcome{};
  function(arguments..., &outcome);
  if (outcome.failed) return fail(to_error(outcome.failure));
  return outcome.value;
}

/// The same for one that gives no value.
template <class... Parameters, class... Arguments>
[[gnu::always_inline]] inline Result<> perform(void (*function)(Parameters...), Arguments... arguments) {
  POLDER_TRY(call<std::uint8_t>(function, arguments...));
  return {};
}

Result<> perform_with_address(AddressCall* function, Id socket, const Address& address);

/// While it lives, the next list that the host returns goes straight into `place`, not into new memory.
class ReturnInto {
 public:
  explicit ReturnInto(std::span<std::byte> place);
  ReturnInto(const ReturnInto&) = delete;
  ReturnInto& operator=(const ReturnInto&) = delete;
  ~ReturnInto();
};

/// Frees a list that the host returned in new memory.
template <class Item>
auto adopt(const Items<Item>& items) {
  const auto release = [](Item* data) { std::free(data); };
  return std::unique_ptr<Item, decltype(release)>(items.size != 0 ? items.data : nullptr);
}

}  // namespace polder::wasi
