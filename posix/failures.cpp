#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <polder/fiber.hpp>

#include "posix/libc.hpp"
#include "runtime/base/fatal.hpp"

namespace polder::detail {

bool is_open_descriptor(int number) {
  const int callers_errno = errno;
  const bool is_open = number > STDERR_FILENO && fcntl(number, F_GETFD) >= 0;
  errno = callers_errno;
  return is_open;
}

namespace posix {

namespace {

constexpr unsigned refusals_per_doubling = 8;

}  // namespace

bool can_share_threads() { return true; }

int fail_with(int code) {
  errno = code;
  return -1;
}

Refusals& refusals_of(Call& call) {
  if (call.refusals.scope != call.fiber.scope_deadline) call.refusals = {.scope = call.fiber.scope_deadline};
  return call.refusals;
}

Duration pause_for(const Refusals& refusals) {
  return std::chrono::microseconds(100U << std::min(refusals.count / refusals_per_doubling, 10U));
}

int errno_for(const Error& error) {
  if (error == Errc::cancelled) {
    Call* call = current_call();
    if (call) call->met_cancellation = true;
    const bool insists = call && ++refusals_of(*call).count > refusals_per_doubling;
    static_cast<void>(insists ? shielded([&] { return polder::sleep(pause_for(call->refusals)); }) : yield());
    return ECANCELED;
  }
  if (error == Errc::not_in_fiber) {
    print_diagnostic(error);  // No errno says it well.
    return EDEADLK;
  }
  const std::error_code hosts = error.error_code();
  if (hosts && hosts.category() == std::generic_category()) return hosts.value();
  for (const int code :
       {ETIMEDOUT, EBADF, EAGAIN, ENOTSUP, EINVAL, ENOMEM, EMFILE, EMSGSIZE, EACCES, EADDRINUSE, EADDRNOTAVAIL,
        ECONNREFUSED, ECONNRESET, ECONNABORTED, EPIPE, ENOTCONN, EHOSTUNREACH, ENETUNREACH}) {
    if (error == Error(static_cast<std::errc>(code)).code()) return code;
  }
  return EIO;
}

}  // namespace posix

}  // namespace polder::detail
