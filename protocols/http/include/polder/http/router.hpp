#pragma once

#include <polder/http/server.hpp>

namespace polder::http {

/// Runs around a handler. It calls `next` to go on, or answers by itself.
using Middleware = std::function<Result<>(Request&, Response&, const Handler& next)>;

/// A handler that picks another by method and path. Set it up first; then any number of fibers may call it.
///
/// In a pattern, `{name}` matches one segment and a final `{name...}` all the rest: `/users/{id}`,
/// `/static/{path...}`. From left to right, a fixed segment wins over `{name}`, and that over `{name...}`.
/// `GET` also serves `HEAD`. A path with no route gets 404, and a method with none gets 405.
class Router {
 public:
  /// An empty method means any. Fails with `invalid_argument` for a malformed pattern, and with
  /// `already_exists` if another route takes the very same requests.
  [[nodiscard]] Result<> add(std::string_view method, std::string_view pattern, Handler handler);
  [[nodiscard]] Result<> get(std::string_view pattern, Handler handler) {
    return add("GET", pattern, std::move(handler));
  }
  [[nodiscard]] Result<> post(std::string_view pattern, Handler handler) {
    return add("POST", pattern, std::move(handler));
  }

  /// Adds middleware around every request, routed or not. The first one added is the outermost.
  void use(Middleware middleware) { middleware_.push_back(std::move(middleware)); }

  Result<> operator()(Request& request, Response& response) const { return run_from(0, request, response); }

 private:
  enum class Kind : std::uint8_t { fixed, one, rest };  // In the order in which they win.

  struct Segment {
    Kind kind;
    std::string text;
  };

  struct Route {
    std::string method;
    std::vector<Segment> segments;
    Handler handler;
  };

  static bool match(const Route& route, Request& request);
  Result<> run_from(std::size_t layer, Request& request, Response& response) const;
  Result<> dispatch(Request& request, Response& response) const;

  std::vector<Route> routes_;  // The one that wins comes first.
  std::vector<Middleware> middleware_;
};

}  // namespace polder::http
