// libFuzzer's entry to the parsers that Polder wrote itself. POLDER_FUZZ names one. Besides what the
// sanitizers see, each checks what must hold for any input.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <polder/grpc.hpp>
#include <polder/http.hpp>
#include <polder/polder.hpp>
#include <polder/simulation.hpp>
#include <polder/websocket.hpp>
#include <string>

#include "protocols/http/handlers/conditions.hpp"
#include "protocols/support/text.hpp"
#include "protocols/websocket/extensions.hpp"

namespace {

using namespace polder;
using namespace std::literals;

constexpr std::string_view empty_settings = "\0\0\0\4\0\0\0\0\0"sv;

void require(bool holds) {
  if (!holds) std::abort();
}

void address(std::string_view text) {
  if (const auto parsed = Address::parse(text)) require(Address::parse(parsed->to_string()) == *parsed);
}

void url(std::string_view text) {
  require(http::percent_decode(http::percent_encode(text)) == text);
  static_cast<void>(http::find_in_query(text, "a"));
  static const http::Url base = *http::Url::parse("https://host/a/b?c");
  for (const auto& parsed : {http::Url::parse(text), base.resolve(text)}) {
    if (!parsed) continue;
    // Nothing in it can end a request line or a header.
    const std::string written = parsed->to_string();
    require(std::ranges::all_of(written, [](char letter) { return letter > ' ' && letter < 0x7f; }));
    const auto again = http::Url::parse(written);
    require(again && again->to_string() == written);
  }
}

void range(std::string_view text) {
  for (const std::uint64_t size : {std::uint64_t{0}, std::uint64_t{1}, std::uint64_t{1000}, std::uint64_t{INT64_MAX}}) {
    const auto part = http::detail::select_range(text, size);
    require(part.offset <= size && part.length <= size - part.offset && (part.status != 206 || part.length != 0));
  }
  http::Headers headers;
  for (const char* name : {"If-Modified-Since", "If-None-Match", "If-Range", "Range"})
    static_cast<void>(headers.add(name, text));
  require(http::detail::select_part(headers, true, 1000, {"\"tag\"", std::chrono::sys_seconds()}).length <= 1000);
}

// In the current directory: a root with links in and out of it, beside a secret of 6 bytes.
const std::string& site() {
  static const std::string root = [] {
    mkdir("site", 0700);
    mkdir("site/a", 0700);
    require(File::open("secret", OpenMode::write)->write_all("SECRET").has_value());
    require(File::open("site/a/index.html", OpenMode::write)->write_all("a public page").has_value());
    for (const auto& [target, name] :
         {std::pair{"..", "site/up"}, {"../secret", "site/s"}, {"..", "site/a/up"}, {"a", "site/b"}}) {
      require(symlink(target, name) == 0 || errno == EEXIST);
    }
    return "site";
  }();
  return root;
}

void path(std::string_view text) {
  if (const auto file = File::open_beneath(site(), text)) require(file->info_at_open().size != 6);
}

// The first byte picks how much a stream holds, and so how the rest is cut into reads.
auto streams_for(std::string_view text) {
  return memory_stream_pair(1 + static_cast<unsigned char>(text.front()) * 4U);
}

// A client for which every server says `start` and the text, whatever it is asked.
http::ClientOptions told(std::string_view start, std::string_view text, Group& servers, http::Version version) {
  const auto dial = [start, text, &servers](std::string_view) -> Result<std::unique_ptr<Stream>> {
    auto [near, far] = streams_for(text);
    const std::shared_ptr<Stream> server = std::move(far);
    POLDER_TRY(servers.spawn([server] {
      for (BufferedReader dropped(*server); dropped.fill().value_or(0) != 0;) dropped.consume(SIZE_MAX);
    }));
    POLDER_TRY(servers.spawn([=] {
      if (sleep(1ms) && server->write_all(std::string(start).append(text.substr(1))))
        static_cast<void>(server->close_write());
    }));
    return std::move(near);
  };
  return {.dial = dial, .max_body_size = 10'000, .version = version};
}

// Gives all that the server says to `start` and the text.
std::string ask(const http::Handler& handler, std::string_view start, std::string_view text) {
  auto ends = streams_for(text);
  Stream& client = *ends.first;
  Group group;
  const http::ServerOptions options{.max_head_size = 1024, .on_error = [](const Error&) {}};
  require(group.spawn([&] { return http::serve_connection(std::move(ends.second), handler, options); }).has_value());
  require(group
              .spawn([&] {
                // The pause lets HTTP/2's handlers run, which an end of the input would cancel.
                if (client.write_all(std::string(start).append(text.substr(1))) && (start.empty() || sleep(1s)))
                  static_cast<void>(client.close_write());
              })
              .has_value());
  BufferedReader reader(client);
  while (reader.fill().value_or(0) != 0) {
  }
  require(group.join().has_value());
  return std::string(as_text(reader.buffered()));
}

std::string ask_site(std::string_view start, std::string_view text) {
  http::Router router;
  router.use(http::gzip({.least_size = 1}));
  require(router.get("/{path...}", *http::static_files(site())).has_value());
  require(router
              .post("/{name}",
                    [](http::Request& request, http::Response& response) -> Result<> {
                      POLDER_TRY_ASSIGN(const std::string body, request.read_body(100));
                      response.trailers() = request.trailers();
                      return response.write(std::to_string(body.size() + request.query("a").value_or("").size()));
                    })
              .has_value());
  std::string answer = ask(router, start, text);
  require(!answer.contains("\r\n\r\nSECRET") && !answer.starts_with("HTTP/1.1 500"));
  return answer;
}

void connection(std::string_view text) {
  const std::string answer = ask_site("", text);
  require(answer.empty() || answer.starts_with("HTTP/1.") || text.contains("PRI * HTTP/2.0"));
}

void http2(std::string_view text) { ask_site("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + std::string(empty_settings), text); }

// Whatever an upstream says, what the proxy makes of it is a head that a strict reader takes.
void upstream(std::string_view start, std::string_view text, http::Version version) {
  Group servers;
  const std::string answer = ask(*http::reverse_proxy("http://a", {.client = told(start, text, servers, version)}), "",
                                 "xGET / HTTP/1.1\r\nHost: a\r\n\r\n");
  const std::string head = answer.substr(0, answer.find("\r\n\r\n"));
  require(answer.empty() || head.starts_with("HTTP/1.1 "));
  require(std::ranges::count(head, '\r') == std::ranges::count(head, '\n') && !head.contains('\0'));
  if (auto reply = http::Client(told(start, text, servers, version)).get("http://a/"))
    static_cast<void>(reply->read_body());
}

void response(std::string_view text) { upstream("HTTP/1.1 ", text, http::Version::http_1_1); }
void http2_response(std::string_view text) { upstream(empty_settings, text, http::Version::http_2); }

// What a WebSocket makes of these frames, from a stream that holds so many bytes at a time.
std::string hear(std::string_view frames, std::size_t capacity, websocket::Socket::Side side, bool compresses) {
  auto [peer, own] = memory_stream_pair(capacity);
  websocket::Socket socket(std::move(own), side, {.max_message_size = 10'000, .compresses = compresses});
  Group group;
  require(group.spawn([&] { static_cast<void>(peer->write_all(frames) && peer->close_write()); }).has_value());
  require(group.spawn([&] { static_cast<void>(copy(*peer, FunctionWriter{[](Bytes) { return Result<>(); }})); })
              .has_value());
  for (std::string heard;;) {
    const auto message = socket.receive();
    if (!message) return heard + (message.error() == Errc::unexpected_end ? "cut" : "refused");
    if (!*message) return heard + std::to_string(socket.peer_closing()->code) + socket.peer_closing()->reason;
    require(!socket.is_open() || socket.send((*message)->data, (*message)->kind));  // It refuses what is not UTF-8.
    heard += std::to_string((*message)->data.size()) + ":" + (*message)->data;
  }
}

// How the stream cuts the frames changes nothing.
void frames(std::string_view text) {
  const auto side = text.front() % 2 == 0 ? websocket::Socket::Side::server : websocket::Socket::Side::client;
  const bool compresses = (text.front() & 2) != 0;
  require(hear(text.substr(1), 1 + static_cast<unsigned char>(text.front()), side, compresses) ==
          hear(text.substr(1), 65536, side, compresses));
}

// A client takes the answer that a server gives to any offer of its kind.
void extensions(std::string_view text) {
  http::Headers offer;
  static_cast<void>(offer.add("Sec-WebSocket-Extensions", text));
  static_cast<void>(websocket::detail::agrees_to_offer(text));
  if (const auto agreed = websocket::detail::accept_deflate(offer))
    require(agreed->window_bits >= 8 && agreed->window_bits <= 15 &&
            websocket::detail::agrees_to_offer(agreed->answer));
}

// The parts of a body that comes so many bytes at a time.
std::string parts_of(std::string_view body, std::size_t step) {
  const auto read = [&](std::span<std::byte> into) {
    return support::take_into(body, into.first(std::min(step, into.size())));
  };
  auto parts = *http::MultipartReader::open("multipart/form-data; boundary=b", read, {.max_head_size = 200});
  for (std::string seen;;) {
    const auto part = parts.next();
    if (!part || !*part) return seen + (part ? "end" : "refused");
    const std::string file = (*part)->file_name.value_or("-");
    require(!file.contains('/') && !file.contains('\0') && file != "..");
    seen += (*part)->name + "|" + file + "|" + parts.read_all(SIZE_MAX).value_or("cut") + "|";
  }
}

void multipart(std::string_view text) {
  static_cast<void>(http::MultipartReader::open("multipart/a;" + std::string(text), {}));
  for (const char* start : {"", "--b\r\n\r\n", "--b\nContent-Disposition: form-data; filename"}) {
    const std::string body = start + std::string(text) + "\r\n--b--";
    require(parts_of(body, 1 + text.size() % 5) == parts_of(body, SIZE_MAX));
  }
}

void form(std::string_view text) {
  const http::Form parsed = *http::Form::parse(text);
  require(http::Form::parse(parsed.encode())->encode() == parsed.encode());
}

// A cookie that is set again cannot add a field or an attribute.
void cookie(std::string_view text) {
  const auto handler = [](http::Request& request, http::Response& response) {
    static_cast<void>(response.set_cookie({"a", std::string(request.cookie("a").value_or(""))}));
    for (const std::string_view set : response.headers().get_all("Set-Cookie"))
      require(std::ranges::count(set, ';') <= 4);
    return response.send("");
  };
  ask(handler, "GET / HTTP/1.1\r\nHost: a\r\nCookie: a", std::string(text) + "\r\n\r\n");
}

// Whatever a call's fields and body are, its answer has a status. The first line is the fields' values.
void grpc_call(std::string_view text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1));
  std::string_view body = text.substr(line.size() + 1);
  const auto echo = [](grpc::Call& call) -> Result<> {
    call.trailing_metadata = call.metadata();
    for (;;) {
      POLDER_TRY_ASSIGN(const auto message, call.receive());
      if (!message) return {};
      require(message->size() <= 1000);
      POLDER_TRY(call.send(*message));
    }
  };
  const http::Handler method = grpc::streaming(echo, {1000, true});
  Group servers;
  const auto dial = [&](std::string_view) -> Result<std::unique_ptr<Stream>> {
    auto ends = streams_for(text);
    POLDER_TRY(servers.spawn([&, far = std::move(ends.second)]() mutable {
      static_cast<void>(http::serve_connection(std::move(far), method, {.on_error = [](const Error&) {}}));
    }));
    return std::move(ends.first);
  };
  http::ClientRequest request{.method = "POST", .url = "http://a/", .body = std::string(body)};
  require(request.headers.add("content-type", "application/grpc") && request.headers.add("grpc-encoding", "gzip"));
  if (!line.empty())
    static_cast<void>(request.headers.add(line.front() % 2 == 0 ? "grpc-timeout" : "a-bin", line.substr(1)));
  const http::Client client({.dial = dial, .version = http::Version::http_2});
  auto reply = client.send(std::move(request));
  require(reply && reply->read_body() && (reply->headers().get("grpc-status") || reply->trailers().get("grpc-status")));
}

void grpc_response(std::string_view text) {
  Group servers;
  static_cast<void>(
      grpc::Client("http://a", {1000}, told(empty_settings, text, servers, http::Version::http_2)).call("/a/b", ""));
}

template <void (*check)(std::string_view)>
void simulated(std::string_view text) {
  if (!text.empty()) require(Simulation().run([&] { check(text); }).has_value());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::map<std::string, void (*)(std::string_view)> parsers{{"address", address},
                                                                         {"url", url},
                                                                         {"range", range},
                                                                         {"path", path},
                                                                         {"connection", simulated<connection>},
                                                                         {"http2", simulated<http2>},
                                                                         {"websocket", simulated<frames>},
                                                                         {"extensions", extensions},
                                                                         {"multipart", multipart},
                                                                         {"form", form},
                                                                         {"cookie", simulated<cookie>},
                                                                         {"grpc", simulated<grpc_call>},
                                                                         {"grpc-response", simulated<grpc_response>},
                                                                         {"response", simulated<response>},
                                                                         {"http2-response", simulated<http2_response>}};
  const char* name = std::getenv("POLDER_FUZZ");
  static const auto parser = parsers.at(name ? name : "connection");
  parser({reinterpret_cast<const char*>(data), size});
  return 0;
}
