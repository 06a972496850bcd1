// The manual's pool, against the server whose settings are the argument. It prints what it has seen.
#include "../../../examples/posix/postgres_pool.hpp"

namespace {

using namespace std::chrono_literals;
using polder::Result;

Result<> try_recipe(const std::string& settings) {
  postgres::Pool pool(settings, 4);
  const auto change = [&](const std::string& sql) {
    return pool.transact([&](PGconn* link) { return postgres::query(link, sql); });
  };
  const auto show = [&](const char* name, const std::string& sql) {
    return pool.transact([&](PGconn* link) -> Result<> {
      POLDER_TRY_ASSIGN(const auto rows, postgres::query(link, sql));
      std::printf("%s: %s\n", name, PQgetvalue(rows.get(), 0, 0));
      return {};
    });
  };
  POLDER_TRY(change(R"(
      CREATE TABLE account AS SELECT 0 AS balance;
      CREATE FUNCTION dawdle() RETURNS trigger AS $$ BEGIN PERFORM pg_sleep(1); RETURN NULL; END $$ LANGUAGE plpgsql;
      CREATE CONSTRAINT TRIGGER slow_commit AFTER UPDATE ON account INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION dawdle())"));
  const std::function<Result<>(int)> mark = [&](int count) {
    return pool.transact([&](PGconn* link) -> Result<> {
      POLDER_TRY(postgres::query(link, "SET application_name = 'first'"));
      return count == 1 ? Result<>() : mark(count - 1);
    });
  };
  POLDER_TRY(mark(4));

  std::atomic<int> timed_out = 0;
  polder::Group callers;
  for (int index = 0; index < 100; ++index) {
    POLDER_TRY(callers.spawn([&] {
      const auto done =
          polder::with_timeout(200ms, [&] { return change("UPDATE account SET balance = 100; SELECT pg_sleep(600)"); });
      timed_out += !done && done.error() == polder::Errc::timed_out ? 1 : 0;
    }));
  }
  POLDER_TRY(callers.join());
  std::printf("timed out: %d\n", timed_out.load());
  const std::string kept = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'first'";
  POLDER_TRY(show("connections kept", kept));
  POLDER_TRY(show("of them idle", kept + " AND state = 'idle'"));

  // The time runs out in the commit, unless the machine is so slow that it does before.
  while (!polder::with_timeout(500ms, [&] { return change("UPDATE account SET balance = balance + 1"); })) continue;
  return show("balance", "SELECT balance FROM account");
}

}  // namespace

int main(int argc, char** argv) {
  return argc == 2 ? polder::run([&] { return try_recipe(argv[1]); }) : 2;
}
