// Turns libpq's non-blocking calls into blocking-style ones, and runs many queries at once on one thread.
#include <libpq-fe.h>

#include <array>
#include <cstdio>
#include <memory>
#include <polder/polder.hpp>
#include <string>

#include "command_line.hpp"

namespace {

using polder::Interest;
using Connection = std::unique_ptr<PGconn, decltype([](PGconn* connection) { PQfinish(connection); })>;
using Rows = std::unique_ptr<PGresult, decltype([](PGresult* rows) { PQclear(rows); })>;

constexpr int query_count = 50;

std::unexpected<polder::Error> failure_of(const Connection& connection) {
  return polder::fail(polder::Errc::io_error, PQerrorMessage(connection.get()));
}

polder::Result<Connection> connect(const polder::Address& server, const std::string& settings) {
  // Given `hostaddr`, libpq looks up no name, which would block.
  const std::string host = server.host();
  const std::string port = std::to_string(server.port());
  const std::array<const char*, 4> keys{"dbname", "hostaddr", "port", nullptr};
  const std::array<const char*, 4> values{settings.c_str(), host.c_str(), port.c_str(), nullptr};
  Connection connection(PQconnectStartParams(keys.data(), values.data(), 1));
  if (PQstatus(connection.get()) == CONNECTION_BAD) return failure_of(connection);

  for (auto state = PGRES_POLLING_WRITING; state != PGRES_POLLING_OK; state = PQconnectPoll(connection.get())) {
    if (state == PGRES_POLLING_FAILED) return failure_of(connection);
    // While it connects, libpq may change sockets from one step to the next.
    POLDER_TRY_ASSIGN(auto socket, polder::watch_descriptor(PQsocket(connection.get())));
    POLDER_TRY(socket.wait(state == PGRES_POLLING_READING ? Interest::readable : Interest::writable));
  }
  if (PQsetnonblocking(connection.get(), 1) != 0) return failure_of(connection);
  return connection;
}

polder::Result<Rows> query(const Connection& connection, const char* sql) {
  POLDER_TRY_ASSIGN(auto socket, polder::watch_descriptor(PQsocket(connection.get())));
  if (!PQsendQuery(connection.get(), sql)) return failure_of(connection);
  while (const int unsent = PQflush(connection.get())) {
    if (unsent < 0) return failure_of(connection);
    POLDER_TRY(socket.wait(Interest::either));
    if (!PQconsumeInput(connection.get())) return failure_of(connection);
  }

  for (Rows last;;) {
    while (PQisBusy(connection.get())) {
      POLDER_TRY(socket.wait(Interest::readable));
      if (!PQconsumeInput(connection.get())) return failure_of(connection);
    }
    Rows next(PQgetResult(connection.get()));
    if (!next && PQresultStatus(last.get()) == PGRES_FATAL_ERROR) return failure_of(connection);
    if (!next) return last;
    last = std::move(next);
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string address = "127.0.0.1:5432";
  std::string settings = "dbname=postgres";
  std::string sql = "SELECT pg_sleep(1)";
  example::parse_command_line(argc, argv, "postgres: runs a query on 50 connections at once, on one processor",
                              {{"--to", "HOST:PORT", "the server", &address},
                               {"--settings", "TEXT", "a libpq connection string", &settings},
                               {"--query", "SQL", "the query", &sql}});

  const auto run_all = [&]() -> polder::Result<> {
    const polder::Time start = polder::Clock::now();
    POLDER_TRY_ASSIGN(const auto servers, polder::resolve(address));
    polder::Group clients;
    for (int index = 0; index < query_count; ++index) {
      POLDER_TRY(clients.spawn([&]() -> polder::Result<Rows> {
        POLDER_TRY_ASSIGN(const Connection connection, connect(servers.front(), settings));
        return query(connection, sql.c_str());
      }));
    }
    POLDER_TRY(clients.join());
    std::printf("%d queries took %.2f s on %d threads, the monitor included\n", query_count,
                std::chrono::duration<double>(polder::Clock::now() - start).count(),
                static_cast<int>(polder::counters().threads));
    return {};
  };
  return polder::run(run_all, {.one_thread = true});
}
