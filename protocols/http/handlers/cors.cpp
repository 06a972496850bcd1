// The CORS protocol of the Fetch standard.
#include <polder/allocating.hpp>
#include <polder/http/middleware.hpp>
#include <polder/http/url.hpp>

#include "support/text.hpp"

namespace polder::http {

namespace {

std::string as_list(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list.append(list.empty() ? "" : ", ").append(item);
  return list;
}

Result<> set_list(Headers& headers, std::string_view name, std::string_view list) {
  return list.empty() ? Result<>() : headers.set(name, list);
}

// As a browser writes it.
Result<std::string> normal_origin(std::string_view origin) {
  origin = support::trim(origin);
  if (origin == "*") return std::string(origin);
  const Result<Url> url = Url::parse(origin);
  if (url && url->target == "/" && !url->host.contains('*')) return url->origin();
  std::string lowered = support::lower_case(origin);
  if (!lowered.starts_with("http") && lowered.contains("://") && support::is_made_of(lowered, ":/.-+")) return lowered;
  return fail(Error(Errc::invalid_argument, "an origin is a scheme and a host, such as https://example.org")
                  .during("cors", origin));
}

class Cors {
 public:
  explicit Cors(CorsOptions options) : options_(std::move(options)) {}

  Result<> operator()(Request& request, Response& response, const Handler& next) const {
    Headers& headers = response.headers();
    const auto origin = request.headers().get("Origin");
    const bool is_allowed = allows_all_ || (origin && std::ranges::count(options_.origins, *origin) != 0);
    const bool is_preflight =
        origin && request.method() == "OPTIONS" && request.headers().get("Access-Control-Request-Method");
    if (!allows_all_) POLDER_TRY(headers.add("Vary", "Origin"));
    if (!is_allowed)
      return is_preflight ? response.send_status(403, "that origin may not call") : next(request, response);

    POLDER_TRY(headers.set("Access-Control-Allow-Origin", allows_all_ ? "*" : *origin));
    if (options_.allows_credentials) POLDER_TRY(headers.set("Access-Control-Allow-Credentials", "true"));
    if (!is_preflight) {
      POLDER_TRY(set_list(headers, "Access-Control-Expose-Headers", exposed_headers_));
      return next(request, response);
    }
    // The browser compares what it has asked for with these.
    POLDER_TRY(set_list(headers, "Access-Control-Allow-Methods", methods_));
    POLDER_TRY(set_list(headers, "Access-Control-Allow-Headers", headers_));
    POLDER_TRY(headers.set("Access-Control-Max-Age", std::to_string(options_.max_age.count())));
    response.set_status(204);
    return {};
  }

 private:
  CorsOptions options_;
  bool allows_all_ = std::ranges::count(options_.origins, "*") != 0;
  std::string methods_ = as_list(options_.methods);
  std::string headers_ = as_list(options_.headers);
  std::string exposed_headers_ = as_list(options_.exposed_headers);
};

}  // namespace

Result<Middleware> cors(CorsOptions options) {
  return allocating([&]() -> Result<Middleware> {
    for (std::string& origin : options.origins) {
      POLDER_TRY_ASSIGN(origin, normal_origin(origin));
      if (origin == "*" && options.allows_credentials)
        return fail(Errc::invalid_argument, "cors: with credentials, * would let any site act as the user");
    }
    // A browser compares methods by case.
    for (std::string& method : options.methods)
      std::ranges::transform(method, method.begin(), [](char letter) {
        return support::is_letter(letter) ? static_cast<char>(letter & ~0x20) : letter;
      });
    for (const auto* names : {&options.methods, &options.headers, &options.exposed_headers}) {
      if (!std::ranges::all_of(*names, support::is_token))
        return fail(Errc::invalid_argument, "cors: each method and each header is one word");
    }
    return Cors(std::move(options));
  });
}

}  // namespace polder::http
