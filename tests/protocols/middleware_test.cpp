// The router's groups, CORS, and a program's own metrics.
#include "tests/protocols/support.hpp"

namespace polder::testing {
namespace {

using http::Handler;
using http::Request;
using http::Response;

http::Middleware marking(const std::string& mark) {
  return [mark](Request& request, Response& response, const Handler& next) {
    must(response.headers().add("Mark", mark));
    return next(request, response);
  };
}

FIBER_TEST(RouteGroups, AddTheirPrefixAndTheirMiddleware) {
  const Handler describe = [](Request& request, Response& response) {
    std::string marks;
    for (const std::string_view mark : response.headers().get_all("Mark")) marks += mark;
    EXPECT_TRUE(
        holds(dump_fibers(), " in " + std::string(request.method()) + " " + std::string(request.route()) + " ("));
    return response.send(marks + " " + std::string(request.route()) + " " + std::string(request.parameter("team")));
  };
  http::Router router;
  router.use(marking("r"));
  must(router.put("/open", describe));
  {
    http::RouteGroup team = router.group("/teams/{team}");
    must(team.patch("", describe));
    http::RouteGroup admin = team.group("/admin/");
    admin.use(marking("a"));
    must(admin.del("/users", describe));
    team.use(marking("t"));  // Also for the routes that came before it.
    EXPECT_TRUE(fails_with(team.patch("", describe), Errc::already_exists));
    EXPECT_TRUE(fails_with(team.get("users", describe), Errc::invalid_argument));
  }
  Site site(router);
  EXPECT_EQ(body_of(site.ask(request_for("PUT /open"))), "r /open ");
  EXPECT_EQ(body_of(site.ask(request_for("PATCH /teams/x"))), "rt /teams/{team} x");
  EXPECT_EQ(body_of(site.ask(request_for("DELETE /teams/x/admin/users"))), "rta /teams/{team}/admin/users x");
  EXPECT_EQ(status_of(site.ask(request_for("GET /teams/x"))), "405");
}

EACH_VERSION_TEST(RequestContext, EndsWithItsRequest) {
  const ContextVar<std::string> user;
  http::Router router;
  router.use([&](Request& request, Response& response, const Handler& next) {
    const auto name = request.query("as");
    return name ? user.with(*name, [&] { return next(request, response); }) : next(request, response);
  });
  must(router.get("/",
                  [&](Request&, Response& response) { return response.send(user.get() ? *user.get() : "nobody"); }));
  Site site(router);
  const http::Client client = site.client({.version = version});
  EXPECT_EQ(must(text_of(client.get("http://site/?as=ann"))), "ann");
  EXPECT_EQ(must(text_of(client.get("http://site/"))), "nobody");
  EXPECT_EQ(site.connections, 1);
}

FIBER_TEST(Cors, LetsOnlyItsOriginsIn) {
  http::Router router;
  router.use(must(http::cors({.origins = {"HTTPS://App.test:443/"},
                              .methods = {"put"},
                              .exposed_headers = {"ETag"},
                              .allows_credentials = true})));
  must(router.put("/", hello));
  must(router.get("/", [](Request&, Response&) -> Result<> { return fail(Errc::io_error); }));
  Site site(router, {.on_error = ignore_error});
  const std::string allowed =
      "Access-Control-Allow-Origin: https://app.test\r\nAccess-Control-Allow-Credentials: true\r\n";
  const std::string asking = "Access-Control-Request-Method: PUT\r\n";

  const std::string preflight = site.ask(request_for("OPTIONS /", asking + "Origin: https://app.test\r\n"));
  EXPECT_EQ(status_of(preflight), "204");
  EXPECT_TRUE(holds(preflight, allowed + "Access-Control-Allow-Methods: PUT\r\n"));
  EXPECT_TRUE(holds(site.ask(request_for("PUT /", "Origin: https://app.test\r\n")),
                    allowed + "Access-Control-Expose-Headers: ETag"));
  // Else the page could not tell a failure from a refusal.
  EXPECT_TRUE(holds(site.ask(request_for("GET /", "Origin: https://app.test\r\n")), allowed));
  for (const std::string origin : {"https://app.test.evil.test", "http://app.test", "null"}) {
    const std::string from = "Origin: " + origin + "\r\n";
    EXPECT_EQ(status_of(site.ask(request_for("OPTIONS /", asking + from))), "403");
    const std::string answer = site.ask(request_for("PUT /", from));
    EXPECT_TRUE(answer.contains("Vary: Origin") && !answer.contains("Access-Control")) << answer;
  }
  EXPECT_TRUE(
      fails_with(http::cors({.origins = {"*"}, .allows_credentials = true}), Errc::invalid_argument, "credentials"));
  for (const char* origin : {"app.test", "https://app.test/page", "https://*.test", "null"})
    EXPECT_TRUE(fails_with(http::cors({.origins = {origin}}), Errc::invalid_argument, origin));
}

FIBER_TEST(Metrics, ShowsTheProgramsOwnSeries) {
  const http::Metrics metrics;
  Group group;
  for (int index = 0; index < 10; ++index)
    must(group.spawn(
        [&] { must(metrics.counter("jobs_total", "Jobs\ndone.", {{"kind", "a\"\n\\"}, {"at", "x"}})).add(1.5); }));
  must(group.join());
  must(metrics.gauge("level", "")).set(-2);
  const http::Histogram sizes = must(metrics.histogram("size", "Sizes.", {}, {1, 10}));
  for (const double size : {1.0, 5.0, 50.0}) sizes.observe(size);
  const std::string page = Site(metrics).ask(request_for("GET /"));
  EXPECT_TRUE(holds(page,
                    "# HELP jobs_total Jobs\\ndone.\n# TYPE jobs_total counter\n"
                    R"(jobs_total{at="x",kind="a\"\n\\"} 15)"
                    "\n"));
  EXPECT_TRUE(holds(page, "\nlevel -2\n"));
  EXPECT_TRUE(holds(
      page,
      "size_bucket{le=\"1\"} 1\nsize_bucket{le=\"10\"} 2\nsize_bucket{le=\"+Inf\"} 3\nsize_sum 56\nsize_count 3\n"));

  EXPECT_TRUE(fails_with(metrics.gauge("jobs_total", ""), Errc::already_exists, "jobs_total"));
  EXPECT_TRUE(fails_with(metrics.counter("http_requests_total", ""), Errc::already_exists));
  EXPECT_TRUE(fails_with(metrics.counter("two words", ""), Errc::invalid_argument));
  EXPECT_TRUE(fails_with(metrics.counter("a", "", {{"b", "\xFF"}}), Errc::invalid_argument));
  EXPECT_TRUE(fails_with(metrics.histogram("a", "", {}, {2, 1}), Errc::invalid_argument));
  for (int index = 0; index < 10'000; ++index) must(metrics.counter("many", "", {{"id", std::to_string(index)}}));
  EXPECT_TRUE(fails_with(metrics.counter("many", ""), Errc::limit_reached));
}

}  // namespace
}  // namespace polder::testing
