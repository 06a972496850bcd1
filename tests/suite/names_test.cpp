#include <vector>

#include "runtime/io/turn.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

// Stands in for a name server, so that no test asks a real one.
Result<std::vector<Address>> mock_resolver(const std::string& name, Family family) {
  if (name == "broken.test" && family == Family::ipv6) return fail(Errc::io_error, "the name server is down");
  if (name == "both.test" || name == "four.test") {
    std::vector addresses{must(Address::parse("127.0.0.1:0"))};
    if (name == "both.test") addresses.push_back(must(Address::parse("[::1]:0")));
    return addresses;
  }
  return fail(Errc::name_not_found);
}

const RuntimeOptions with_mock_names{.processors = 2, .resolver = mock_resolver};

std::string with_port_of(const std::string& host, const TcpListener& listener) {
  return host + ":" + std::to_string(listener.address().port());
}

FIBER_TEST_WITH(with_mock_names, Names, ResolveGivesBothFamiliesInAnyLetterCase) {
  const std::vector expected{must(Address::parse("127.0.0.1:80")), must(Address::parse("[::1]:80"))};
  EXPECT_EQ(must(resolve("Both.TEST:80")), expected);
  EXPECT_EQ(must(resolve("LocalHost:80")), expected);
  EXPECT_EQ(must(resolve("four.test:80")), std::vector{expected[0]});
  EXPECT_EQ(must(resolve("[::1]:80")), std::vector{expected[1]});
  EXPECT_TRUE(fails_with(resolve("nobody.test:80"), Errc::name_not_found, "resolve nobody.test:80: no such host"));
  EXPECT_TRUE(fails_with(resolve("broken.test:80"), Errc::io_error, "name server is down"));
}

FIBER_TEST(Names, TheHostsOwnResolverFindsLocalhost) {
  // `resolve` answers this name itself, so ask the backend. It is the one name that needs no name server.
  const auto ask = [] { return must(detail::current_network())->resolve("localhost", Family::ipv4); };
  if (!has(Capability::names, ask)) return;
  const std::vector<Address> addresses = must(ask());
  EXPECT_NE(std::ranges::find(addresses, "127.0.0.1", &Address::host), addresses.end());
}

FIBER_TEST_WITH(with_mock_names, Names, ListenTakesAName) {
  EXPECT_EQ(must(listen("both.test:0")).address().host(), "127.0.0.1");
  EXPECT_TRUE(fails_with(listen("nobody.test:0"), Errc::name_not_found));
}

FIBER_TEST_WITH(with_mock_names, Names, DialReachesWhicheverFamilyAnswers) {
  if (!can_dial()) return;
  for (const std::string_view address : {"127.0.0.1:0", "[::1]:0"}) {
    if (address == "[::1]:0" && !has_ipv6()) GTEST_SKIP() << "This machine has no ::1.";
    const TcpListener listener = must(listen(address));
    EXPECT_EQ(must(must(dial(with_port_of("both.test", listener))).peer_address()), listener.address());
  }
}

FIBER_TEST_WITH(with_mock_names, Names, DialSaysWhyEveryAttemptFailed) {
  if (!can_dial()) return;
  const std::string closed = with_port_of("both.test", must(listen("127.0.0.1:0")));
  EXPECT_TRUE(fails_with(dial(closed), Errc::connection_refused, "dial " + closed));
  EXPECT_TRUE(fails_with(dial("nobody.test:80"), Errc::name_not_found));
  EXPECT_TRUE(fails_with(dial("broken.test:80"), Errc::io_error, "name server is down"));
}

}  // namespace
}  // namespace polder::testing
