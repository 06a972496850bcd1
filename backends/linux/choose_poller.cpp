// Linux has two pollers, and `POLDER_POLLER` chooses. epoll is the default: see docs/performance.md.
#include <strings.h>

#include <cstdlib>
#include <string>

#include "backends/epoll/epoll_backend.hpp"
#include "runtime/text.hpp"

#ifdef POLDER_HAS_LIBURING
#include "backends/uring/uring_backend.hpp"
#endif

namespace polder::detail {

Result<std::shared_ptr<Backend>> make_backend() {
  const char* variable = std::getenv("POLDER_POLLER");
  const std::string choice(trim(variable ? variable : ""));
  if (choice.empty() || strcasecmp(choice.c_str(), "epoll") == 0) {
    auto backend = std::make_shared<EpollBackend>();
    POLDER_TRY(backend->open());
    return backend;
  }
  if (strcasecmp(choice.c_str(), "uring") != 0) {
    return fail(Errc::invalid_argument, "POLDER_POLLER must be epoll or uring, not \"" + choice + "\"");
  }
#ifdef POLDER_HAS_LIBURING
  auto backend = std::make_shared<UringBackend>();
  POLDER_TRY(backend->open_ring());
  return backend;
#else
  return fail(Errc::not_supported, "POLDER_POLLER=uring needs a Polder that was built with liburing 2.3 or later");
#endif
}

}  // namespace polder::detail
