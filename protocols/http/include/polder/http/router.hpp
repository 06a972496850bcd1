#pragma once

#include <map>
#include <polder/http/server.hpp>

namespace polder::http {

/// What a router and its groups have in common.
class Routes {
 public:
  virtual ~Routes() = default;

  /// An empty method means any. Fails with `invalid_argument` for a malformed pattern, and with
  /// `already_exists` if another route takes the very same requests.
  [[nodiscard]] virtual Result<> add(std::string_view method, std::string_view pattern, Handler handler) = 0;
  [[nodiscard]] Result<> get(std::string_view pattern, Handler handler) {
    return add("GET", pattern, std::move(handler));
  }
  [[nodiscard]] Result<> head(std::string_view pattern, Handler handler) {
    return add("HEAD", pattern, std::move(handler));
  }
  [[nodiscard]] Result<> post(std::string_view pattern, Handler handler) {
    return add("POST", pattern, std::move(handler));
  }
  [[nodiscard]] Result<> put(std::string_view pattern, Handler handler) {
    return add("PUT", pattern, std::move(handler));
  }
  [[nodiscard]] Result<> patch(std::string_view pattern, Handler handler) {
    return add("PATCH", pattern, std::move(handler));
  }
  [[nodiscard]] Result<> del(std::string_view pattern, Handler handler) {
    return add("DELETE", pattern, std::move(handler));
  }
  [[nodiscard]] Result<> options(std::string_view pattern, Handler handler) {
    return add("OPTIONS", pattern, std::move(handler));
  }

 protected:
  Routes() = default;
  Routes(const Routes&) = default;
  Routes& operator=(const Routes&) = default;
};

/// Adds routes to its router, and so must not outlast that. The routes and their middleware stay when it goes.
class RouteGroup final : public Routes {
 public:
  [[nodiscard]] Result<> add(std::string_view method, std::string_view pattern, Handler handler) override;

  /// Adds middleware around all of this group's routes, and only those. The first one added is the outermost.
  void use(Middleware middleware) { middleware_->push_back(std::move(middleware)); }
  /// A group within this one.
  [[nodiscard]] RouteGroup group(std::string_view prefix) const;

 private:
  friend class Router;
  using Adder = std::function<Result<>(std::string_view, std::string_view, Handler)>;

  RouteGroup(Adder add_to_parent, std::string_view prefix);

  Adder add_to_parent_;
  std::string prefix_;
  std::shared_ptr<std::vector<Middleware>> middleware_ = std::make_shared<std::vector<Middleware>>();
};

/// A handler that picks another by method and path. Set it up first; then any number of fibers may call it.
///
/// In a pattern, `{name}` matches one segment and a final `{name...}` all the rest: `/users/{id}`,
/// `/static/{path...}`. From left to right, a fixed segment wins over `{name}`, and that over `{name...}`.
/// `GET` also serves `HEAD`. A path with no route gets 404, and a method with none gets 405.
/// Finding a route takes time by the length of the path, not by the number of routes.
class Router : public Routes {
 public:
  [[nodiscard]] Result<> add(std::string_view method, std::string_view pattern, Handler handler) override;

  /// Adds middleware around every request, routed or not. The first one added is the outermost.
  void use(Middleware middleware) { middleware_.push_back(std::move(middleware)); }
  /// For routes whose patterns start with `prefix`, such as `/teams/{team}`. There the empty pattern is the prefix
  /// alone.
  [[nodiscard]] RouteGroup group(std::string_view prefix);

  [[nodiscard]] Result<> operator()(Request& request, Response& response) const;

 private:
  struct Route {
    std::string method;
    std::string pattern;
    std::string title;  // For its `Span`.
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
  Result<> dispatch(Request& request, Response& response) const;
  Result<> answer_unrouted(Request& request, Response& response) const;

  std::vector<Node> nodes_;  // The root is the first.
  std::vector<Middleware> middleware_;
};

}  // namespace polder::http
