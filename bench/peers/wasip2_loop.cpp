// A hand-written echo loop on WASI 0.2's own calls, with no fibers. It blocks until a write has its
// permit, so it takes small messages only.
//
// usage: wasip2_loop PORT
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "backends/wasip2/wasip2_poller.hpp"

namespace {

using namespace polder;

template <class T>
T must(Result<T> result) {
  if (!result) std::abort();
  if constexpr (!std::is_void_v<T>) return *result;
}

bool echo_once(const detail::HostConnection& link) {
  std::array<std::byte, 1024> buffer;
  const Result<std::size_t> count = link.input.read_now(buffer);
  if (!count) return count.error() == Errc::would_block;
  if (*count == 0) return false;
  for (auto permit = link.write_permit(); !permit; permit = link.write_permit()) {
    if (permit.error() != Errc::would_block) return false;
    const wasi::Id writable = link.writable.id();
    wasi::Items<std::uint32_t> ready{};
    wasi::poll(&writable, 1, &ready);
    wasi::adopt(ready);
  }
  wasi::StreamOutcome<> outcome{};
  wasi::write(link.output.id(), buffer.data(), *count, &outcome);
  return !outcome.failed;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto listener = must(wasi::call<wasi::Id>(wasi::create_tcp, 0U));
  must(wasi::perform_with_address(wasi::tcp_start_bind, listener,
                                  must(Address::parse(std::string("127.0.0.1:") + argv[1]))));
  must(wasi::perform(wasi::tcp_finish_bind, listener));
  must(wasi::perform(wasi::tcp_start_listen, listener));
  must(wasi::perform(wasi::tcp_finish_listen, listener));

  std::vector<wasi::Id> pollables{wasi::subscribe_tcp(listener)};
  std::vector<std::unique_ptr<detail::HostConnection>> links(1);
  for (;;) {
    wasi::Items<std::uint32_t> ready{};
    wasi::poll(pollables.data(), pollables.size(), &ready);
    const auto memory = wasi::adopt(ready);
    bool has_closed = false;
    for (const std::uint32_t index : std::span(ready.data, ready.size)) {
      if (index != 0 && !echo_once(*links[index])) {
        links[index].reset();
        has_closed = true;
      } else if (index == 0) {
        while (const auto ids = wasi::call<std::array<wasi::Id, 3>>(wasi::tcp_accept, listener)) {
          links.push_back(
              std::make_unique<detail::HostConnection>(wasi::Owned<wasi::drop_tcp>((*ids)[0]), (*ids)[1], (*ids)[2]));
          pollables.push_back(links.back()->input.pollable.id());
        }
      }
    }
    for (std::size_t index = links.size() - 1; has_closed && index != 0; --index) {
      if (links[index]) continue;
      links.erase(links.begin() + static_cast<std::ptrdiff_t>(index));
      pollables.erase(pollables.begin() + static_cast<std::ptrdiff_t>(index));
    }
  }
}
