// The promises of `Stream` as a GoogleTest suite. Include this in one source file of a test program, and
// give it the kinds of stream to check:
//
//     using polder::testing::StreamConformance;
//     INSTANTIATE_TEST_SUITE_P(Mine, StreamConformance,
//                              testing::Values(polder::testing::StreamKind{"mine", make_my_pair}),
//                              testing::PrintToStringParamName());
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <polder/group.hpp>
#include <polder/stream.hpp>
#include <polder/testing/gtest.hpp>
#include <polder/testing/streams.hpp>
#include <string>

namespace polder::testing {

struct StreamKind {
  std::string name;
  /// Gives two connected streams. It is called in a fiber.
  std::function<StreamPair()> make_pair;
  RuntimeOptions options{};
  /// For a stream whose end is a message, over a transport that shows no hang-up behind unread input.
  bool end_must_be_read = false;
};

inline void PrintTo(const StreamKind& kind, std::ostream* out) { *out << kind.name; }

class StreamConformance : public ::testing::TestWithParam<StreamKind> {
 protected:
  static constexpr std::chrono::milliseconds instant{1};

  /// A stream need not have `wait_readable` and `wait_for_hang_up`, but one that lacks them says so.
  static void with_watchable_pair(const std::function<void(Stream& near, Stream& far)>& body) {
    with_pair([&](Stream& near, Stream& far) {
      if (!fails_with(near.wait_readable(Time()), Errc::not_supported)) return body(near, far);
      EXPECT_TRUE(fails_with(near.wait_for_hang_up(HangUp::input), Errc::not_supported));
    });
  }

  static void with_pair(const std::function<void(Stream& near, Stream& far)>& body) {
    run_test(
        [&] {
          const StreamPair pair = GetParam().make_pair();
          body(*pair.first, *pair.second);
        },
        GetParam().options);
  }
};

TEST_P(StreamConformance, CarriesBulkBothWaysAtOnce) {
  with_pair([](Stream& near, Stream& far) {
    const std::string outward = pattern(3 << 20, 1);
    const std::string inward = pattern(2 << 20, 2);
    Group group;
    must(group.spawn([&] { return write_and_end(near, outward); }));
    must(group.spawn([&] { return write_and_end(far, inward); }));
    must(group.spawn([&] { EXPECT_TRUE(read_to_end(far) == outward); }));
    EXPECT_TRUE(read_to_end(near) == inward);
    must(group.join());
  });
}

TEST_P(StreamConformance, EmptyCallsDoNotWait) {
  with_pair([](Stream& near, Stream&) {
    EXPECT_EQ(must(near.read({})), 0U);
    must(near.write_all(""));
    must(near.write_vectored({}));
  });
}

TEST_P(StreamConformance, VectoredWriteKeepsOrder) {
  with_pair([](Stream& near, Stream& far) {
    const std::string whole = pattern(1 << 20);
    std::vector<Bytes> pieces;
    for (std::size_t start = 0, size = 0; start < whole.size(); start += size) {
      size = pieces.size() % 3 == 0 ? 0 : pieces.size() * 37 % 9001;
      pieces.push_back(as_bytes(std::string_view(whole).substr(start, size)));
    }
    auto reader = must(spawn([&] { return read_to_end(far); }));
    must(near.write_vectored(pieces));
    must(near.close_write());
    EXPECT_TRUE(must(reader.join()) == whole);
  });
}

TEST_P(StreamConformance, HalfCloseLeavesTheOtherDirectionOpen) {
  with_pair([](Stream& near, Stream& far) {
    must(write_and_end(near, "question"));
    EXPECT_EQ(read_to_end(far), "question");
    EXPECT_EQ(must(read_some(far)), "");
    EXPECT_TRUE(fails_with(near.write_all("more"), Errc::broken_pipe));
    must(write_and_end(far, "answer"));
    EXPECT_EQ(read_to_end(near), "answer");
  });
}

TEST_P(StreamConformance, BytesAndTheEndMayArriveTogether) {
  with_pair([](Stream& near, Stream& far) {
    must(near.write_all("last words"));
    near.close();
    EXPECT_EQ(read_to_end(far), "last words");
  });
}

TEST_P(StreamConformance, ClosingAtOnceDeliversEverythingToASlowReader) {
  with_pair([](Stream& near, Stream& far) {
    const std::string whole = pattern(10 << 20);
    auto writer = must(spawn([&] {
      must(near.write_all(whole));
      near.close();
    }));
    EXPECT_TRUE(read_to_end(far, 3000) == whole);
    must(writer.join());
  });
}

TEST_P(StreamConformance, PastDeadlineFailsEvenWithDataWaiting) {
  with_pair([](Stream& near, Stream& far) {
    must(far.write_all("ab"));
    EXPECT_EQ(read_text(near, 1), "a");
    near.set_deadline(Clock::now());
    EXPECT_TRUE(fails_with(read_some(near), Errc::timed_out));
    const Result<> written = near.write_all("x");
    ASSERT_TRUE(fails_with(written, Errc::timed_out));
    EXPECT_EQ(written.error().transferred(), 0U);

    near.set_deadline(Deadline::never());
    EXPECT_EQ(read_text(near, 1), "b");
    must(write_and_end(near, "y"));
    EXPECT_EQ(read_to_end(far), "y");
  });
}

TEST_P(StreamConformance, ReadDeadlineIsNeverEarlyAndLeavesWritingAlone) {
  with_pair([](Stream& near, Stream& far) {
    const Deadline deadline = 20 * instant;
    near.set_read_deadline(deadline);
    EXPECT_TRUE(fails_with(read_some(near), Errc::timed_out));
    EXPECT_TRUE(deadline.has_passed());
    must(near.write_all("x"));
    EXPECT_EQ(read_text(far, 1), "x");
  });
}

TEST_P(StreamConformance, DeadlineReachesEveryWaitingRead) {
  with_pair([](Stream& near, Stream&) {
    auto first = spawn_parked([&] { return read_some(near); }, "first");
    auto second = spawn_parked([&] { return read_some(near); }, "second");
    near.set_read_deadline(instant);
    EXPECT_TRUE(fails_with(first.join(), Errc::timed_out));
    EXPECT_TRUE(fails_with(second.join(), Errc::timed_out));
  });
}

TEST_P(StreamConformance, MovingADeadlineLaterKeepsTheReadWaiting) {
  with_pair([](Stream& near, Stream& far) {
    // On a slow machine the first deadline can pass before it is moved, which proves nothing.
    for (auto length = 10 * instant;; length *= 2) {
      auto reader = spawn_parked([&] { return read_some(near); });
      const Deadline first = length;
      near.set_read_deadline(first);
      must(yield());
      near.set_read_deadline(std::chrono::hours::max());
      if (first.has_passed()) continue;
      must(sleep(first.time() + length));
      must(far.write_all("x"));
      EXPECT_EQ(must(reader.join()), "x");
      return;
    }
  });
}

TEST_P(StreamConformance, TimedOutWriteSaysHowMuchWentOut) {
  with_pair([](Stream& near, Stream& far) {
    const std::string sent = write_until_stuck(near);
    auto reader = must(spawn([&] { return read_to_end(far); }));
    must(write_and_end(near, "the rest"));
    EXPECT_TRUE(must(reader.join()) == sent + "the rest");
  });
}

TEST_P(StreamConformance, AFullStreamStillWaitsAfterThePeerHasHalfClosed) {
  with_pair([](Stream& near, Stream& far) {
    must(far.close_write());
    const std::string sent = write_until_stuck(near);
    const std::string more = pattern(1 << 20);
    auto writer = must(spawn([&] {
      must(near.write_vectored(std::array{as_bytes(more), as_bytes("!")}));
      return near.close_write();
    }));
    must(sleep(5 * instant));  // Time for a write that cannot wait to fail.
    EXPECT_TRUE(read_to_end(far) == sent + more + "!");
    must(writer.join());
  });
}

TEST_P(StreamConformance, ShortDeadlinesLoseAndRepeatNothing) {
  with_pair([](Stream& near, Stream& far) {
    const std::string whole = pattern(300'000);
    auto writer = must(spawn([&] {
      for (std::size_t start = 0; start < whole.size(); start += 1000) {
        must(far.write_all(std::string_view(whole).substr(start, 1000)));
        must(sleep(std::chrono::microseconds(start / 1000 % 7 * 50)));
      }
    }));
    std::string received;
    for (unsigned round = 0; received.size() < whole.size(); ++round) {
      near.set_read_deadline(std::chrono::microseconds(10 << round % 12));
      const Result<std::string> piece = read_some(near);
      ASSERT_TRUE(piece ? !piece->empty() : piece.error() == Errc::timed_out);
      received += piece.value_or("");
    }
    EXPECT_TRUE(received == whole);
    must(writer.join());
  });
}

TEST_P(StreamConformance, CancelledReadLeavesItsBufferAndTheStreamAlone) {
  with_pair([](Stream& near, Stream& far) {
    std::array<std::byte, 4> abandoned{};
    auto reader = spawn_parked([&] { return near.read(abandoned); });
    reader.cancel();
    EXPECT_TRUE(fails_with(reader.join(), Errc::cancelled));
    must(far.write_all("data"));
    EXPECT_EQ(read_text(near, 4), "data");
    EXPECT_EQ(abandoned, decltype(abandoned){});
  });
}

TEST_P(StreamConformance, CloseWakesEveryWaitingCall) {
  with_pair([](Stream& near, Stream&) {
    auto reader = spawn_parked([&] { return read_some(near); }, "reader");
    auto queued_reader = spawn_parked([&] { return read_some(near); }, "queued reader");
    auto writer = spawn_parked([&] { return write_forever(near); }, "writer");
    near.close();
    EXPECT_TRUE(fails_with(reader.join(), Errc::closed));
    EXPECT_TRUE(fails_with(queued_reader.join(), Errc::closed));
    EXPECT_TRUE(fails_with(writer.join(), Errc::closed));
  });
}

TEST_P(StreamConformance, ACallThatCloseWakesMayDestroyTheStream) {
  const auto rounds = [] {
    for (int round = 0; round < 20; ++round) {
      StreamPair pair = GetParam().make_pair();
      Stream& near = *pair.first;
      auto owner = spawn_parked([stream = std::move(pair.first)] { return read_some(*stream); });
      near.close();
      EXPECT_TRUE(fails_with(owner.join(), Errc::closed));
    }
  };
  run_test(rounds, GetParam().options);
}

TEST_P(StreamConformance, ClosedStreamRefusesCalls) {
  with_pair([](Stream& near, Stream& far) {
    near.close();
    near.close();
    near.set_deadline(instant);
    EXPECT_TRUE(fails_with(read_some(near), Errc::closed));
    EXPECT_TRUE(fails_with(near.write_all("x"), Errc::closed));
    EXPECT_TRUE(fails_with(near.close_write(), Errc::closed));
    EXPECT_EQ(read_to_end(far), "");
  });
}

TEST_P(StreamConformance, WritingToAClosedPeerFails) {
  with_pair([](Stream& near, Stream& far) {
    far.close();
    const Error error = write_forever(near).error();
    EXPECT_TRUE(error == Errc::broken_pipe || error == Errc::connection_reset || error == Errc::connection_aborted)
        << error.message();
  });
}

TEST_P(StreamConformance, AnAbortedStreamNeverLooksWhole) {
  with_pair([](Stream& near, Stream& far) {
    const bool resets = far.can_abort();
    const std::string part = pattern(20'000);
    must(far.write_all(part));
    far.abort();
    EXPECT_TRUE(fails_with(far.write_all("x"), Errc::closed));
    std::string received;
    Result<std::string> piece;
    while (!(piece = read_some(near)).value_or("").empty()) received += *piece;
    EXPECT_TRUE(part.starts_with(received));
    EXPECT_EQ(piece.has_value(), !resets);
    EXPECT_EQ(read_some(near).has_value(), !resets) << "on asking again";
  });
}

TEST_P(StreamConformance, WaitingToReadTakesNothing) {
  with_watchable_pair([](Stream& near, Stream& far) {
    EXPECT_FALSE(must(near.wait_readable(Time())));
    const Deadline until = 5 * instant;
    EXPECT_FALSE(must(near.wait_readable(until)));
    EXPECT_TRUE(until.has_passed());
    for (const std::string_view word : {"one", "two"}) {
      auto waiter = spawn_parked([&] { return near.wait_readable(); });
      must(far.write_all(word));
      EXPECT_TRUE(must(waiter.join()));
      EXPECT_TRUE(must(near.wait_readable(Time())));
      EXPECT_EQ(read_text(near, 3), word);
      EXPECT_FALSE(must(near.wait_readable(Time())));
    }
    must(far.close_write());
    EXPECT_TRUE(must(near.wait_readable()));
    EXPECT_EQ(read_to_end(near), "");
  });
}

// An empty trigger passes too, since its fiber starts at once.
TEST_P(StreamConformance, ATriggerIsNeverLate) {
  const std::array<std::function<void(Stream & near, Stream & far)>, 5> causes{
      [](Stream& /*near*/, Stream& far) { must(far.write_all("more")); },
      [](Stream& /*near*/, Stream& far) { must(far.close_write()); },
      [](Stream& /*near*/, Stream& far) { far.abort(); },
      [](Stream& near, Stream& /*far*/) { near.close(); },
      [](Stream& near, Stream& /*far*/) { near.set_read_deadline(instant); },
  };
  for (const auto& cause : causes) {
    with_pair([&](Stream& near, Stream& far) {
      Group waiters;
      must(waiters.spawn_when(near.when_readable(), [] {}));
      must(far.write_all("ab"));
      must(waiters.join());
      EXPECT_EQ(read_text(near, 1), "a");
      must(waiters.spawn_when(near.when_readable(), [] {}));
      must(waiters.join());
      EXPECT_EQ(read_text(near, 1), "b");
      must(waiters.spawn_when(near.when_readable(), [] {}));
      cause(near, far);
      must(waiters.join());
    });
  }
}

TEST_P(StreamConformance, ATriggerThatIsGivenUpTakesNothing) {
  with_pair([](Stream& near, Stream& far) {
    for (const std::string_view word : {"one", "two"}) {
      must(Group().spawn_when(near.when_readable(), [] {}));
      auto reader = spawn_parked([&] { return read_text(near, 3); });
      must(far.write_all(word));
      EXPECT_EQ(must(reader.join()), word);
    }
    must(Group().spawn_when(near.when_readable(), [] {}));
    must(near.write_all("last"));
    near.close();
    EXPECT_EQ(read_to_end(far), "last");
  });
}

TEST_P(StreamConformance, WaitingToReadLeavesAResetForTheRead) {
  with_watchable_pair([](Stream& near, Stream& far) {
    auto waiter = spawn_parked([&] { return near.wait_readable(); });
    const bool resets = far.can_abort();
    far.abort();
    EXPECT_TRUE(must(waiter.join()));
    EXPECT_EQ(read_some(near).has_value(), !resets);
  });
}

TEST_P(StreamConformance, AHalfCloseIsNotALeave) {
  with_watchable_pair([](Stream& near, Stream& far) {
    near.set_deadline(Time());
    auto watcher = spawn_parked([&] { return near.wait_for_hang_up(HangUp::input); });
    must(far.close_write());
    if (GetParam().end_must_be_read) {
      near.set_deadline(Deadline::never());
      EXPECT_EQ(read_to_end(near), "");
    }
    EXPECT_EQ(must(watcher.join()), HangUp::input);

    near.set_deadline(Deadline::never());
    auto longer = spawn_parked([&] { return near.wait_for_hang_up(HangUp::both); });
    must(near.write_all("still there?"));
    EXPECT_EQ(read_text(far, 12), "still there?");
    longer.cancel();
    EXPECT_TRUE(fails_with(longer.join(), Errc::cancelled));
  });
}

TEST_P(StreamConformance, OneWriteShowsThatThePeerHasLeft) {
  with_watchable_pair([](Stream& near, Stream& far) {
    must(far.write_all("bye"));
    auto reader = must(spawn([&] { return GetParam().end_must_be_read ? read_to_end(near) : read_text(near, 3); }));
    far.close();
    must(near.wait_for_hang_up(HangUp::input));
    EXPECT_EQ(must(reader.join()), "bye");
    static_cast<void>(near.write_all("x"));
    EXPECT_EQ(must(near.wait_for_hang_up(HangUp::both)), HangUp::both);
  });
}

TEST_P(StreamConformance, WatchingForAHangUpLeavesTransfersAlone) {
  with_watchable_pair([](Stream& near, Stream& far) {
    const std::string whole = pattern(6 << 20);
    auto watcher = spawn_parked([&] { return near.wait_for_hang_up(HangUp::both); });
    Group group;
    must(group.spawn([&] { return near.write_all(whole); }));
    must(group.spawn([&] { return far.write_all(whole); }));
    must(group.spawn([&] { EXPECT_TRUE(read_text(far, whole.size()) == whole); }));
    EXPECT_TRUE(read_text(near, whole.size()) == whole);
    must(group.join());
    near.close();
    EXPECT_TRUE(fails_with(watcher.join(), Errc::closed));
  });
}

TEST_P(StreamConformance, ConcurrentWritesDoNotInterleave) {
  with_pair([](Stream& near, Stream& far) {
    constexpr std::size_t size = 400'000;
    Group writers;
    for (const char letter : std::string_view("abcdefgh")) {
      must(writers.spawn([&near, letter] { return near.write_all(std::string(size, letter)); }));
    }
    std::string letters;
    for (int block = 0; block < 8; ++block) {
      const std::string text = read_text(far, size);
      EXPECT_EQ(text.find_first_not_of(text.front()), std::string::npos);
      letters += text.front();
    }
    std::ranges::sort(letters);
    EXPECT_EQ(letters, "abcdefgh");
    must(writers.join());
  });
}

TEST_P(StreamConformance, ConcurrentReadsShareTheBytes) {
  with_pair([](Stream& near, Stream& far) {
    std::vector<Task<std::string>> readers;
    readers.reserve(4);
    for (int index = 0; index < 4; ++index) readers.push_back(must(spawn([&] { return read_to_end(far, 100); })));
    std::string sent = pattern(100'000);
    must(write_and_end(near, sent));
    std::string received;
    for (auto& reader : readers) received += must(reader.join());
    std::ranges::sort(sent);
    std::ranges::sort(received);
    EXPECT_TRUE(received == sent);
  });
}

}  // namespace polder::testing
