#pragma once

#include <map>
#include <polder/http/server.hpp>

namespace polder::http {

/// A handler that picks another by method and path. Set it up first; then any number of fibers may call it.
///
/// In a pattern, `{name}` matches one segment and a final `{name...}` all the rest: `/users/{id}`,
/// `/static/{path...}`. From left to right, a fixed segment wins over `{name}`, and that over `{name...}`.
/// `GET` also serves `HEAD`. A path with no route gets 404, and a method with none gets 405.
/// Finding a route takes time by the length of the path, not by the number of routes.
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

  [[nodiscard]] Result<> operator()(Request& request, Response& response) const {
    return run_from(0, request, response);
  }

 private:
  struct Route {
    std::string method;
    std::string pattern;
    std::vector<std::string> parameters;
    Handler handler;
  };

  /// The routes whose patterns share the segments that lead here. Its children are places in `nodes_`.
  struct Node {
    std::map<std::string, std::size_t, std::less<>> fixed;
    std::optional<std::size_t> one;
    std::optional<std::size_t> rest;
    std::vector<Route> routes;
  };

  Result<> add_or_throw(std::string_view method, std::string_view pattern, Handler handler);
  template <class Visit>
  bool walk(const Node& node, std::string_view raw, std::string_view decoded, Request& request,
            const Visit& visit) const;
  Result<> run_from(std::size_t layer, Request& request, Response& response) const;
  Result<> dispatch(Request& request, Response& response) const;
  Result<> answer_unrouted(Request& request, Response& response) const;

  std::vector<Node> nodes_;  // The root is the first.
  std::vector<Middleware> middleware_;
};

}  // namespace polder::http
