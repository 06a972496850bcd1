// Polder's types beside the standard library's.
#include <array>
#include <sstream>
#include <unordered_set>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

TEST(Conventions, ValuesPrint) {
  const Address address = must(Address::parse("[::1]:80"));
  const Error error = Error(Errc::timed_out).during("read");
  std::ostringstream out;
  out << address << ' ' << error << ' ' << Errc::closed;
  EXPECT_EQ(out.str(), "[::1]:80 read: timed out closed");
#ifdef __cpp_lib_format
  EXPECT_EQ(std::format("{:>10} {} {}", address, error, Errc::closed), "  " + out.str());
#endif
}

TEST(Conventions, AddressesHash) {
  std::unordered_set<Address> seen;
  for (const auto* text : {"10.0.0.1:80", "[::ffff:10.0.0.1]:80", "10.0.0.1:81", "10.0.0.2:80"})
    seen.insert(must(Address::parse(text)));
  EXPECT_EQ(seen.size(), 3U);
}

TEST(Conventions, ACodeMakesAnErrorCodeAndComesBack) {
  const std::error_code code = Errc::connection_refused;
  EXPECT_EQ(code.message(), "connection refused");
  EXPECT_TRUE(code == std::errc::connection_refused);
  EXPECT_FALSE(code == std::errc::timed_out);
  EXPECT_TRUE(Error(Errc::connection_refused) == code);
  EXPECT_FALSE(Error(Errc::closed) == code);
  EXPECT_EQ(Error(make_error_code(Errc::name_not_found)).code(), Errc::name_not_found);
}

FIBER_TEST(Conventions, ADeadlineTakesASteadyTime) {
  using std::chrono::steady_clock;
  const steady_clock::time_point due = steady_clock::now() + 5ms;
  must(sleep(due));
  EXPECT_GE(steady_clock::now() + 1ms, due);  // A browser rounds its clocks.
  EXPECT_TRUE(Deadline(steady_clock::time_point::min()).has_passed());
  EXPECT_EQ(Deadline(steady_clock::time_point::max()), Deadline::never());
}

FIBER_TEST(Readers, CopyJoinsAnyReaderToAnyWriter) {
  const std::string text = pattern(200'000);
  ByteBuffer source;
  ByteBuffer sink;
  source.append(as_bytes(text));
  FunctionReader reader{[&](std::span<std::byte> into) { return Result<std::size_t>(source.take(into)); }};
  std::array<std::byte, 7> start{};
  must(read_exactly(reader, start));
  sink.append(start);
  const auto write = [&](Bytes bytes) { return allocating([&] { sink.append(bytes); }); };
  EXPECT_EQ(must(copy(reader, FunctionWriter{write})), text.size() - start.size());
  EXPECT_EQ(as_text(sink.bytes()), text);
  EXPECT_TRUE(fails_with(read_exactly(reader, start), Errc::unexpected_end));
}

TEST(ByteBuffers, AppendTheirOwnBytes) {
  ByteBuffer buffer;
  buffer.append(as_bytes("echo"));
  buffer.append(buffer.bytes());
  EXPECT_EQ(as_text(buffer.bytes()), "echoecho");
}

TEST(ByteBuffers, KeepTheirOrderAsTheyGrowAndHoldNothingWhenEmpty) {
  ByteBuffer buffer;
  std::string model;
  for (std::size_t step = 1; step < 300; ++step) {
    const std::string more = pattern(step, static_cast<unsigned>(step));
    std::ranges::copy(as_bytes(more), buffer.prepare(2 * step).begin());
    buffer.commit(step);
    buffer.consume(step * 2 / 3);
    model.append(more).erase(0, step * 2 / 3);
    ASSERT_EQ(as_text(buffer.bytes()), model);
  }
  buffer.consume(buffer.size());
  EXPECT_EQ(buffer.bytes().data(), nullptr);
}

}  // namespace
}  // namespace polder::testing
