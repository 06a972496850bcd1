#include <polder/http/form.hpp>
#include <polder/http/url.hpp>

#include "http/message/decoding.hpp"
#include "http/message/parameters.hpp"
#include "http/server/call.hpp"
#include "support/text.hpp"

namespace polder::http {

namespace {

constexpr std::size_t most_form_fields = 10'000;

Result<Form> parse_multipart(std::string_view content_type, std::string_view body) {
  const auto read = [&body](std::span<std::byte> into) { return support::take_into(body, into); };
  POLDER_TRY_ASSIGN(auto parts, MultipartReader::open(content_type, read, {body.size(), most_form_fields}));
  for (Form form;;) {
    POLDER_TRY_ASSIGN(std::optional<Part> part, parts.next());
    if (!part) return form;
    POLDER_TRY_ASSIGN(std::string content, parts.read_all(SIZE_MAX));
    content.shrink_to_fit();  // The form keeps it, and it may have twice the room that it needs.
    form.fields.push_back({std::move(part->name), std::move(content), std::move(part->file_name),
                           std::string(part->headers.get("Content-Type").value_or(""))});
  }
}

}  // namespace

Result<Form> Form::parse(std::string_view text) {
  return allocating([&]() -> Result<Form> {
    Form form;
    // A form never has a bare line break, but a file that a client posts often ends in one.
    for (text = support::trim(text, "\r\n"); !text.empty();) {
      std::string_view pair = support::take_until(text, '&');
      if (pair.empty()) continue;
      if (form.fields.size() == most_form_fields) return fail(Errc::too_large, "the form has over 10,000 fields");
      std::string name = detail::decode_form_text(support::take_until(pair, '='));
      form.fields.push_back({std::move(name), detail::decode_form_text(pair)});
    }
    return form;
  });
}

std::optional<std::string_view> Form::get(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? std::nullopt : std::optional<std::string_view>(found->value);
}

std::vector<std::string_view> Form::get_all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const Field& field : fields) {
    if (field.name == name) values.emplace_back(field.value);
  }
  return values;
}

std::string Form::encode() const {
  std::string text;
  for (const Field& field : fields)
    text.append(text.empty() ? "" : "&")
        .append(percent_encode(field.name))
        .append("=")
        .append(percent_encode(field.value));
  return text;
}

Result<Form> read_form(Request& request) {
  return allocating([&]() -> Result<Form> {
    detail::Call& call = detail::Call::of(request);
    const std::string content_type(request.headers().get("Content-Type").value_or(""));
    const std::string type = detail::without_parameters(content_type);
    if (type != "multipart/form-data" && type != "application/x-www-form-urlencoded")
      return call.blame_for_body(Error(Errc::not_supported, "the body is not a form"));
    POLDER_TRY_ASSIGN(const std::string body, request.read_body());
    Result<Form> form = type.starts_with("multipart/") ? parse_multipart(content_type, body) : Form::parse(body);
    return form ? std::move(form) : call.blame_for_body(std::move(form).error());
  });
}

}  // namespace polder::http
