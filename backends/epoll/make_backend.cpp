#include "backends/epoll/epoll_backend.hpp"

namespace polder::detail {

Result<std::shared_ptr<Backend>> make_backend() {
  auto backend = std::make_shared<EpollBackend>();
  POLDER_TRY(backend->open());
  return backend;
}

}  // namespace polder::detail
