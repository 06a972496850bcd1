// The wall time of each public feature that has no workload of its own, at a small size and a large one. Both ends of a
// connection are in this process. `peers/go/features_linux.go` does the same work.
//
// usage: features FOLDER, which has site.pem and site.key
#include <cstdio>
#include <polder/grpc.hpp>
#include <polder/http.hpp>
#include <polder/polder.hpp>
#include <polder/tls.hpp>
#include <polder/websocket.hpp>
#include <shared_mutex>
#include <vector>

namespace {

using namespace polder;
using namespace std::chrono_literals;
using Step = std::function<Result<>()>;

constexpr std::array<std::size_t, 2> byte_counts{300, 700'000};
constexpr std::array<std::size_t, 2> fiber_counts{2, 200};

// Prints the nanoseconds that a step takes.
Result<> measure(const std::string& name, std::size_t size, const Step& step) {
  for (std::int64_t count = 1;; count *= 2) {
    const Time start = Clock::now();
    for (std::int64_t done = 0; done < count; ++done) POLDER_TRY(step());
    if (const Clock::duration taken = Clock::now() - start; taken > 40ms && count > 2) {
      std::printf("%s_%zu=%lld\n", name.c_str(), size, static_cast<long long>(taken.count() / count));
      return {};
    }
  }
}

Result<> without_value(const auto& result) { return result ? Result<>() : fail(result.error()); }

Result<> in_fibers(std::size_t count, const Step& body) {
  Group group;
  for (std::size_t index = 0; index < count; ++index) POLDER_TRY(group.spawn([&] { return body(); }));
  return group.join();
}

// The step, while another fiber repeats its own.
Result<> measure_beside(const std::string& name, std::size_t size, const Step& other, const Step& step) {
  POLDER_TRY_ASSIGN(const auto beside, spawn([&]() -> Result<> {
                      for (;;) POLDER_TRY(other());
                    }));
  return measure(name, size, step);
}

std::string json_of(std::size_t size) {
  std::string text;
  for (unsigned id = 1; text.size() < size; id = id * 69069 + 1)
    text += R"({"id":)" + std::to_string(id >> 12U) + R"(,"name":"user"},)";
  return text.substr(0, size);
}

Result<> channels(std::size_t count) {
  Channel<std::string> texts(count);
  const std::string text(40, 'x');
  POLDER_TRY(measure_beside(
      "string_channel", count, [&] { return texts.send(text); }, [&] { return without_value(texts.receive()); }));

  std::vector<Channel<int>> inputs(count);
  std::vector<Case> cases;
  cases.reserve(inputs.size());
  for (Channel<int>& input : inputs) cases.emplace_back(input.on_receive([](const Result<int>&) {}));
  return measure_beside("select", count, [&] { return inputs.back().send(1); }, [&] { return select(cases); });
}

Result<> waits(std::size_t count) {
  POLDER_TRY(measure("event", count, [&]() -> Result<> {
    Event event;
    POLDER_TRY_ASSIGN(auto waiters, spawn([&] { return in_fibers(count, [&] { return event.wait(); }); }));
    POLDER_TRY(yield());
    event.set();
    return waiters.join();
  }));
  Semaphore permits(1);
  POLDER_TRY(measure("semaphore", count, [&] {
    return in_fibers(count, [&]() -> Result<> {
      POLDER_TRY(permits.acquire());
      POLDER_TRY(yield());
      permits.release();
      return {};
    });
  }));
  SharedMutex shared;
  POLDER_TRY(measure("shared_mutex", count, [&] {
    return in_fibers(count, [&] {
      for (int round = 0; round < 100; ++round) const std::shared_lock held(shared);
      const std::lock_guard held(shared);
      return yield();
    });
  }));
  POLDER_TRY(measure("condition", count, [&] {
    Mutex mutex;
    Condition changed;
    std::size_t arrived = 0;
    return in_fibers(count, [&] {
      std::unique_lock held(mutex);
      if (++arrived == count) changed.notify_all();
      return changed.wait(held, [&] { return arrived == count; });
    });
  }));
  POLDER_TRY(measure("timeout", count, [&] { return in_fibers(count, [] { return with_timeout(1h, yield); }); }));
  const FiberLocal<int> local;
  POLDER_TRY(measure("fiber_local", count, [&] { return in_fibers(count, [&] { return ++*local, Result<>(); }); }));
  const Pool<int> pool([] { return 0; }, {.max_size = 4});
  POLDER_TRY(
      measure("pool", count, [&] { return in_fibers(count, [&] { return pool.use([](int) { return yield(); }); }); }));
  return measure("limited_group", count, [&]() -> Result<> {
    LimitedGroup group(8);
    for (std::size_t index = 0; index < count; ++index) POLDER_TRY(group.spawn(yield));
    return group.join();
  });
}

Result<> through(const std::string& name, std::size_t size, Stream& writer, Stream& reader) {
  const std::string text = json_of(size);
  std::vector<std::byte> buffer(size);
  return measure_beside(
      name, size, [&] { return writer.write_all(text); }, [&] { return reader.read_exactly(buffer); });
}

Result<> streams(std::size_t size, const std::string& folder) {
  const auto memory = memory_stream_pair();
  POLDER_TRY(through("memory_stream", size, *memory.first, *memory.second));

  const auto lines = memory_stream_pair();
  const std::string line = json_of(size - 1) + "\n";
  BufferedReader reader(*lines.second, size);
  POLDER_TRY(measure_beside(
      "read_line", size, [&] { return lines.first->write_all(line); },
      [&] { return without_value(reader.read_line()); }));

  std::vector<std::byte> buffer(size);
  POLDER_TRY_ASSIGN(File out, File::open(folder + "/scratch", OpenMode::write));
  POLDER_TRY(measure("file_write", size, [&] { return out.write_at(0, buffer); }));
  POLDER_TRY(measure("file_read", size, [&]() -> Result<> {
    POLDER_TRY_ASSIGN(File in, File::open(folder + "/scratch"));
    return read_exactly(in, buffer);
  }));
  if (!supports(Capability::processes)) return {};

  POLDER_TRY_ASSIGN(Pipe pipe, open_pipe());
  POLDER_TRY(through("pipe", size, pipe.writer, pipe.reader));
  POLDER_TRY_ASSIGN(UnixListener listener, listen_unix(folder + "/socket"));
  POLDER_TRY_ASSIGN(HostStream near, dial_unix(folder + "/socket"));
  POLDER_TRY_ASSIGN(HostStream far, listener.accept());
  POLDER_TRY(through("unix_socket", size, near, far));
  return measure("process", size, [&]() -> Result<> {
    POLDER_TRY_ASSIGN(Process child, start_process({"cat", folder + "/scratch"}));
    POLDER_TRY(child.output.read_exactly(buffer));
    POLDER_TRY(child.wait());
    return {};
  });
}

Result<> add_routes(http::Router& router, const std::string& text) {
  using http::Request, http::Response;
  const http::Handler send = [&](Request&, Response& response) { return response.send(text, "application/json"); };
  POLDER_TRY(router.get("/plain", send));
  POLDER_TRY(router.get("/gzip", [send, gzip = http::gzip()](Request& request, Response& response) {
    return gzip(request, response, send);
  }));
  POLDER_TRY(router.get("/observed", [send, log = http::access_log([](std::string_view) {}), metrics = http::Metrics()](
                                         Request& request, Response& response) {
    response.observe(log);
    response.observe(metrics);
    return send(request, response);
  }));
  for (int route = 0; route < 100; ++route) POLDER_TRY(router.get("/things" + std::to_string(route) + "/{id}", send));
  POLDER_TRY(router.post("/upload", [](Request& request, Response&) { return without_value(request.read_body()); }));
  POLDER_TRY(router.get("/events", [&](Request&, Response& response) -> Result<> {
    POLDER_TRY_ASSIGN(auto events, http::EventStream::start(response));
    for (std::size_t start = 0; start < text.size(); start += 100)
      POLDER_TRY(events.send({std::string_view(text).substr(start, 100)}));
    return {};
  }));
  POLDER_TRY(router.post("/echo.Echo/Say", grpc::unary([](grpc::Call&, std::string message) { return message; })));
  const auto chat = [](grpc::Call& call) -> Result<> {
    for (;;) {
      POLDER_TRY_ASSIGN(const auto message, call.receive());
      if (!message) return {};
      POLDER_TRY(call.send(*message));
    }
  };
  POLDER_TRY(router.post("/echo.Echo/Chat", grpc::streaming(chat)));
  const auto echo = [](Request&, websocket::Socket& socket) -> Result<> {
    for (;;) {
      POLDER_TRY_ASSIGN(const auto message, socket.receive());
      if (!message) return {};
      POLDER_TRY(socket.send(message->data));
      POLDER_TRY(socket.send("done"));
    }
  };
  return router.get("/ws", websocket::handler(echo, {.compresses = true}));
}

Result<> read_all(Result<http::Reply> reply) {
  if (reply && reply->status() != 200) return fail(Errc::protocol_error, "a wrong status");
  return reply ? without_value(reply->read_body()) : fail(reply.error());
}

Result<> web(std::size_t size, const std::string& folder) {
  const std::string text = json_of(size);
  http::Router router;
  POLDER_TRY(add_routes(router, text));
  POLDER_TRY_ASSIGN(const auto identity, tls::Identity::load(folder + "/site.pem", folder + "/site.key"));
  POLDER_TRY_ASSIGN(const auto roots, tls::Roots::load(folder + "/site.pem"));
  http::ServerOptions secure;
  POLDER_TRY_ASSIGN(secure.secure, tls::Server::make({identity}));
  http::ClientOptions options{.proxy = ""};
  POLDER_TRY_ASSIGN(options.secure, tls::Client::make(roots));
  POLDER_TRY_ASSIGN(TcpListener plain_listener, listen("127.0.0.1:0"));
  POLDER_TRY_ASSIGN(TcpListener secure_listener, listen("127.0.0.1:0"));
  Group servers;
  POLDER_TRY(servers.spawn([&] { return http::serve(plain_listener, router); }));
  POLDER_TRY(servers.spawn([&] { return http::serve(secure_listener, router, secure); }));
  const std::string plain = "://" + plain_listener.address().to_string();
  const std::string https = "https://localhost:" + std::to_string(secure_listener.address().port());

  const http::Client client(options);
  for (const auto& [name, path] : {std::pair{"http_get", "/plain"},
                                   {"gzip", "/gzip"},
                                   {"observers", "/observed"},
                                   {"router", "/things77/a?page=2"},
                                   {"events", "/events"}})
    POLDER_TRY(measure(name, size, [&] { return read_all(client.get("http" + plain + path)); }));
  POLDER_TRY(measure("http_upload", size,
                     [&] { return read_all(client.post("http" + plain + "/upload", "text/plain", text)); }));
  POLDER_TRY(measure("http2_get", size, [&] { return read_all(client.get(https + "/plain")); }));
  POLDER_TRY(
      measure("http2_upload", size, [&] { return read_all(client.post(https + "/upload", "text/plain", text)); }));
  POLDER_TRY(measure("new_https_client", size, [&] { return read_all(http::Client(options).get(https + "/plain")); }));
  for (const auto& [name, compresses] : {std::pair{"websocket_client", false}, {"websocket_deflate", true}}) {
    POLDER_TRY_ASSIGN(auto socket, websocket::connect(client, "ws" + plain + "/ws", {.compresses = compresses}));
    POLDER_TRY(measure(name, size, [&]() -> Result<> {
      POLDER_TRY(socket.send(text));
      for (int answer = 0; answer < 2; ++answer) POLDER_TRY(socket.receive());
      return {};
    }));
  }
  const grpc::Client caller("http" + plain, {}, options);
  POLDER_TRY(measure("grpc_unary", size, [&] { return without_value(caller.call("/echo.Echo/Say", text)); }));
  POLDER_TRY_ASSIGN(auto chat, caller.start("/echo.Echo/Chat"));
  return measure("grpc_stream", size, [&]() -> Result<> {
    POLDER_TRY(chat.send(text));
    return without_value(chat.receive());
  });
}

Result<> forms(std::size_t size, const std::string& /*folder*/) {
  const std::string fields = "text=" + http::percent_encode(json_of(size)) + "&page=2";
  POLDER_TRY(measure("form", size, [&] { return without_value(http::Form::parse(fields)); }));
  const std::string body =
      "--boundary\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n" + json_of(size) + "\r\n--boundary--";
  std::vector<std::byte> buffer(size);
  return measure("multipart", size, [&]() -> Result<> {
    const auto read = [rest = std::string_view(body)](std::span<std::byte> into) mutable {
      const std::size_t count = rest.copy(reinterpret_cast<char*>(into.data()), into.size());
      rest.remove_prefix(count);
      return count;
    };
    POLDER_TRY_ASSIGN(auto parts, http::MultipartReader::open("multipart/form-data; boundary=boundary", read));
    POLDER_TRY(parts.next());
    return read_exactly(parts, buffer);
  });
}

Result<> parsers(std::size_t count) {
  const std::string url = "https://example.org/" + http::percent_encode(json_of(10 * count)) + "?page=2";
  POLDER_TRY(measure("url", count, [&] { return without_value(http::Url::parse(url)); }));
  return measure("resolve", count,
                 [&] { return in_fibers(count, [] { return without_value(resolve("localhost:80")); }); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return std::puts("usage: features FOLDER"), 2;
  return run([&]() -> Result<> {
    for (const std::size_t count : fiber_counts) {
      for (const auto group : {channels, waits, parsers}) POLDER_TRY(group(count));
    }
    for (const std::size_t size : byte_counts) {
      for (const auto group : {streams, web, forms}) POLDER_TRY(group(size, argv[1]));
    }
    return {};
  });
}
