// Where Windows, left to itself, would answer differently from the other systems.
#include <array>

#include "backends/iocp/socket.hpp"
#include "runtime/io/turn.hpp"
#include "runtime/net/names.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(WindowsFiles, AShortNameDoesNotStandForAHiddenOne) {
  const std::string root = scratch_directory();
  const auto wide = [&](const std::string& name) { return must(detail::to_utf16(root + "/" + name)); };
  const auto short_name = [&](const std::string& name) {
    WIN32_FIND_DATAW entry{};
    EXPECT_TRUE(FindClose(FindFirstFileW(wide(name).c_str(), &entry)));
    // A volume may be set to make none.
    return entry.cAlternateFileName[0] != 0 ? detail::to_utf8(entry.cAlternateFileName) : "NONE~1";
  };
  ASSERT_TRUE(CreateDirectoryW(wide(".git").c_str(), nullptr));
  for (const char* name : {"/.env", "/.git/config", "/draft~1"}) must(File::open(root + name, OpenMode::write));
  for (const std::string& path : {short_name(".env"), short_name(".git"), short_name(".git") + "/config"}) {
    EXPECT_TRUE(fails_with(File::open_beneath(root, path), Errc::not_found)) << path;
  }
  for (const char* path : {".git/config", "draft~1", "DRAFT~1"}) must(File::open_beneath(root, path));
}

FIBER_TEST(WindowsFiles, AHiddenOneCanBeOverwritten) {
  const std::string path = scratch_directory() + "/settings";
  must(must(File::open(path, OpenMode::write)).write_all("the old text"));
  ASSERT_TRUE(SetFileAttributesW(must(detail::to_utf16(path)).c_str(), FILE_ATTRIBUTE_HIDDEN));
  must(must(File::open(path, OpenMode::write)).write_all("new"));
  EXPECT_EQ(must(File::open(path)).info_at_open().size, 3U);
  must(must(File::open("NUL", OpenMode::write)).write_all("gone"));
}

FIBER_TEST(WindowsSockets, EndingTheWritesWakesAWriterThatWaitsForRoom) {
  auto pair = tcp_pair();
  must(pair.first.set_send_buffer_size(4096));
  must(pair.second.set_receive_buffer_size(4096));
  const std::string block = pattern(65536);
  auto writer = spawn_parked([&]() -> Result<> {
    for (;;) POLDER_TRY(pair.first.write_all(block));
  });
  must(pair.first.close_write());
  EXPECT_TRUE(fails_with(writer.join(), Errc::broken_pipe));
}

FIBER_TEST(WindowsSockets, AReceiveThatTheSystemCancelsStartsAgain) {
  const auto owned = must(must(detail::current_network())->open_udp({must(Address::parse("127.0.0.1:0"))}));
  auto& handle = dynamic_cast<detail::OverlappedSocket&>(*owned);
  std::array<std::byte, 8> bytes{};
  auto receiver = spawn_parked([&] {
    WSABUF buffer = detail::to_buffer(bytes);
    DWORD flags = 0;
    return handle.receive([&](OVERLAPPED* overlapped, DWORD* count) {
      return WSARecv(handle.socket().get(), &buffer, 1, count, &flags, overlapped, nullptr) == 0;
    });
  });
  EXPECT_TRUE(CancelIoEx(handle.socket().handle(), nullptr));
  must(must(bind_udp("127.0.0.1:0")).send_to(as_bytes("late"), must(owned->local_address())));
  EXPECT_EQ(as_text(std::span(bytes).first(must(receiver.join()))), "late");
}

Error call_error_of(const auto& handle, DWORD number) {
  return dynamic_cast<detail::OverlappedSocket&>(*handle).call_error(number);
}

FIBER_TEST(WindowsSockets, ASilentPeerIsNotATimeout) {
  const TcpListener listener = must(listen("127.0.0.1:0"));
  const auto connection = must(must(detail::current_network())->dial(listener.address(), {}));
  for (const DWORD number : std::array<DWORD, 3>{WSAETIMEDOUT, WSAENETRESET, ERROR_SEM_TIMEOUT}) {
    EXPECT_TRUE(
        fails_with(Result<>(fail(call_error_of(connection, number))), Errc::connection_aborted, "stopped answering"));
  }
  connection->peer.reset();  // As when dialling.
  EXPECT_EQ(call_error_of(connection, WSAETIMEDOUT), Errc::timed_out);
}

FIBER_TEST(WindowsSockets, OnlyAConnectionHasAPeerThatCanFallSilent) {
  detail::Network& network = *must(detail::current_network());
  const auto bound = [&](auto bind) { return must(detail::bind_to(network, "127.0.0.1:0", bind)).first; };
  const auto listener = bound([&](const Address& address) { return network.listen(address, {}); });
  const auto udp = bound([&](const Address& address) { return network.open_udp({address}); });
  EXPECT_EQ(call_error_of(listener, WSAETIMEDOUT), Errc::timed_out);
  EXPECT_EQ(call_error_of(udp, WSAETIMEDOUT), Errc::timed_out);
}

}  // namespace
}  // namespace polder::testing
