// Linux has two pollers. `POLDER_POLLER` may choose, and otherwise io_uring serves wherever it can.
#include <strings.h>
#include <sys/prctl.h>

#include <cstdlib>
#include <string>

#include "backends/epoll/epoll_poller.hpp"
#include "backends/posix/posix_network.hpp"
#include "runtime/base/text.hpp"

#ifdef POLDER_HAS_LIBURING
#include "backends/uring/uring_poller.hpp"
#endif

namespace polder::detail {

namespace {

Result<std::shared_ptr<Network>> open_epoll(std::size_t processors) {
  POLDER_TRY_ASSIGN(auto pollers, PosixNetwork::open_pollers<EpollPoller>(processors));
  return std::make_shared<PosixNetwork>(std::move(pollers));
}

Result<std::shared_ptr<Network>> open_uring([[maybe_unused]] std::size_t processors) {
#ifdef POLDER_HAS_LIBURING
  return UringNetwork::open(processors);
#else
  return fail(Errc::not_supported, "POLDER_POLLER=uring needs a Polder that was built with liburing 2.3 or later");
#endif
}

// A seccomp filter may end the process for asking. And memory checkers do not see what a ring does to a buffer.
bool may_try_uring() { return prctl(PR_GET_SECCOMP) == 0 && !platform::is_under_a_checker(); }

}  // namespace

Result<std::shared_ptr<Network>> make_network(std::size_t processors) {
  const char* variable = std::getenv("POLDER_POLLER");
  const std::string choice(trim(variable ? variable : ""));
  if (strcasecmp(choice.c_str(), "epoll") == 0) return open_epoll(processors);
  if (strcasecmp(choice.c_str(), "uring") == 0) return open_uring(processors);
  if (!choice.empty())
    return fail(Errc::invalid_argument, "POLDER_POLLER must be epoll or uring, not \"" + choice + "\"");
  if (!may_try_uring()) return open_epoll(processors);
  auto network = open_uring(processors);
  return network ? network : open_epoll(processors);
}

}  // namespace polder::detail
