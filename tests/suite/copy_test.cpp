// `copy` between the host's own streams, which on Linux splices its bulk.
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Copy, BulkAndPausesArriveWholeAndAreCounted) {
  auto [writer, from] = tcp_pair();
  auto [to, reader] = tcp_pair();
  auto copying = must(spawn([&] { return copy(from, to); }));
  std::uint64_t total = 0;
  for (const std::size_t size : {3'000'000U, 5U, 2'000'001U}) {
    const std::string text = pattern(size);
    auto writing = must(spawn([&] { return writer.write_all(text); }));
    EXPECT_TRUE(read_text(reader, size) == text);
    must(writing.join());
    total += size;
    EXPECT_TRUE(fails_with(copying.wait(30ms), Errc::timed_out));
  }
  must(writer.close_write());
  EXPECT_EQ(must(copying.join()), total);
}

FIBER_TEST(Copy, AFailureSaysHowMuchWasWritten) {
  auto [writer, from] = tcp_pair();
  auto [to, reader] = tcp_pair();
  const auto writing = must(spawn([&] { return write_forever(writer); }));
  auto copying = must(spawn([&] { return copy(from, to); }));
  const std::size_t first = read_text(reader, 2'000'000).size();
  copying.cancel();
  const Result<std::uint64_t> copied = copying.join();
  ASSERT_TRUE(fails_with(copied, Errc::cancelled));
  must(to.close_write());
  EXPECT_EQ(first + read_to_end(reader).size(), copied.error().transferred());
}

FIBER_TEST(Copy, EitherEndMayLeaveOrBeClosed) {
  for (std::size_t leaver = 0; leaver < 4; ++leaver) {
    auto [writer, from] = tcp_pair();
    auto [to, reader] = tcp_pair();
    const auto writing = must(spawn([&] { return write_forever(writer); }));
    auto copying = must(spawn([&] { return copy(from, to); }));
    read_text(reader, 1'000'000);
    const auto reading = must(spawn([&] {
      while (!read_some(reader, 65536).value_or("").empty()) {
      }
    }));
    const bool resets = writer.can_abort();
    std::array{&writer, &from, &to, &reader}[leaver]->abort();
    EXPECT_EQ(copying.join().has_value(), leaver == 0 && !resets) << leaver;
  }
}

}  // namespace
}  // namespace polder::testing
