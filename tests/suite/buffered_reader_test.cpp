#include <array>
#include <optional>
#include <vector>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

// The lines of `text`, which arrives `step` bytes at a time.
Result<std::vector<std::string>> lines_of(std::string_view text, std::size_t step, std::size_t limit = 100'000) {
  const auto ends = memory_stream_pair(step);
  const auto writer = must(spawn([&] { return write_and_end(*ends.first, text); }));
  BufferedReader reader(*ends.second, limit);
  for (std::vector<std::string> lines;;) {
    POLDER_TRY_ASSIGN(const auto line, reader.read_line());
    if (!line) return lines;
    lines.emplace_back(*line);
  }
}

FIBER_TEST(BufferedReader, ReadsLinesHoweverTheyEndOrArrive) {
  const std::string long_line(70'000, 'x');
  const std::vector<std::string> expected{"one", "", "t\rwo", "", long_line, "last"};
  for (const std::size_t step : {7U, 1024U, 1'000'000U}) {
    EXPECT_EQ(must(lines_of("one\n\nt\rwo\r\n\r\n" + long_line + "\nlast", step)), expected);
  }
  EXPECT_EQ(must(lines_of("a\r\nb\r\n", 1)), (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(must(lines_of("", 1)).empty());
}

FIBER_TEST(BufferedReader, LimitCountsTheLineAndNotItsEnding) {
  for (const std::size_t step : {1U, 100U}) {
    EXPECT_EQ(must(lines_of("12345\r\n12345\n12345", step, 5)).size(), 3U);
    EXPECT_TRUE(fails_with(lines_of("123456\n", step, 5), Errc::too_large, "longer than 5 bytes"));
  }
}

FIBER_TEST(BufferedReader, RefusesAnEndlessLineWithoutReadingOn) {
  const auto ends = memory_stream_pair();
  must(ends.first->write_all(std::string(5000, 'x')));
  EXPECT_TRUE(fails_with(BufferedReader(*ends.second, 2000).read_line(), Errc::too_large));
}

FIBER_TEST(BufferedReader, ATimeoutConsumesNothing) {
  const auto ends = memory_stream_pair();
  BufferedReader reader(*ends.second);
  must(ends.first->write_all("hal"));
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return reader.read_line(); }), Errc::timed_out));
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return reader.read_exactly(4); }), Errc::timed_out));
  must(ends.first->write_all("f\n"));
  EXPECT_EQ(must(reader.read_line()), "half");
}

FIBER_TEST(BufferedReader, MixesLinesAndBytes) {
  const auto ends = memory_stream_pair();
  must(write_and_end(*ends.first, "5\r\nhellorest"));
  BufferedReader reader(*ends.second);
  EXPECT_EQ(must(reader.read_line()), "5");
  EXPECT_EQ(as_text(must(reader.read_exactly(5))), "hello");
  EXPECT_TRUE(fails_with(reader.read_exactly(SIZE_MAX), Errc::unexpected_end));
  std::array<std::byte, 10> rest{};
  EXPECT_EQ(as_text(std::span(rest).first(must(reader.read(rest)))), "rest");
  EXPECT_EQ(must(reader.read(rest)), 0U);
}

FIBER_TEST(Copy, MovesEverythingAndCounts) {
  const std::string whole = pattern(1'000'003);
  const auto in = memory_stream_pair();
  const auto out = memory_stream_pair(whole.size());
  const auto writer = must(spawn([&] { return write_and_end(*in.first, whole); }));
  EXPECT_EQ(must(copy(*in.second, *out.first)), whole.size());
  EXPECT_TRUE(read_text(*out.second, whole.size()) == whole);
}

FIBER_TEST(Copy, SaysHowMuchOfAFailureWasWritten) {
  const auto in = memory_stream_pair();
  const auto out = memory_stream_pair(10);
  must(in.first->write_all(pattern(100)));
  auto copier = spawn_parked([&] { return copy(*in.second, *out.first); });
  out.second->close();
  const auto copied = copier.join();
  ASSERT_TRUE(fails_with(copied, Errc::broken_pipe));
  EXPECT_EQ(copied.error().transferred(), 10U);
}

}  // namespace
}  // namespace polder::testing
