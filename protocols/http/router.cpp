#include <polder/http/router.hpp>

#include "support/text.hpp"

namespace polder::http {

namespace {

// For the same path, `HEAD` goes before the `GET` that would also take it, and both before any method.
int rank_of(std::string_view method) { return method.empty() ? 2 : method == "HEAD" ? 0 : 1; }

}  // namespace

Result<> Router::add(std::string_view method, std::string_view pattern, Handler handler) {
  const auto refuse = [&](Errc code, std::string_view cause) {
    return fail(Error(code, cause).during("route", pattern));
  };
  if (!handler) return refuse(Errc::invalid_argument, "the handler is empty");
  if (!pattern.starts_with('/')) return refuse(Errc::invalid_argument, "a pattern starts with a slash");
  if (!method.empty() && (!support::is_token(method) ||
                          std::ranges::any_of(method, [](char letter) { return letter >= 'a' && letter <= 'z'; }))) {
    return refuse(Errc::invalid_argument, "a method is one word in capitals, such as GET");
  }

  Route route{std::string(method), {}, std::move(handler)};
  for (std::string_view rest = pattern; !rest.empty();) {
    std::string_view text = rest.substr(1, rest.find('/', 1) - 1);
    rest.remove_prefix(text.size() + 1);
    Kind kind = Kind::fixed;
    if (text.starts_with('{') && text.ends_with('}')) {
      kind = text.ends_with("...}") && rest.empty() ? Kind::rest : Kind::one;
      text = text.substr(1, text.size() - (kind == Kind::rest ? 5 : 2));
    }
    if (kind == Kind::fixed ? text.find_first_of("{}") != std::string_view::npos : !support::is_made_of(text, "_")) {
      return refuse(Errc::invalid_argument, "a parameter is a whole segment: {name}, or {name...} at the end");
    }
    route.segments.push_back({kind, std::string(text)});
  }

  const auto same_segment = [](const Segment& left, const Segment& right) {
    return left.kind == right.kind && (left.kind != Kind::fixed || left.text == right.text);
  };
  if (std::ranges::any_of(routes_, [&](const Route& other) {
        return other.method == method && std::ranges::equal(other.segments, route.segments, same_segment);
      })) {
    return refuse(Errc::already_exists, "another route takes the same requests");
  }
  const auto wins = [](const Route& left, const Route& right) {
    if (std::ranges::equal(left.segments, right.segments, {}, &Segment::kind, &Segment::kind)) {
      return rank_of(left.method) < rank_of(right.method);
    }
    return std::ranges::lexicographical_compare(left.segments, right.segments, {}, &Segment::kind, &Segment::kind);
  };
  const auto place = std::ranges::upper_bound(routes_, route, wins);
  routes_.insert(place, std::move(route));
  return {};
}

// Segments are split where the raw path has a slash, so that `%2F` stays inside one. Their text is the
// same stretch of the decoded path, where each escape has shrunk by two bytes.
bool Router::match(const Route& route, Request& request) {
  std::string_view raw = request.target().substr(0, request.target().find('?'));
  std::string_view decoded = request.path();
  request.parameters_.clear();
  for (const Segment& segment : route.segments) {
    if (!raw.starts_with('/')) return false;
    const std::string_view piece = segment.kind == Kind::rest ? raw : raw.substr(0, raw.find('/', 1));
    const std::string_view text =
        decoded.substr(1, piece.size() - 1 - 2 * static_cast<std::size_t>(std::ranges::count(piece, '%')));
    raw.remove_prefix(piece.size());
    decoded.remove_prefix(text.size() + 1);
    if (segment.kind == Kind::fixed ? text != segment.text : segment.kind == Kind::one && text.empty()) return false;
    if (segment.kind != Kind::fixed) request.parameters_.push_back({segment.text, text});
  }
  return raw.empty();
}

Result<> Router::dispatch(Request& request, Response& response) const {
  const std::string_view method = request.method();
  for (const Route& route : routes_) {
    const bool takes_method =
        route.method == method || route.method.empty() || (route.method == "GET" && method == "HEAD");
    if (!takes_method || !match(route, request)) continue;
    if (route.segments.back().kind == Kind::rest) request.rest_of_path_ = request.parameters_.back().value;
    return route.handler(request, response);
  }

  std::vector<std::string_view> allowed;
  for (const Route& route : routes_) {
    if (!match(route, request)) continue;
    allowed.emplace_back(route.method);
    if (route.method == "GET") allowed.emplace_back("HEAD");
  }
  request.parameters_.clear();
  if (allowed.empty()) return response.send_status(404);
  std::string list;
  for (auto name = allowed.begin(); name != allowed.end(); ++name) {
    if (std::find(allowed.begin(), name, *name) == name) list.append(list.empty() ? "" : ", ").append(*name);
  }
  POLDER_TRY(response.headers().set("Allow", list));
  return response.send_status(405);
}

Result<> Router::run_from(std::size_t layer, Request& request, Response& response) const {
  if (layer == middleware_.size()) return dispatch(request, response);
  return middleware_[layer](request, response, [this, layer](Request& same_request, Response& same_response) {
    return run_from(layer + 1, same_request, same_response);
  });
}

}  // namespace polder::http
