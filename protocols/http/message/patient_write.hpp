#pragma once

#include <polder/stream.hpp>

namespace polder::http::detail {

/// Calls `attempt` with how much has gone out so far, again after each timeout in which some more did.
template <class Attempt>
Result<> write_patiently(Stream& stream, Duration timeout, Attempt attempt) {
  for (std::uint64_t sent = 0;;) {
    stream.set_write_deadline(timeout);
    const Result<> written = attempt(sent);
    if (written) return {};
    sent += written.error().transferred();
    if (written.error() != Errc::timed_out || written.error().transferred() == 0)
      return fail(written.error().after(sent));
  }
}

}  // namespace polder::http::detail
