// Clients and echo servers, of TCP and of HTTP in both versions behind a proxy, in one process, under churn, moving
// deadlines, cancellation and closes from other threads. Every byte is checked. Each line of its input is a number of
// seconds to run. It says when all is quiet again, so that `soak.test.js` can count descriptors and memory.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <polder/http.hpp>
#include <polder/polder.hpp>
#include <string>
#include <vector>

#include "runtime/base/random.hpp"
#include "runtime/base/text.hpp"
#include "runtime/contract/platform.hpp"

namespace {

using namespace polder;
using namespace std::chrono_literals;
using detail::Random;

constexpr int client_count = 24;
constexpr auto longest_exchange = 2min;

std::atomic<std::uint64_t> next_seed = 0;
std::atomic<std::uint64_t> exchanges = 0;
std::atomic<std::uint64_t> bytes_checked = 0;
std::atomic<std::uint64_t> answers = 0;

// From a microsecond to some tens of milliseconds, so that it often ends in the middle of something.
Duration some_time(Random& random) { return 1us * (1 + random.below(std::uint64_t{2} << random.below(15))); }

// Each timeout must leave the stream usable, with nothing lost or repeated.
Result<std::size_t> read_impatiently(Stream& stream, std::span<std::byte> into, Random& random) {
  for (;;) {
    const bool by_deadline = random.below(2) == 0;
    stream.set_read_deadline(by_deadline ? some_time(random) : Duration::forever());
    Result<std::size_t> count =
        with_timeout(by_deadline ? Duration::forever() : some_time(random), [&] { return stream.read(into); });
    if (count || count.error() != Errc::timed_out) return count;
    POLDER_TRY(yield());
  }
}

Result<> write_impatiently(Stream& stream, Bytes bytes, Random& random) {
  for (;;) {
    stream.set_write_deadline(some_time(random));
    const auto cut = static_cast<std::size_t>(random.below(bytes.size() + 1));
    Result<> written = stream.write_vectored(std::array{bytes.first(cut), bytes.subspan(cut)});
    if (written || written.error() != Errc::timed_out) return written;
    bytes = bytes.subspan(static_cast<std::size_t>(written.error().transferred()));
    POLDER_TRY(yield());
  }
}

Result<> echo(TcpStream peer) {
  Random random(++next_seed);
  std::vector<std::byte> buffer(static_cast<std::size_t>(512 + random.below(60'000)));
  for (;;) {
    POLDER_TRY_ASSIGN(const std::size_t count, read_impatiently(peer, buffer, random));
    if (count == 0) return {};
    POLDER_TRY(write_impatiently(peer, std::span(buffer).first(count), random));
  }
}

Result<> exchange(Stream& stream) {
  Random random(++next_seed);
  std::vector<std::byte> message(static_cast<std::size_t>(random.below(std::uint64_t{2} << random.below(20))));
  for (std::byte& byte : message) byte = static_cast<std::byte>(random.next());
  POLDER_TRY_ASSIGN(auto writer, spawn([&, own = Random(++next_seed)]() mutable -> Result<> {
                      POLDER_TRY(write_impatiently(stream, message, own));
                      return stream.close_write();
                    }));
  std::vector<std::byte> buffer(static_cast<std::size_t>(512 + random.below(60'000)));
  for (std::string_view expected = as_text(message);;) {
    POLDER_TRY_ASSIGN(const std::size_t count, read_impatiently(stream, buffer, random));
    if (!expected.starts_with(as_text(std::span(buffer).first(count))))
      return fail(Errc::protocol_error, "a wrong byte");
    expected.remove_prefix(count);
    bytes_checked += count;
    if (count == 0) return expected.empty() ? writer.join() : fail(Errc::protocol_error, "bytes were lost");
  }
}

Result<> visit(const Address& server, Random& random) {
  Result<TcpStream> stream =
      with_timeout(random.below(8) == 0 ? some_time(random) : Duration::forever(), [&] { return dial(server); });
  if (!stream)
    return stream.error() == Errc::timed_out || stream.error() == Errc::limit_reached ? Result<>()
                                                                                      : fail(stream.error());

  POLDER_TRY_ASSIGN(auto task, spawn([&] { return exchange(*stream); }, {.name = "exchange"}));
  const std::uint64_t fate = random.below(4);
  if (fate < 2) POLDER_TRY(sleep(some_time(random)));
  if (fate == 0) task.cancel();
  if (fate == 1) POLDER_TRY(detail::blocking_at(nullptr, [&] { stream->close(); }));  // Natively, on another thread.
  Result<> outcome = task.join();
  ++exchanges;
  const bool was_meant = !outcome && fate < 2 && outcome.error() == (fate == 0 ? Errc::cancelled : Errc::closed);
  return was_meant ? Result<>() : outcome;
}

Result<> echo_body(http::Request& request, http::Response& response) {
  POLDER_TRY(copy(request, response));
  return {};
}

// A call may be cut off, by its own timeout or by a failure that was planted, but never gets a wrong answer.
Result<> post(const http::Client& client, const Address& site, Random& random) {
  std::string message(static_cast<std::size_t>(random.below(std::uint64_t{2} << random.below(19))), '\0');
  for (char& letter : message) letter = static_cast<char>(random.next());
  const auto version = random.below(4) == 0 ? http::Version::http_1_1 : http::Version::http_2;
  const Result<bool> is_right =
      with_timeout(random.below(3) == 0 ? some_time(random) : Duration::forever(), [&]() -> Result<bool> {
        POLDER_TRY_ASSIGN(
            auto reply,
            client.send({.method = "PUT", .url = "http://" + site.to_string(), .body = message, .version = version}));
        if (reply.status() == 502) return fail(Errc::connection_reset);
        POLDER_TRY_ASSIGN(const std::string answer, reply.read_body());
        return answer == message;
      });
  if (is_right == false) return fail(Errc::protocol_error, "a wrong answer over HTTP");
  if (is_right) ++answers;
  return {};
}

// Its servers and its clients' connections last for one round, so that all is quiet in between.
Result<> run_http_round(Deadline end) {
  POLDER_TRY_ASSIGN(auto back, listen("127.0.0.1:0"));
  POLDER_TRY_ASSIGN(auto front, listen("127.0.0.1:0"));
  POLDER_TRY_ASSIGN(const auto proxy, http::reverse_proxy("http://" + back.address().to_string(),
                                                          {.client = {.version = http::Version::http_2}}));
  const http::ServerOptions quiet{.on_error = [](const Error&) {}};
  Group servers;
  POLDER_TRY(servers.spawn([&] { return http::serve(back, echo_body, quiet); }));
  POLDER_TRY(servers.spawn([&] { return http::serve(front, proxy, quiet); }));
  const http::Client client;
  Group callers;
  for (int caller = 0; caller < client_count / 3; ++caller) {
    POLDER_TRY(callers.spawn([&]() -> Result<> {
      for (Random random(++next_seed); !end.has_passed() && sleep(10ms);)
        POLDER_TRY(post(client, front.address(), random));
      return {};
    }));
  }
  return callers.join();
}

Result<> run_round(const Address& server, Deadline end) {
  Group clients;
  POLDER_TRY(clients.spawn([end] { return run_http_round(end); }));
  for (int client = 0; client < client_count; ++client) {
    POLDER_TRY(clients.spawn([&]() -> Result<> {
      // The pause keeps closed connections from using up the ports.
      for (Random random(++next_seed); !end.has_passed() && sleep(10ms);) POLDER_TRY(visit(server, random));
      return {};
    }));
  }
  POLDER_TRY_ASSIGN(const auto watchdog, spawn([&] {
                      if (!sleep(end.time() + longest_exchange)) return;
                      std::fprintf(stderr, "a hang:\n%s", dump_fibers().c_str());
                      std::abort();
                    }));
  POLDER_TRY(clients.join());
  while (std::ranges::count(list_fibers(), "connection", &FiberInfo::name) != 0) POLDER_TRY(sleep(10ms));
  return {};
}

Result<> soak() {
  POLDER_TRY_ASSIGN(auto listener, listen("127.0.0.1:0"));
  POLDER_TRY_ASSIGN(const auto server, spawn([&] { return serve(listener, echo, {.on_error = [](const Error&) {}}); }));
  POLDER_TRY_ASSIGN(HostStream input, open_standard_input());
  for (BufferedReader orders(input);;) {
    POLDER_TRY_ASSIGN(const auto line, orders.read_line());
    if (!line) return {};
    const auto seconds = detail::parse_number<unsigned>(*line);
    if (!seconds) return fail(Errc::invalid_argument, "each line of input is a number of seconds");
    POLDER_TRY(run_round(listener.address(), 1s * *seconds));
    std::printf("quiet after %llu exchanges, %llu bytes and %llu HTTP answers\n",
                static_cast<unsigned long long>(exchanges.load()),
                static_cast<unsigned long long>(bytes_checked.load()), static_cast<unsigned long long>(answers.load()));
    std::fflush(stdout);
  }
}

}  // namespace

int main() {
  const unsigned more_than_cores = 2 * std::max(2U, platform::available_processors()) + 1;
  return run(soak, {.processors = std::getenv("POLDER_WORKERS") ? 0 : more_than_cores});
}
