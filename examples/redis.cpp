// A Redis client in a few lines: stores a value, reads it back, and counts from many fibers at once.
#include <charconv>
#include <cstdio>
#include <initializer_list>
#include <polder/polder.hpp>
#include <string>

#include "command_line.hpp"

namespace {

using namespace std::chrono_literals;

constexpr std::size_t largest_value = std::size_t{512} * 1024 * 1024;  // Redis's own limit.

class Redis {
 public:
  explicit Redis(polder::Stream& stream) : stream_(stream), reader_(stream) {}

  /// Sends a command, and gives its reply if that is a status, a number or a string.
  polder::Result<std::string> call(std::initializer_list<std::string_view> words) {
    // Each word goes with its length, so any bytes are safe in it.
    std::string request = "*" + std::to_string(words.size()) + "\r\n";
    for (const std::string_view word : words) {
      request.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
    }
    stream_.set_deadline(10s);
    POLDER_TRY(stream_.write_all(request));
    return read_reply();
  }

 private:
  polder::Result<std::string> read_reply() {
    POLDER_TRY_ASSIGN(const auto line, reader_.read_line());
    if (!line || line->empty()) return polder::fail(polder::Errc::unexpected_end, "Redis sent no reply");
    std::string rest(line->substr(1));
    if (line->starts_with('+') || line->starts_with(':')) return rest;
    if (line->starts_with('-')) return polder::fail(polder::Errc::io_error, "Redis says: " + rest);

    std::size_t size = 0;
    const bool has_size = std::from_chars(rest.data(), rest.data() + rest.size(), size).ec == std::errc();
    if (!line->starts_with('$') || !has_size || size > largest_value) {
      return polder::fail(polder::Errc::protocol_error, "unexpected reply: " + std::string(*line));
    }
    POLDER_TRY_ASSIGN(const polder::Bytes value, reader_.read_exactly(size + 2));
    return std::string(polder::as_text(value.first(size)));
  }

  polder::Stream& stream_;
  polder::BufferedReader reader_;
};

polder::Result<> demonstrate(const std::string& address, const std::string& value) {
  POLDER_TRY_ASSIGN(auto stream, polder::dial(address));
  Redis redis(stream);
  POLDER_TRY(redis.call({"SET", "polder:example:value", value, "EX", "60"}));
  POLDER_TRY_ASSIGN(const std::string stored, redis.call({"GET", "polder:example:value"}));
  std::printf("value: %s\n", stored.c_str());

  POLDER_TRY(redis.call({"SET", "polder:example:count", "0", "EX", "60"}));
  polder::Group counters;
  for (int fiber = 0; fiber < 20; ++fiber) {
    POLDER_TRY(counters.spawn([&]() -> polder::Result<> {
      POLDER_TRY_ASSIGN(auto own_stream, polder::dial(address));
      Redis own(own_stream);
      for (int round = 0; round < 50; ++round) POLDER_TRY(own.call({"INCR", "polder:example:count"}));
      return {};
    }));
  }
  POLDER_TRY(counters.join());
  POLDER_TRY_ASSIGN(const std::string count, redis.call({"GET", "polder:example:count"}));
  std::printf("20 fibers counted to %s\n", count.c_str());
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  std::string address = "127.0.0.1:6379";
  std::string value = "Hello from Polder";
  example::parse_command_line(
      argc, argv, "redis: talks to Redis, under keys that start with polder:example:",
      {{"--to", "HOST:PORT", "the server", &address}, {"--value", "TEXT", "what to store", &value}});
  return polder::run([&] { return demonstrate(address, value); });
}
