#include <polder/http/middleware.hpp>

#include "http/message/gzip.hpp"
#include "http/message/head.hpp"
#include "http/message/parameters.hpp"
#include "support/text.hpp"

namespace polder::http {

using namespace support;

namespace {

bool accepts_gzip(const Headers& request) {
  std::optional<bool> by_name;
  bool by_star = false;
  for (std::string_view list : request.get_all("Accept-Encoding")) {
    while (!list.empty()) {
      std::string_view item = take_until(list, ',');
      const std::string_view coding = trim(take_until(item, ';'));
      take_until(item, '=');
      const bool is_wanted = trim(item).empty() || !trim(item, " \t0.").empty();
      if (equals_ignoring_case(coding, "gzip") || equals_ignoring_case(coding, "x-gzip")) by_name = is_wanted;
      if (coding == "*") by_star = is_wanted;
    }
  }
  return by_name.value_or(by_star);
}

// Events are left out, since each of many idle streams would hold a quarter of a megabyte.
bool is_compressible(std::string_view content_type) {
  const std::string type = detail::without_parameters(content_type);
  if (type.starts_with("text/")) return type != "text/event-stream";
  constexpr std::array<std::string_view, 4> endings{"json", "xml", "javascript", "/wasm"};
  return !type.starts_with("application/grpc") &&
         std::ranges::any_of(endings, [&](std::string_view ending) { return type.ends_with(ending); });
}

class GzipFilter final : public Filter {
 public:
  GzipFilter(const GzipOptions& options, bool is_accepted) : options_(options), is_accepted_(is_accepted) {}

  Result<> begin(ResponseHead head) override {
    Headers& headers = head.headers;
    const bool is_plain = !headers.get("Content-Encoding") && !headers.has_token("Cache-Control", "no-transform");
    const bool may_vary = is_plain && (head.status == 304 || is_compressible(headers.get("Content-Type").value_or("")));
    if (may_vary && !headers.has_token("Vary", "Accept-Encoding")) POLDER_TRY(headers.add("Vary", "Accept-Encoding"));
    const bool has_whole_body =
        !detail::is_bodiless(head.status) && head.status != 205 && !headers.get("Content-Range");
    if (!may_vary || !is_accepted_ || !has_whole_body || head.body_size.value_or(UINT64_MAX) < options_.least_size)
      return next().begin(head);

    POLDER_TRY_ASSIGN(encoder_, detail::GzipEncoder::make(options_.level, head.body_size));
    POLDER_TRY(headers.set("Content-Encoding", "gzip"));
    // These are other bytes than the tag and the ranges were promised for.
    if (const auto tag = headers.get("ETag"); tag && !tag->starts_with("W/"))
      POLDER_TRY(headers.set("ETag", "W/" + std::string(*tag)));
    headers.remove("Accept-Ranges");
    return next().begin({head.status, headers, std::nullopt});
  }

  Result<> write(Bytes bytes) override { return encoder_ ? encode(bytes, Step::more) : next().write(bytes); }

  Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length) override {
    return encoder_ ? Filter::write_file(file, offset, length) : next().write_file(file, offset, length);
  }

  Result<> flush() override {
    if (encoder_) POLDER_TRY(encode({}, Step::flush));
    return next().flush();
  }

  Result<> end(Headers& trailers) override {
    if (encoder_) POLDER_TRY(encode({}, Step::finish));
    return next().end(trailers);
  }

 private:
  using Step = detail::GzipEncoder::Step;

  Result<> encode(Bytes bytes, Step step) {
    return encoder_->encode(bytes, step, [this](Bytes ready) { return next().write(ready); });
  }

  const GzipOptions options_;
  const bool is_accepted_;
  std::optional<detail::GzipEncoder> encoder_;
};

}  // namespace

Middleware gzip(GzipOptions options) {
  return [options](Request& request, Response& response, const Handler& next) {
    // For HTTP/1.0 it would take away the size, without which a cut body may look whole.
    response.wrap(std::make_unique<GzipFilter>(options, !request.is_http_1_0() && accepts_gzip(request.headers())));
    return next(request, response);
  };
}

}  // namespace polder::http
