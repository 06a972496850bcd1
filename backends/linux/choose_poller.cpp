// Linux has two pollers, and `POLDER_POLLER` chooses. epoll is the default: see docs/performance.md.
#include <strings.h>

#include <cstdlib>
#include <string>

#include "backends/epoll/epoll_poller.hpp"
#include "backends/posix/posix_network.hpp"
#include "runtime/text.hpp"

#ifdef POLDER_HAS_LIBURING
#include "backends/uring/uring_poller.hpp"
#endif

namespace polder::detail {

Result<std::shared_ptr<Network>> make_network(std::size_t processors) {
  const char* variable = std::getenv("POLDER_POLLER");
  const std::string choice(trim(variable ? variable : ""));
  if (choice.empty() || strcasecmp(choice.c_str(), "epoll") == 0) {
    POLDER_TRY_ASSIGN(auto pollers, PosixNetwork::open_pollers<EpollPoller>(processors));
    return std::make_shared<PosixNetwork>(std::move(pollers));
  }
  if (strcasecmp(choice.c_str(), "uring") != 0) {
    return fail(Errc::invalid_argument, "POLDER_POLLER must be epoll or uring, not \"" + choice + "\"");
  }
#ifdef POLDER_HAS_LIBURING
  return UringNetwork::open(processors);
#else
  return fail(Errc::not_supported, "POLDER_POLLER=uring needs a Polder that was built with liburing 2.3 or later");
#endif
}

}  // namespace polder::detail
