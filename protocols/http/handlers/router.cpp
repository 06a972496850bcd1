#include <polder/http/router.hpp>
#include <polder/timeline.hpp>

#include "http/server/call.hpp"
#include "support/text.hpp"

namespace polder::http {

namespace {

constexpr std::size_t most_segments = 100;

enum class SegmentKind : std::uint8_t { fixed, one, rest };

struct Segment {
  SegmentKind kind;
  std::string_view text;
};

Result<std::vector<Segment>> split_pattern(std::string_view pattern) {
  if (!pattern.starts_with('/')) return fail(Errc::invalid_argument, "a pattern starts with a slash");
  std::vector<Segment> segments;
  for (std::string_view rest = pattern; !rest.empty();) {
    std::string_view text = rest.substr(1, rest.find('/', 1) - 1);
    rest.remove_prefix(text.size() + 1);
    SegmentKind kind = SegmentKind::fixed;
    if (text.starts_with('{') && text.ends_with('}')) {
      kind = text.ends_with("...}") && rest.empty() ? SegmentKind::rest : SegmentKind::one;
      text = text.substr(1, text.size() - (kind == SegmentKind::rest ? 5 : 2));
    }
    if (kind == SegmentKind::fixed ? text.find_first_of("{}") != std::string_view::npos
                                   : !support::is_made_of(text, "_")) {
      return fail(Errc::invalid_argument, "a parameter is a whole segment: {name}, or {name...} at the end");
    }
    segments.push_back({kind, text});
  }
  if (segments.size() > most_segments) return fail(Errc::invalid_argument, "a pattern has at most 100 segments");
  return segments;
}

// For the same path, `HEAD` goes before the `GET` that would also take it, and both before any method.
int rank_of(std::string_view method) { return method.empty() ? 2 : method == "HEAD" ? 0 : 1; }

template <class Last>
Result<> run_layers(std::span<const Middleware> layers, Request& request, Response& response, const Last& last) {
  if (layers.empty()) return last(request, response);
  detail::Call::of(request).enter_middleware();
  const auto next = [&layers, &last](Request& same_request, Response& same_response) {
    Result<> handled = run_layers(layers.subspan(1), same_request, same_response, last);
    if (!handled) detail::Call::of(same_request).expect_failure();
    return handled;
  };
  return layers.front()(request, response, next);
}

}  // namespace

RouteGroup Router::group(std::string_view prefix) { return {std::bind_front(&Router::add, this), prefix}; }
RouteGroup RouteGroup::group(std::string_view prefix) const {
  return {std::bind_front(&RouteGroup::add, *this), prefix};
}

RouteGroup::RouteGroup(Adder add_to_parent, std::string_view prefix)
    : add_to_parent_(std::move(add_to_parent)), prefix_(prefix.substr(0, prefix.find_last_not_of('/') + 1)) {}

Result<> RouteGroup::add(std::string_view method, std::string_view pattern, Handler handler) {
  if (!pattern.empty() && !pattern.starts_with('/'))
    return fail(Error(Errc::invalid_argument, "a pattern starts with a slash").during("route", pattern));
  return allocating([&] {
    const auto guarded = [layers = middleware_, handler](Request& request, Response& response) {
      return run_layers(*layers, request, response, [&](Request& same_request, Response& same_response) {
        detail::Call::of(same_request).enter_handler();
        return handler(same_request, same_response);
      });
    };
    return add_to_parent_(method, prefix_ + std::string(pattern), handler ? guarded : Handler());
  });
}

Result<> Router::add(std::string_view method, std::string_view pattern, Handler handler) {
  return allocating([&] { return add_or_throw(method, pattern, std::move(handler)); });
}

Result<> Router::add_or_throw(std::string_view method, std::string_view pattern, Handler handler) {
  const auto refuse = [&](Errc code, std::string_view cause) {
    return fail(Error(code, cause).during("route", pattern));
  };
  if (!handler) return refuse(Errc::invalid_argument, "the handler is empty");
  if (!method.empty() && (!support::is_token(method) ||
                          std::ranges::any_of(method, [](char letter) { return letter >= 'a' && letter <= 'z'; }))) {
    return refuse(Errc::invalid_argument, "a method is one word in capitals, such as GET");
  }

  const Result<std::vector<Segment>> segments = split_pattern(pattern);
  if (!segments) return fail(segments.error().during("route", pattern));

  Route route{std::string(method), std::string(pattern), {}, {}, std::move(handler)};
  support::append_all(route.title, method, std::string_view(method.empty() ? "" : " "), pattern);
  if (nodes_.empty()) nodes_.emplace_back();
  std::size_t place = 0;
  for (const auto& [kind, text] : *segments) {
    nodes_.emplace_back();
    Node& node = nodes_[place];
    const std::size_t spare = nodes_.size() - 1;
    if (kind == SegmentKind::fixed) {
      place = node.fixed.try_emplace(std::string(text), spare).first->second;
    } else {
      std::optional<std::size_t>& child = kind == SegmentKind::one ? node.one : node.rest;
      place = child.emplace(child.value_or(spare));
      route.parameters.emplace_back(text);
    }
    if (place != spare) nodes_.pop_back();
  }
  std::vector<Route>& routes = nodes_[place].routes;
  if (std::ranges::count(routes, method, &Route::method) != 0)
    return refuse(Errc::already_exists, "another route takes the same requests");
  const auto after =
      std::ranges::upper_bound(routes, rank_of(method), {}, [](const Route& other) { return rank_of(other.method); });
  routes.insert(after, std::move(route));
  return {};
}

// Shows `visit` each route that matches the path, the winner first, until it returns true.
//
// Segments are split where the raw path has a slash, so that `%2F` stays inside one. Their text is the
// same stretch of the decoded path, where each escape has shrunk by two bytes.
template <class Visit>
bool Router::walk(const Node& node, std::string_view raw, std::string_view decoded, Request& request,
                  const Visit& visit) const {
  if (!raw.starts_with('/')) return raw.empty() && std::ranges::any_of(node.routes, visit);
  const std::string_view piece = raw.substr(0, raw.find('/', 1));
  const std::string_view text =
      decoded.substr(1, piece.size() - 1 - 2 * static_cast<std::size_t>(std::ranges::count(piece, '%')));
  const auto descend = [&](std::size_t child) {
    return walk(nodes_[child], raw.substr(piece.size()), decoded.substr(text.size() + 1), request, visit);
  };
  if (const auto fixed = node.fixed.find(text); fixed != node.fixed.end() && descend(fixed->second)) return true;
  if (!node.one && !node.rest) return false;
  request.parameters_.push_back({{}, text});
  if (node.one && !text.empty() && descend(*node.one)) return true;
  request.parameters_.back().value = decoded.substr(1);
  if (node.rest && std::ranges::any_of(nodes_[*node.rest].routes, visit)) return true;
  request.parameters_.pop_back();
  return false;
}

Result<> Router::dispatch(Request& request, Response& response) const {
  const std::string_view method = request.method();
  const Route* found = nullptr;
  const auto takes_method = [&](const Route& route) {
    found = &route;
    return route.method == method || route.method.empty() || (route.method == "GET" && method == "HEAD");
  };
  request.parameters_.clear();
  const std::string_view raw = request.target().substr(0, request.target().find('?'));
  if (nodes_.empty() || !walk(nodes_.front(), raw, request.path(), request, takes_method))
    return answer_unrouted(request, response);
  for (std::size_t index = 0; index < found->parameters.size(); ++index)
    request.parameters_[index].name = found->parameters[index];
  if (found->pattern.ends_with("...}")) request.rest_of_path_ = request.parameters_.back().value;
  request.route_ = found->pattern;
  const Span span(found->title);
  detail::Call::of(request).enter_handler();
  return found->handler(request, response);
}

Result<> Router::answer_unrouted(Request& request, Response& response) const {
  if (request.target() == "*") return {};  // `OPTIONS *` asks about the server, not about a resource.
  Headers& headers = response.headers();
  std::string allowed;
  const auto allow = [&](std::string_view method) {
    if (!(", " + allowed + ",").contains(", " + std::string(method) + ","))
      allowed.append(allowed.empty() ? "" : ", ").append(method);
  };
  const auto note_method = [&](const Route& route) {
    allow(route.method);
    if (route.method == "GET") allow("HEAD");
    return false;
  };
  const std::string_view raw = request.target().substr(0, request.target().find('?'));
  if (!nodes_.empty()) walk(nodes_.front(), raw, request.path(), request, note_method);
  if (allowed.empty()) return response.send_status(404);
  POLDER_TRY(headers.set("Allow", allowed));
  return response.send_status(405);
}

Result<> Router::operator()(Request& request, Response& response) const {
  return run_layers(middleware_, request, response, std::bind_front(&Router::dispatch, this));
}

}  // namespace polder::http
