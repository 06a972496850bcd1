// Runs code that was written for the C library's blocking calls. Link `polder::posix`.
#pragma once

#include <polder/detail/blocking_site.hpp>
#include <type_traits>

namespace polder {

namespace detail {

/// Without a site, the call shares its thread.
Result<> run_cooperative(BlockingSite* site, Callback call, bool& was_cut_short);

/// Leaves out the standard streams.
bool is_open_descriptor(int number);

template <class Call>
Result<ValueOf<Call&>> cooperative_at(BlockingSite* site, Call& call) {
  bool was_cut_short = false;
  auto result = invoke_through(call, [&](Callback erased) { return run_cooperative(site, erased, was_cut_short); });
  if (!was_cut_short) return result;
  if constexpr (std::is_pointer_v<ValueOf<Call&>>) {
    if (result && *result) return result;
  } else if constexpr (std::is_same_v<ValueOf<Call&>, int>) {
    if (result && is_open_descriptor(*result)) return result;
  }
  return fail(Error(Errc::cancelled).during("cooperative call"));
}

}  // namespace detail

/// Runs `call` in the calling fiber, and returns its result. Natively no other fiber uses its thread meanwhile, so it
/// may block in any way. It has a stack of at least 8 MiB (256 KiB on wasm), and leaves its `errno` for the caller.
/// Calls nest, and outside a fiber it is a plain call. Fails with `limit_reached` if it can get no thread.
///
/// On Linux and wasm, a cancel fails the call's waits for descriptors, time and `getaddrinfo` with `ECANCELED`. If that
/// has happened, `cooperative` fails with `cancelled` and destroys the result, unless the caller may have to free it: a
/// plain pointer other than null, or an `int` that is an open descriptor. It also fails if the fiber is cancelled
/// before the call starts. An exception becomes the error `exception`.
template <class Call>
[[nodiscard]] Result<ValueOf<Call&>> cooperative(Call call) {
  static detail::BlockingSite site;
  return detail::cooperative_at(&site, call);
}

struct SharedThread {};
inline constexpr SharedThread shared_thread;

/// The same for very many calls, on Linux: a wait for sockets or time parks the fiber, and other fibers use the thread
/// meanwhile. So the call must hold no lock across a wait, and keep nothing in a thread-local.
template <class Call>
[[nodiscard]] Result<ValueOf<Call&>> cooperative(SharedThread /*tag*/, Call call) {
  return detail::cooperative_at(nullptr, call);
}

}  // namespace polder
