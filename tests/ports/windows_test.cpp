#include <array>
#include <bit>
#include <numeric>
#include <stdexcept>

#include "backends/iocp/socket.hpp"
#include "runtime/contract/platform.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

std::size_t committed_in(std::span<std::byte> memory) {
  std::size_t total = 0;
  MEMORY_BASIC_INFORMATION region{};
  for (const std::byte* next = memory.data(); next < memory.data() + memory.size();) {
    EXPECT_NE(VirtualQuery(next, &region, sizeof region), 0U);
    if (region.State == MEM_COMMIT) total += region.RegionSize;
    next = static_cast<const std::byte*>(region.BaseAddress) + region.RegionSize;
  }
  return total;
}

volatile bool should_throw = true;  // Hides from the compiler where the recursion ends.

int throw_from_below(int kibibytes) {
  std::array<volatile char, 1024> frame{};
  if (kibibytes > 0) return throw_from_below(kibibytes - 1) + frame.front();
  must(yield());
  if (should_throw) throw std::runtime_error("deep");
  return 0;
}

TEST(WindowsStacks, AreCommittedOnDemandAndGivenBack) {
  constexpr std::size_t size = std::size_t{1} << 20U;
  const std::span stack(must(platform::allocate_stack(size)), size);
  EXPECT_EQ(committed_in(stack), 16U * 1024);
  must(platform::commit_stack_top(stack, size / 2));
  std::ranges::fill(stack.last(size / 2), std::byte{1});
  platform::trim_stack(stack);
  EXPECT_EQ(committed_in(stack), 16U * 1024);
}

// The rounds meet new stacks and used ones.
FIBER_TEST(WindowsStacks, GrowAndCarryExceptionsWhateverTheirHistory) {
  for (const int depth : {300, 10, 600}) {
    Group group;
    for (int index = 0; index < 8; ++index) {
      must(group.spawn([depth] { EXPECT_THROW(throw_from_below(depth), std::runtime_error); },
                       {.stack_size = std::size_t{64} << 20U}));
    }
    must(group.join());
  }
}

FIBER_TEST(WindowsStacks, HoldLargeCapturesAndAreUsableToTheirEnd) {
  std::array<int, 10'000> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  auto sum = must(spawn([numbers] { return std::accumulate(numbers.begin(), numbers.end(), 0); },
                        {.stack_size = std::size_t{512} * 1024}));
  EXPECT_EQ(must(sum.join()), 49'995'000);

  const auto fill = [] {
    std::array<volatile char, std::size_t{125} * 1024> frame{};
    return frame.front() + frame.back();
  };
  EXPECT_EQ(must(must(spawn(fill, {.stack_size = std::size_t{128} * 1024})).join()), 0);
}

TEST(WindowsProcess, ProcessorsFollowTheAffinityMask) {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  ASSERT_TRUE(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present));
  ASSERT_TRUE(SetProcessAffinityMask(GetCurrentProcess(), allowed & (~allowed + 1)));
  EXPECT_EQ(platform::available_processors(), 1U);
  ASSERT_TRUE(SetProcessAffinityMask(GetCurrentProcess(), allowed));
}

TEST(WindowsErrors, HavePortableCodesOrKeepTheirNumber) {
  EXPECT_EQ(detail::win32_error(WSAECONNRESET), std::errc::connection_reset);
  EXPECT_EQ(detail::win32_error(ERROR_NETNAME_DELETED), Errc::connection_reset);
  EXPECT_TRUE(fails_with(Result<>(fail(detail::win32_error(ERROR_CRC))), Errc::io_error, "(Windows error 23)"));
}

std::string text_in(Result<File> file) {
  std::array<std::byte, 16> buffer{};
  return std::string(as_text(std::span(buffer).first(must(must(std::move(file)).read(buffer)))));
}

FIBER_TEST(WindowsFiles, TakeLongPathsAndOnlyUtf8) {
  const std::string directory = scratch_directory();
  const std::string path = directory + "\\" + std::string(240, 'n') + "\xe2\x82\xac";
  must(must(File::open(path, OpenMode::write)).write_all("long"));
  EXPECT_EQ(text_in(File::open(path)), "long");
  EXPECT_TRUE(fails_with(File::open(directory + "/caf\xe9"), Errc::invalid_argument, "UTF-8"));
  EXPECT_TRUE(fails_with(File::open(directory, OpenMode::write), Errc::is_a_directory));
  must(must(File::open("NUL", OpenMode::append)).write_all("gone"));
}

FIBER_TEST(WindowsFiles, NoSpellingLeadsOutOfARootOrToADevice) {
  const std::string root = scratch_directory();
  must(must(File::open(root + "/page", OpenMode::write)).write_all("page"));
  must(must(File::open(root + "/console.txt", OpenMode::write)).write_all("plain"));
  for (const char* path :
       {"..",          "a/../..",     "..\\page",  "a\\..\\..\\page", "\\page",   "//./NUL", "C:page", "C:/page",
        "page:hidden", "page::$DATA", "page.",     "page ",           ".. /page", "...",     "NUL",    "con",
        "a/Aux.txt",   "com1",        "LPT9 .log", "COM\xc2\xb9",     "conin$"}) {
    EXPECT_TRUE(fails_with(File::open_beneath(root, path), Errc::permission_denied)) << path;
  }
  for (const char* path : {"pag?", "*", "page/", "pa\nge"}) {
    EXPECT_TRUE(fails_with(File::open_beneath(root, path), Errc::not_found)) << path;
  }
  EXPECT_EQ(text_in(File::open_beneath(root + "/", "a/..//PAGE")), "page");
  EXPECT_EQ(text_in(File::open_beneath(root, "console.txt")), "plain");
}

FIBER_TEST(WindowsFiles, NoLinkLeadsOutOfARoot) {
  const std::string outside = scratch_directory();
  const std::string root = scratch_directory();
  must(must(File::open(outside + "/secret", OpenMode::write)).write_all("secret"));
  const auto link = [&](const std::string& name, const std::string& target) {
    constexpr DWORD flags = SYMBOLIC_LINK_FLAG_DIRECTORY | 0x2;  // The second allows it in developer mode.
    const std::wstring path = must(detail::to_utf16(root + "/" + name));
    return CreateSymbolicLinkW(path.c_str(), must(detail::to_utf16(target)).c_str(), flags) &&
           GetFileAttributesW(path.c_str()) != INVALID_FILE_ATTRIBUTES;
  };
  if (!link("outward", "..\\" + outside.substr(outside.rfind('/') + 1)) || !link("inward", ".")) {
    GTEST_SKIP() << "Making a link takes a privilege, and Wine only pretends to make one.";
  }
  EXPECT_TRUE(must(File::open_beneath(root, "inward/inward")).info_at_open().is_directory);
  for (const char* path : {"outward", "outward/secret", "outward/absent"}) {
    EXPECT_TRUE(fails_with(File::open_beneath(root, path), Errc::permission_denied, "outside the root")) << path;
  }
}

FIBER_TEST(WindowsFiles, PeersThatDoNotReadHoldUpNoOtherFile) {
  const std::string whole = pattern(2'000'000);
  File file = must(File::open(scratch_directory() + "/big", OpenMode::update));
  must(file.write_all(whole));
  std::array stalled{tcp_pair(), tcp_pair(), tcp_pair()};
  Group senders;
  for (auto& pair : stalled) {
    must(pair.first.set_send_buffer_size(4096));
    must(pair.second.set_receive_buffer_size(4096));
    must(senders.spawn([&]() -> Result<> {
      for (;;) POLDER_TRY(pair.first.write_file(file, 0, whole.size()));
    }));
    EXPECT_EQ(read_text(pair.second, 1), whole.substr(0, 1));
  }
  auto pair = tcp_pair();
  auto reader = must(spawn([&] { return read_to_end(pair.second); }));
  must(pair.first.write_file(file, 5, whole.size() - 5));
  must(pair.first.close_write());
  EXPECT_TRUE(must(reader.join()) == whole.substr(5));
}

FIBER_TEST(WindowsFiles, AnInterruptedFileLeavesNoSilentGap) {
  const std::string whole = pattern(20'000'000);
  File file = must(File::open(scratch_directory() + "/big", OpenMode::update));
  must(file.write_all(whole));
  auto pair = tcp_pair();
  must(pair.first.set_send_buffer_size(40'000));
  pair.first.set_write_deadline(200ms);
  const Result<> written = pair.first.write_file(file, 0, whole.size());
  ASSERT_TRUE(fails_with(written, Errc::timed_out));
  pair.first.set_write_deadline(Deadline::never());
  auto reader = must(spawn([&] { return read_to_end(pair.second); }));
  must(write_and_end(pair.first, "rest"));
  EXPECT_TRUE(must(reader.join()) == whole.substr(0, written.error().transferred()) + "rest");
}

FIBER_TEST(WindowsSockets, AForeignOneIsWatchedByLevelInBothDirections) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  const detail::Socket raw = must(detail::Socket::open(Family::ipv4, SOCK_STREAM));
  const detail::SocketAddress address(listener.address());
  ASSERT_EQ(connect(raw.get(), address.get(), address.size), 0);
  TcpStream server = must(listener.accept());
  {
    DescriptorWatch watch = must(watch_descriptor(static_cast<std::intptr_t>(raw.get())));
    must(watch.wait(Interest::either));
    auto waiter = spawn_parked([&] { return watch.wait(Interest::readable); });
    must(watch.wait(Interest::writable));
    must(server.write_all("ab"));
    must(waiter.join());
    for (const char expected : {'a', 'b'}) {
      char letter = 0;
      must(watch.wait(Interest::readable));
      ASSERT_EQ(recv(raw.get(), &letter, 1, 0), 1);
      EXPECT_EQ(letter, expected);
    }
    watch.set_deadline(1ms);
    EXPECT_TRUE(fails_with(watch.wait(Interest::readable), Errc::timed_out));
    watch.set_deadline(Deadline::never());
    must(server.close_write());
    must(watch.wait(Interest::readable));
  }
  ASSERT_EQ(send(raw.get(), "x", 1, 0), 1);
  EXPECT_EQ(read_text(server, 1), "x");
}

FIBER_TEST(WindowsSockets, AResetReachesAWaitingRead) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  detail::Socket raw = must(detail::Socket::open(Family::ipv4, SOCK_STREAM));
  const detail::SocketAddress address(listener.address());
  ASSERT_EQ(connect(raw.get(), address.get(), address.size), 0);
  TcpStream server = must(listener.accept());
  auto reader = spawn_parked([&] { return read_some(server); });
  must(raw.set(SOL_SOCKET, SO_LINGER, linger{1, 0}));
  raw.close();
  EXPECT_TRUE(fails_with(reader.join(), Errc::connection_reset));
}

FIBER_TEST(WindowsSockets, AWaitingReceiveReportsADatagramThatDoesNotFit) {
  UdpSocket socket = must(bind_udp("127.0.0.1:0"));
  std::array<std::byte, 3> buffer{};
  // In turns, so that a packet left over from one kind of completion would confuse the other.
  for (const bool waits : {true, false, true}) {
    const auto receive = [&] { return socket.receive_from(buffer); };
    if (!waits) must(socket.send_to(as_bytes("too long"), socket.address()));
    auto receipt = waits ? spawn_parked(receive) : must(spawn(receive));
    if (waits) must(socket.send_to(as_bytes("too long"), socket.address()));
    const Datagram datagram = must(receipt.join());
    EXPECT_TRUE(datagram.truncated);
    EXPECT_EQ(datagram.size, 3U);
    EXPECT_EQ(datagram.sender, socket.address());
  }
}

// Does what the console does, to this process alone: `GenerateConsoleCtrlEvent` would reach its neighbours.
void raise_console_event(std::uintptr_t event) {
  const FARPROC exported = GetProcAddress(GetModuleHandleW(L"kernelbase"), "CtrlRoutine");
  const auto routine = reinterpret_cast<LPTHREAD_START_ROUTINE>(reinterpret_cast<void (*)()>(exported));
  ASSERT_NE(routine, nullptr);
  const auto thread =
      must(detail::own_handle(CreateThread(nullptr, 0, routine, std::bit_cast<void*>(event), 0, nullptr)));
  WaitForSingleObject(thread.get(), INFINITE);
}

FIBER_TEST(WindowsSignals, ReachEveryWatchOfThem) {
  SetConsoleCtrlHandler(nullptr, FALSE);  // A parent may have left Ctrl-C ignored.
  SignalWatch both = must(watch_signals({Signal::interrupt, Signal::terminate}));
  SignalWatch one = must(watch_signals({Signal::interrupt}));
  auto waiter = spawn_parked([&] { return one.wait(); });
  raise_console_event(CTRL_BREAK_EVENT);
  raise_console_event(CTRL_C_EVENT);
  EXPECT_EQ(must(waiter.join()), Signal::interrupt);
  EXPECT_EQ(must(both.wait()), Signal::terminate);
  EXPECT_EQ(must(both.wait()), Signal::interrupt);
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return one.wait(); }), Errc::timed_out));
}

FIBER_TEST(WindowsInput, ATimedOutReadLosesNothing) {
  HANDLE reading_end = nullptr;
  HANDLE writing_end = nullptr;
  ASSERT_TRUE(CreatePipe(&reading_end, &writing_end, nullptr, 0));
  const detail::KernelHandle reader(reading_end);
  const detail::KernelHandle writer(writing_end);
  const HANDLE original = GetStdHandle(STD_INPUT_HANDLE);
  SetStdHandle(STD_INPUT_HANDLE, reading_end);
  {
    HostStream impatient = must(open_standard_input());
    EXPECT_TRUE(fails_with(with_timeout(20ms, [&] { return read_some(impatient); }), Errc::timed_out));
  }
  DWORD count = 0;
  ASSERT_TRUE(WriteFile(writing_end, "typed", 5, &count, nullptr));
  HostStream input = must(open_standard_input());
  EXPECT_EQ(read_text(input, 5), "typed");
  SetStdHandle(STD_INPUT_HANDLE, original);
}

}  // namespace
}  // namespace polder::testing
