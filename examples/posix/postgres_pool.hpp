// A pool of libpq connections whose callers may time out or be cancelled. It leaves no query running, tells the truth
// about each commit, and gets each connection back.
#pragma once

#include <libpq-fe.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <polder/polder.hpp>
#include <polder/posix.hpp>
#include <string>
#include <variant>
#include <vector>

namespace postgres {

using namespace std::chrono_literals;

template <class T, void (*free)(T*)>
using Owned = std::unique_ptr<T, decltype([](T* object) { free(object); })>;
using Link = Owned<PGconn, PQfinish>;
using Rows = Owned<PGresult, PQclear>;

/// For what must happen in a cancelled fiber too. A server that has gone must not keep it for ever.
template <class Work>
auto regardless(Work work) {
  return polder::shielded([&] { return polder::with_timeout(30s, work); });
}

/// For `$1` and so on: a `text`, or a `bytea`.
using Parameters = std::vector<std::variant<std::string_view, polder::Bytes>>;

inline polder::Result<Rows> execute(PGconn* link, const std::string& sql, const Parameters& parameters = {}) {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const auto& each : parameters) {
    const std::string_view value = each.index() == 0 ? std::get<0>(each) : polder::as_text(std::get<1>(each));
    types.push_back(each.index() == 0 ? 25 : 17);
    values.push_back(value.empty() ? "" : value.data());
    sizes.push_back(static_cast<int>(value.size()));
  }
  const std::vector<int> binary(values.size(), 1);
  const auto call = [&] {
    return Rows(parameters.empty() ? PQexec(link, sql.c_str())
                                   : PQexecParams(link, sql.c_str(), static_cast<int>(values.size()), types.data(),
                                                  values.data(), sizes.data(), binary.data(), 0));
  };
  POLDER_TRY_ASSIGN(Rows rows, polder::cooperative(call));
  const ExecStatusType status = PQresultStatus(rows.get());
  if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK)
    return polder::fail(polder::Errc::other, PQerrorMessage(link));
  return rows;
}

/// Failing libpq's wait would leave the server at work, with its locks. So the server is asked to stop instead.
inline polder::Result<Rows> query(PGconn* link, const std::string& sql, const Parameters& parameters = {}) {
  const Owned<PGcancel, PQfreeCancel> cancel(PQgetCancel(link));
  POLDER_TRY_ASSIGN(auto running, polder::spawn([&] { return execute(link, sql, parameters); }));
  if (running.wait()) return running.join();
  POLDER_TRY(regardless([&]() -> polder::Result<> {
    std::array<char, 256> error{};
    do {  // The first may overtake the query.
      POLDER_TRY(polder::cooperative([&] { PQcancel(cancel.get(), error.data(), error.size()); }));
    } while (!polder::with_timeout(100ms, [&] { return running.wait(); }));
    return {};
  }));
  return polder::fail(polder::Errc::cancelled);
}

class Pool {
 public:
  Pool(std::string settings, std::size_t size)
      : links_([settings = std::move(settings)] { return connect(settings); },
               {.max_size = size, .is_healthy = is_up}) {}

  /// Calls `work(link)` in a transaction. Success means that it was committed, and a timeout of the caller's that it
  /// was not.
  template <class Work>
  polder::Result<polder::ValueOf<Work, PGconn*>> transact(Work work) const {
    POLDER_TRY_ASSIGN(auto lease, links_.acquire());
    PGconn* link = lease->get();
    auto done = polder::catching([&]() -> polder::Result<polder::ValueOf<Work, PGconn*>> {
      POLDER_TRY(query(link, "BEGIN"));
      auto result = work(link);
      if (!result) return result;
      if (PQtransactionStatus(link) != PQTRANS_INTRANS)
        return polder::fail(polder::Errc::other, "a statement has failed");
      const polder::Result<Rows> committed = regardless([&] { return execute(link, "COMMIT"); });
      if (committed) return result;
      return polder::fail(polder::Errc::other, "the commit is not confirmed: " + committed.error().message());
    });
    if (done || regardless([&] { return execute(link, "ROLLBACK"); })) {
      lease.give_back();
    } else {
      shutdown(PQsocket(link), SHUT_RDWR);  // Else `PQfinish` would wait for a server that reads no more.
    }
    return done;
  }

 private:
  static polder::Result<Link> connect(const std::string& settings) {
    POLDER_TRY_ASSIGN(Link link, polder::cooperative([&] { return Link(PQconnectdb(settings.c_str())); }));
    if (PQstatus(link.get()) == CONNECTION_OK) return link;
    return polder::fail(polder::Errc::other, PQerrorMessage(link.get()));
  }

  // A server that has ended the connection has sent its reason first, so it takes two reads. Neither waits.
  static bool is_up(const Link& link) { return PQconsumeInput(link.get()) != 0 && PQconsumeInput(link.get()) != 0; }

  polder::Pool<Link> links_;
};

}  // namespace postgres
