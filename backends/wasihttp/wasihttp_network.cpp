// A wasi:http service has no sockets and no files. `listen` gives a stand-in, from which `http::serve` takes the host's
// requests.
#include <polder/capabilities.hpp>

#include "backends/wasihttp/tasks.hpp"
#include "runtime/contract/host_file.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

namespace {

class HostRequests final : public ListenerHandle {
 public:
  explicit HostRequests(Network& network) : ListenerHandle(network) { is_open = true; }

  Result<Owned<StreamHandle>> accept() override {
    return fail(
        Errc::not_supported,
        "a wasi:http host passes on requests, not connections; give the listener to http::serve, or build for wasip3");
  }

  void release() override { is_open = false; }

  static inline bool is_open = false;
};

class WasiHttpNetwork final : public Network {
 public:
  Poller& poller(std::size_t /*processor*/) override { return poller_; }

  Result<Owned<ListenerHandle>> listen(const Address& /*address*/, const ListenOptions& /*options*/) override {
    if (HostRequests::is_open)
      return fail(Errc::address_in_use, "a wasi:http service has one listener, which is the host's");
    return make_handle<HostRequests>(*this);
  }

 private:
  wasi::TaskPoller poller_;
};

}  // namespace

Result<std::shared_ptr<Network>> make_network(std::size_t /*processors*/) {
  return std::make_shared<WasiHttpNetwork>();
}

Result<std::unique_ptr<HostFile>> open_host_file(const std::string& /*path*/, OpenMode /*mode*/) {
  return unsupported(Capability::files);
}

Result<std::unique_ptr<HostFile>> open_host_file_beneath(const std::string& /*root*/,
                                                         const std::string& /*relative_path*/) {
  return unsupported(Capability::files);
}

}  // namespace polder::detail
