#include <polder/simulation.hpp>
#include <polder/testing/stream_conformance.hpp>
#include <vector>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

template <class Kind>
StreamPair boxed(Kind first, Kind second) {
  return {std::make_unique<Kind>(std::move(first)), std::make_unique<Kind>(std::move(second))};
}

StreamPair dialled_end_first() {
  auto pair = tcp_pair();
  return boxed(std::move(pair.first), std::move(pair.second));
}

StreamPair accepted_end_first() {
  auto pair = tcp_pair();
  return boxed(std::move(pair.second), std::move(pair.first));
}

StreamPair unix_pair() {
  const std::string path = scratch_directory() + "/socket";
  UnixListener listener = must(listen_unix(path));
  HostStream client = must(dial_unix(path));
  return boxed(std::move(client), must(listener.accept()));
}

StreamPair simulated_pair() {
  TcpListener listener = must(listen("10.0.0.1:0"));
  TcpStream client = must(dial(listener.address()));
  return boxed(std::move(client), must(listener.accept()));
}

std::vector<StreamKind> kinds() {
  std::vector<StreamKind> all{
      {"memory", [] { return memory_stream_pair(); }, several_processors},
      {"dialled", dialled_end_first, several_processors},
      {"accepted", accepted_end_first, one_thread},
      {"simulated", simulated_pair, Simulation({.faults = {.short_transfer = 0.1}}).runtime_options()},
  };
  if (supports(Capability::unix_sockets)) all.push_back({"unix_socket", unix_pair, several_processors});
  return all;
}

// The conformance suite lets a stream do without these.
FIBER_TEST(Streams, OurOwnCanBeWatchedAndReset) {
  for (const StreamPair& pair : {dialled_end_first(), memory_stream_pair()}) {
    EXPECT_FALSE(must(pair.first->wait_readable(0s)));
  }
  EXPECT_TRUE(memory_stream_pair().first->can_abort());
  if (this_host() == Host::windows) return;  // Its TCP can, but not Wine's.
  EXPECT_EQ(tcp_pair().first.can_abort(),
            this_host() != Host::wasip1 && this_host() != Host::wasip2 && this_host() != Host::wasip3);
}

INSTANTIATE_TEST_SUITE_P(Streams, StreamConformance, ::testing::ValuesIn(kinds()), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace polder::testing
