// What a connection holds between requests, and what leaves in one write.
#include "tests/protocols/http2_frames.hpp"

namespace polder::testing {
namespace {

/// Passes on only what every stream must have, and notes its writes.
class PlainStream final : public Stream {
 public:
  PlainStream(std::unique_ptr<Stream> inner, std::vector<std::size_t>& writes)
      : inner_(std::move(inner)), writes_(writes) {}

  Result<std::size_t> read(std::span<std::byte> into) override { return inner_->read(into); }
  Result<> write_vectored(std::span<const Bytes> pieces) override {
    writes_.push_back(0);
    for (const Bytes piece : pieces) writes_.back() += piece.size();
    return inner_->write_vectored(pieces);
  }
  Result<> close_write() override { return inner_->close_write(); }
  void close() override { inner_->close(); }
  void set_read_deadline(Deadline deadline) override { inner_->set_read_deadline(deadline); }
  void set_write_deadline(Deadline deadline) override { inner_->set_write_deadline(deadline); }

 private:
  std::unique_ptr<Stream> inner_;
  std::vector<std::size_t>& writes_;
};

/// `http::serve` on the target's own sockets, or in memory where it has none.
class Station final : public Listener {
 public:
  explicit Station(http::Handler handler, http::ServerOptions options = {})
      : handler_(std::move(handler)),
        options_(std::move(options)),
        server(must(spawn([this] { return http::serve(*this, handler_, options_); }))) {}

  Result<std::unique_ptr<Stream>> accept_stream() override { return arrivals.receive(); }

  std::unique_ptr<Stream> connect(bool is_plain = false) {
    StreamPair ends = memory_stream_pair();
    if (this_host() != Host::wasihttp) {
      auto [near, far] = tcp_pair();
      ends = {std::make_unique<TcpStream>(std::move(near)), std::make_unique<TcpStream>(std::move(far))};
    }
    if (is_plain) ends.second = std::make_unique<PlainStream>(std::move(ends.second), writes);
    must(arrivals.send(std::move(ends.second)));
    return std::move(ends.first);
  }

 private:
  http::Handler handler_;
  http::ServerOptions options_;

 public:
  std::vector<std::size_t> writes;  // Their sizes, on one plain connection.
  Channel<std::unique_ptr<Stream>> arrivals;
  Task<> server;
};

void wait_until_no_fiber_serves() {
  const auto serves = [](const FiberInfo& fiber) { return fiber.name.starts_with("http") || fiber.name == "watcher"; };
  while (std::ranges::any_of(list_fibers(), serves)) must(sleep(1ms));
}

void expect_hello(Stream& client) {
  must(client.write_all(request_for("GET /")));
  EXPECT_EQ(status_of(read_through(client, "hello")), "200");
}

FIBER_TEST(Idle, AConnectionHasNoFiberBetweenRequests) {
  for (const bool is_secure : {false, true}) {
    http::ServerOptions options;
    if (is_secure) options.secure = must(tls::Server::make({identity("localhost")}));
    Station station(hello, options);
    std::vector<std::unique_ptr<Stream>> clients;
    while (clients.size() < 5) {
      std::unique_ptr<Stream>& client = clients.emplace_back(station.connect());
      if (is_secure) client = must(trusting_client()(std::move(client), "localhost"));
    }
    for (int requests = 0; requests < 4; ++requests) {
      for (const auto& client : clients) {
        for (int each = 0; each < requests; ++each) expect_hello(*client);
      }
      wait_until_no_fiber_serves();
    }
    must(clients.front()->write_all("GET / HT"));
    wait_until_parked("http");
    must(clients.front()->write_all("TP/1.1\r\nHost: a\r\n\r\n"));
    EXPECT_EQ(status_of(read_through(*clients.front(), "hello")), "200");
  }
}

FIBER_TEST(Idle, Http2HasNoReaderAndNoWriter) {
  Station station(hello);
  const auto client = station.connect();
  must(client->write_all(preface + no_settings));
  for (const std::uint32_t stream : {1U, 3U, 5U}) {
    must(client->write_all(get_on(stream)));
    EXPECT_EQ(next_frame(*client, data_frame).payload, "hello");
    wait_until_no_fiber_serves();
  }
  station.arrivals.close();
  must(client->write_all(encoded({ping_frame, 1, 0, next_frame(*client, ping_frame).payload})));
  while (next_frame(*client, goaway_frame).payload != big_endian(5) + big_endian(0)) {
  }
  read_to_end(*client);
  client->close();
  must(station.server.join());
}

FIBER_TEST(Idle, AWaitingRequestHasOneFiberAndSeesItsClientLeave) {
  Event has_left;
  Station station([&](http::Request&, http::Response&) {
    Result<> slept = sleep(1h);
    has_left.set();
    return slept;
  });
  auto client = station.connect();
  must(client->write_all(request_for("GET /")));
  wait_until([] { return std::ranges::count(list_fibers(), "sleep", &FiberInfo::state) == 2; });  // With the watchdog.
  client.reset();
  must(has_left.wait());
}

FIBER_TEST(Idle, TimeoutsShutdownAndCancellationReachIt) {
  enum class End : std::uint8_t { timeout, shutdown, cancel };
  for (const End end : {End::timeout, End::shutdown, End::cancel}) {
    for (const bool is_plain : {false, true}) {
      const Duration timeout = end == End::timeout ? Duration(60ms) : Duration(1h);
      Station station(hello, {.header_timeout = 1h, .idle_timeout = timeout, .grace = 1h});
      const auto client = station.connect(is_plain);
      const Deadline earliest = timeout;
      expect_hello(*client);
      if (!is_plain) wait_until_no_fiber_serves();
      if (end == End::shutdown) station.arrivals.close();
      if (end == End::cancel) station.server.cancel();
      EXPECT_EQ(read_to_end(*client), "");
      EXPECT_EQ(earliest.has_passed(), end == End::timeout);
      if (end != End::timeout) {
        EXPECT_EQ(station.server.join().has_value(), end == End::shutdown);
      }
    }
  }
}

FIBER_TEST(Idle, ItStillCountsAsAConnection) {
  Station station(hello, {.max_connections = 1});
  const auto first = station.connect();
  expect_hello(*first);
  wait_until_no_fiber_serves();
  EXPECT_EQ(status_of(read_through(*station.connect())), "503");
  expect_hello(*first);
}

Result<> say_path(http::Request& request, http::Response& response) { return response.send(request.path()); }

FIBER_TEST_WITH(one_thread, Pipelines, AnswersLeaveInOneWriteAndInOrder) {
  Station station(say_path);
  const auto client = station.connect(true);
  std::string requests;
  for (int index = 0; index < 8; ++index) requests += request_for("GET /" + std::to_string(index));
  must(client->write_all(requests));
  for (int index = 0; index < 8; ++index) {
    read_through(*client);
    EXPECT_EQ(read_text(*client, 2), "/" + std::to_string(index));
  }
  EXPECT_EQ(station.writes.size(), 1U);
}

FIBER_TEST_WITH(one_thread, SmallWrites, ALongStreamedBodyDoesNotEndInOne) {
  for (const std::size_t size : {20'000U, 131'000U, 300'001U}) {
    const std::string body = pattern(size);
    Station station([&](http::Request&, http::Response& response) -> Result<> {
      for (std::size_t start = 0; start < size; start += 7000) POLDER_TRY(response.write(body.substr(start, 7000)));
      return {};
    });
    const http::Client client({.dial = [&](std::string_view) { return station.connect(true); }});
    EXPECT_TRUE(must(text_of(client.get("http://site/"))) == body);
    const bool ends_well = station.writes.size() == 1 || station.writes.back() >= 65536;
    EXPECT_TRUE(ends_well || supports(Capability::no_delay)) << size;
  }
}

FIBER_TEST_WITH(one_thread, SmallWrites, AnUploadThatFitsItsWindowGetsNoUpdate) {
  Station station(echo_body);
  const auto client = station.connect();
  const std::string piece = encoded({data_frame, 0, 1, std::string(15'000, 'x')});
  must(client->write_all(preface + no_settings + post_on(1, "\x0f\x0d\x05" + std::string("60000"))));
  for (int count = 0; count < 4; ++count) {
    must(client->write_all(piece + encoded({ping_frame, 0, 0, "12345678"})));
    for (Frame frame{data_frame}; frame.type != ping_frame;) {
      frame = next_frame(*client);
      EXPECT_FALSE(frame.type == window_frame && frame.stream == 1);
    }
  }
  must(client->write_all(encoded({data_frame, 1, 1})));
  EXPECT_EQ(next_frame(*client, headers_frame).stream, 1U);
}

FIBER_TEST(Pipelines, NoAnswerWaitsForWhatFollowsIt) {
  Event never;
  const auto handle = [&](http::Request& request, http::Response& response) -> Result<> {
    if (request.path() == "/waits") return never.wait();
    if (request.path() == "/large") return response.send(pattern(100'000));
    if (request.path() != "/breaks") return say_path(request, response);
    POLDER_TRY(response.write("part"));
    POLDER_TRY(response.flush());
    return fail(Errc::io_error);
  };
  Station station(handle, {.on_error = ignore_error});
  for (const std::string& next : {request_for("GET /waits"), request_for("GET /large"), request_for("GET /breaks"),
                                  std::string("GET /half"), std::string("\r\n"), std::string("?\r\n\r\n")}) {
    const auto client = station.connect();
    must(client->write_all(request_for("GET /first") + next));
    EXPECT_EQ(status_of(read_through(*client)), "200");
    EXPECT_EQ(read_text(*client, 6), "/first") << next;
  }
}

FIBER_TEST_WITH(RuntimeOptions{.processors = 1}, Pipelines, NoAnswerWaitsForAHandlerThatHoldsItsThread) {
  if (!has_threads()) return;
  std::atomic<bool> has_arrived = false;
  Station station([&](http::Request& request, http::Response& response) {
    while (request.path() == "/spins" && !has_arrived) {
    }
    return say_path(request, response);
  });
  const auto client = station.connect();
  must(client->write_all(request_for("GET /first") + request_for("GET /spins")));
  read_through(*client, "/first");
  has_arrived = true;
  read_through(*client, "/spins");
}

}  // namespace
}  // namespace polder::testing
