// A whole service: users log in, keep files in PostgreSQL and chat, and a gRPC method tells how much they have stored.
//
//     curl -c jar -d name=ann -d password=secret http://127.0.0.1:9000/login
//     curl -b jar -F file=@notes.txt http://127.0.0.1:9000/files
//     curl -b jar http://127.0.0.1:9000/files/notes.txt
#include <polder/grpc.hpp>
#include <polder/http.hpp>
#include <polder/websocket.hpp>

#include "../server.hpp"
#include "postgres_pool.hpp"

namespace {

namespace http = polder::http;
namespace websocket = polder::websocket;
using namespace std::chrono_literals;
using polder::Result;

constexpr std::size_t largest_file = std::size_t{16} << 20U;

constexpr const char* schema = R"(
    CREATE EXTENSION IF NOT EXISTS pgcrypto;
    CREATE TABLE IF NOT EXISTS users (name text PRIMARY KEY, hash text);
    CREATE TABLE IF NOT EXISTS logins (token text PRIMARY KEY, name text, since timestamptz DEFAULT now());
    CREATE TABLE IF NOT EXISTS files (owner text, name text, content bytea, PRIMARY KEY (owner, name)))";

struct Locker {
  /// The first column of each row.
  [[nodiscard]] Result<std::vector<std::string>> ask(const std::string& sql, const postgres::Parameters& values) const {
    POLDER_TRY_ASSIGN(const auto rows, pool.transact([&](PGconn* link) { return postgres::query(link, sql, values); }));
    std::vector<std::string> column(static_cast<std::size_t>(PQntuples(rows.get())));
    for (int row = 0; std::string& value : column) value = PQgetvalue(rows.get(), row++, 0);
    return column;
  }

  // The first login with a name takes it.
  Result<> log_in(http::Request& request, http::Response& response) const {
    POLDER_TRY_ASSIGN(const http::Form form, http::read_form(request));
    const postgres::Parameters given{form.get("name").value_or(""), form.get("password").value_or("")};
    POLDER_TRY(ask("INSERT INTO users VALUES ($1, crypt($2, gen_salt('bf', 8))) ON CONFLICT DO NOTHING", given));
    POLDER_TRY_ASSIGN(const auto tokens, ask("INSERT INTO logins SELECT gen_random_uuid(), name FROM users "
                                             "WHERE name = $1 AND hash = crypt($2, hash) RETURNING token",
                                             given));
    if (tokens.empty()) return response.send_status(403);
    return response.set_cookie({.name = "login", .value = tokens.front(), .max_age = 24h});
  }

  Result<> as_user(http::Request& request, http::Response& response, const http::Handler& next) const {
    POLDER_TRY_ASSIGN(const auto names,
                      ask("SELECT name FROM logins WHERE token = $1 AND since > now() - '1 day'::interval",
                          {request.cookie("login").value_or("")}));
    if (names.empty()) return response.send_status(401);
    return user.with(names.front(), [&] { return next(request, response); });
  }

  // A slow client holds no connection of the pool.
  Result<> upload(http::Request& request, http::Response& response) const {
    POLDER_TRY_ASSIGN(auto parts, http::MultipartReader::open(request));
    for (;;) {
      POLDER_TRY_ASSIGN(const auto part, parts.next());
      if (!part) return response.send_status(201);
      const std::string name = part->file_name.value_or("");
      if (name.empty()) continue;
      POLDER_TRY_ASSIGN(const std::string content, parts.read_all(largest_file));
      POLDER_TRY(ask("INSERT INTO files VALUES ($1, $2, $3) ON CONFLICT (owner, name) DO UPDATE SET content = $3",
                     {*user.get(), name, polder::as_bytes(content)}));
    }
  }

  Result<> download(http::Request& request, http::Response& response) const {
    POLDER_TRY_ASSIGN(const auto found, ask("SELECT content FROM files WHERE owner = $1 AND name = $2",
                                            {*user.get(), request.parameter("name")}));
    if (found.empty()) return response.send_status(404);
    std::size_t size = 0;
    const postgres::Owned<void, PQfreemem> content(
        PQunescapeBytea(reinterpret_cast<const unsigned char*>(found.front().c_str()), &size));
    if (!content) return polder::fail(polder::Errc::out_of_memory);
    return response.send({static_cast<const char*>(content.get()), size}, "application/octet-stream");
  }

  Result<> chat(http::Request& /*request*/, websocket::Socket& socket) {
    POLDER_TRY(room.join(socket));
    for (;;) {
      POLDER_TRY_ASSIGN(const auto message, socket.receive());
      if (!message) return {};
      POLDER_TRY(room.broadcast(*user.get() + ": " + message->data, message->kind));
    }
  }

  // rpc Usage(google.protobuf.Empty) returns (google.protobuf.StringValue), such as "12 kB"
  Result<std::string> usage(polder::grpc::Call& /*call*/, const std::string& /*empty*/) const {
    POLDER_TRY_ASSIGN(
        const auto total,
        ask("SELECT pg_size_pretty(coalesce(sum(length(content)), 0)) FROM files WHERE owner = $1", {*user.get()}));
    return std::string{'\x0A', static_cast<char>(total.front().size())} + total.front();
  }

  postgres::Pool pool;
  polder::ContextVar<std::string> user{};
  websocket::Room room{};
};

Result<> serve(polder::TcpListener& listener, Locker& locker) {
  const auto usage = [&](polder::grpc::Call& call, const std::string& empty) { return locker.usage(call, empty); };
  http::Router router;
  router.use(http::time_limit(60s));
  POLDER_TRY(router.post("/login", std::bind_front(&Locker::log_in, &locker)));
  http::RouteGroup own = router.group("");
  own.use(std::bind_front(&Locker::as_user, &locker));
  POLDER_TRY(own.post("/files", std::bind_front(&Locker::upload, &locker)));
  POLDER_TRY(own.get("/files/{name}", std::bind_front(&Locker::download, &locker)));
  POLDER_TRY(own.get("/room", websocket::handler(std::bind_front(&Locker::chat, &locker), {.compresses = true})));
  POLDER_TRY(own.post("/locker.Locker/Usage", polder::grpc::unary(usage)));
  return http::serve(listener, router);
}

}  // namespace

int main(int argc, char** argv) {
  std::string address;
  std::string database;
  example::parse_command_line(
      argc, argv, "locker: keeps its users' files in PostgreSQL",
      {example::listen_flag(address), {"--database", "SETTINGS", "libpq's connection string", &database, true}});

  return polder::run([&]() -> Result<> {
    Locker locker{postgres::Pool(database, 8)};
    POLDER_TRY(locker.ask(schema, {}));
    return example::listen_until_signalled(address,
                                           [&](polder::TcpListener& listener) { return serve(listener, locker); });
  });
}
