#include <string_view>
#include <utility>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

TEST(Errors, CompareWithStandardCodes) {
  EXPECT_EQ(Error(Errc::connection_refused), std::errc::connection_refused);
  EXPECT_EQ(Error(Errc::cancelled), std::errc::operation_canceled);
  EXPECT_NE(Error(Errc::timed_out), std::errc::connection_refused);
  EXPECT_NE(Error(Errc::name_not_found), std::errc{});
  EXPECT_EQ(Error(std::errc::address_in_use).code(), Errc::address_in_use);
  EXPECT_EQ(Error(std::errc::identifier_removed).code(), Errc::io_error);
}

TEST(Errors, KeepTheirContextThroughCopies) {
  const Error original = Error(Errc::broken_pipe).after(12).during("write", "1.2.3.4:5");
  Error copy(Errc::closed);
  copy = original;
  EXPECT_EQ(copy.message(), "write 1.2.3.4:5: broken pipe");
  EXPECT_EQ(copy.transferred(), 12U);
}

TEST(Addresses, ReadAndWriteTheCanonicalForm) {
  using Case = std::pair<std::string_view, std::string_view>;
  for (const auto& [text, canonical] : {
           Case{"127.0.0.1:80", "127.0.0.1:80"},
           Case{" 255.255.255.255:65535\r\n", "255.255.255.255:65535"},
           Case{"[::]:0", "[::]:0"},
           Case{"[0:0:0:0:0:0:0:1]:1", "[::1]:1"},
           Case{"[2001:0DB8::]:1", "[2001:db8::]:1"},
           Case{"[1:0:0:2:0:0:0:3]:1", "[1:0:0:2::3]:1"},
           Case{"[1:0:0:2:3:0:0:4]:1", "[1::2:3:0:0:4]:1"},
           Case{"[1::3:4:5:6:7:8]:1", "[1:0:3:4:5:6:7:8]:1"},
           Case{"[64:ff9b::1.2.3.4]:1", "[64:ff9b::102:304]:1"},
           Case{"[::ffff:1.2.3.4]:1", "1.2.3.4:1"},
           Case{"[fe80::1%2]:1", "[fe80::1%2]:1"},
       }) {
    EXPECT_EQ(must(Address::parse(text)).to_string(), canonical);
  }
}

TEST(Addresses, SayWhatIsWrong) {
  using Case = std::pair<std::string_view, std::string_view>;
  for (const auto& [text, cause] : {
           Case{"", "port is missing"},
           Case{"127.0.0.1", "port is missing"},
           Case{"[::1]", "port is missing"},
           Case{"127.0.0.1:", "0 to 65535"},
           Case{"127.0.0.1:65536", "0 to 65535"},
           Case{"127.0.0.1:-1", "0 to 65535"},
           Case{"127.0.0.1:http", "0 to 65535"},
           Case{"::1:80", "needs brackets"},
           Case{"http://a:80", "not a URL"},
           Case{"256.0.0.1:1", "four numbers"},
           Case{"127.1:1", "four numbers"},
           Case{"010.0.0.1:1", "four numbers"},
           Case{"0x7f000001:1", "four numbers"},
           Case{"[1::2::3]:1", "not an IPv6"},
           Case{"[1:2:3:4:5:6:7]:1", "not an IPv6"},
           Case{"[1:2:3:4:5:6:7:8:9]:1", "not an IPv6"},
           Case{"[1:2:3:4::5:6:7:8]:1", "not an IPv6"},
           Case{"[::1:]:1", "not an IPv6"},
           Case{"[12345::]:1", "not an IPv6"},
           Case{"[1.2.3.4::]:1", "not an IPv6"},
           Case{"[fe80::1%eth0]:1", "interface's number"},
           Case{"a b:1", "only letters"},
           Case{"a..b:1", "empty label"},
           Case{"example.com:1", "not an IP address"},
       }) {
    EXPECT_TRUE(fails_with(Address::parse(text), Errc::invalid_argument, cause)) << text;
  }
  EXPECT_TRUE(fails_with(Address::parse(std::string(300, 'a') + ":1"), Errc::invalid_argument, "longer than 253"));
}

}  // namespace
}  // namespace polder::testing
