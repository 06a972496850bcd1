// Gives its page the commands of a Redis server, through hiredis.
#include <hiredis.h>

#include <polder/polder.hpp>
#include <polder/posix.hpp>

using polder::page::Value;

polder::Result<Value> redis(const std::string& command, const std::string& key, const Value& extra) {
  POLDER_TRY_ASSIGN(const int port, polder::page::call<int>("port"));
  return polder::cooperative([&]() -> polder::Result<Value> {
    const std::unique_ptr<redisContext, decltype(&redisFree)> link(redisConnect("127.0.0.1", port), redisFree);
    std::string_view last;
    if (const auto* text = std::get_if<std::string>(&extra)) last = *text;
    if (const auto* bytes = std::get_if<std::vector<std::byte>>(&extra)) last = polder::as_text(*bytes);
    const char* format = last.empty() ? "%s %s" : "%s %s %b";
    const std::unique_ptr<void, decltype(&freeReplyObject)> owned(
        redisCommand(link.get(), format, command.c_str(), key.c_str(), last.data(), last.size()), freeReplyObject);
    const auto* reply = static_cast<const redisReply*>(owned.get());
    if (!reply) return polder::fail(polder::Errc::io_error, link->errstr);
    if (reply->elements != 0) reply = reply->element[reply->elements - 1];
    const polder::Bytes bytes = polder::as_bytes(std::string_view(reply->str, reply->len));
    return std::vector(bytes.begin(), bytes.end());
  });
}

int main() {
  return polder::run([] { return polder::page::serve({{"redis", redis}}); });
}
