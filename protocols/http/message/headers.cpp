#include <polder/allocating.hpp>

#include "http/message/fields.hpp"
#include "http/message/head.hpp"
#include "support/text.hpp"

namespace polder::http {

using namespace support;

Result<> detail::check_field(std::string_view name, std::string_view value) {
  if (!is_token(name)) {
    return fail(Errc::invalid_argument, "a header's name may hold only letters, digits and !#$%&'*+-.^_`|~");
  }
  if (std::ranges::any_of(value, [](char letter) { return is_control(letter) && letter != '\t'; })) {
    return fail(Errc::invalid_argument,
                "the value of " + std::string(name) + " holds a line break or another control character");
  }
  return {};
}

bool detail::is_hop_by_hop(std::string_view name) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"Connection", "Keep-Alive", "Proxy-Connection", "TE", "Transfer-Encoding", "Upgrade"});
  return is_one_of(name, names);
}

bool detail::asks_to_upgrade(const Headers& request, std::string_view protocol) {
  if (!request.has_token("Connection", "upgrade")) return false;
  if (protocol.empty()) return request.get("Upgrade").has_value();
  while (!protocol.empty()) {  // A list is a stack of layers.
    if (!request.has_token("Upgrade", trim(take_until(protocol, ',')))) return false;
  }
  return true;
}

bool detail::is_grpc(const Headers& request) {
  const std::string_view type = request.get("Content-Type").value_or("");
  return type.starts_with("application/grpc") && !type.starts_with("application/grpc-web");
}

void detail::append_field(std::string& head, std::string_view name, std::string_view value) {
  append_all(head, name, ": ", value, "\r\n");
}

void detail::append_fields(std::string& head, const Headers& headers) {
  for (const auto [name, value] : headers) {
    if (equals_ignoring_case(name, "Content-Length") || equals_ignoring_case(name, "Transfer-Encoding")) continue;
    append_field(head, name, value);
  }
}

void Headers::append(std::string_view name, std::string_view value) {
  constexpr std::size_t usual_count = 8;
  constexpr std::size_t usual_size = 256;
  if (places_.size() == places_.capacity()) places_.reserve(std::max(2 * places_.size(), usual_count));
  const Place place{text_.size(), name.size(), value.size()};
  if (const std::size_t size = text_.size() + name.size() + value.size(); size <= text_.capacity()) {
    append_all(text_, name, value);
  } else {
    // The arguments may be views of the old buffer, so that goes last.
    std::string grown;
    grown.reserve(std::max(2 * size, usual_size));
    grown.append(text_).append(name).append(value);
    text_.swap(grown);
  }
  places_.push_back(place);
}

Result<> Headers::add(std::string_view name, std::string_view value) {
  return allocating([&]() -> Result<> {
    POLDER_TRY(detail::check_field(name, value));
    append(name, trim(value));
    return {};
  });
}

Result<> Headers::set(std::string_view name, std::string_view value) {
  POLDER_TRY(add(name, value));
  remove_among_first(size() - 1, (*this)[size() - 1].name);
  return {};
}

void Headers::remove_among_first(std::size_t count, std::string_view name) {
  const std::string_view text = text_;
  const auto is_named = [&](const Place& place) {
    return equals_ignoring_case(text.substr(place.start, place.name_size), name);
  };
  const auto end = places_.begin() + static_cast<std::ptrdiff_t>(count);
  const auto kept_end = std::remove_if(places_.begin(), end, is_named);
  if (kept_end == end) return;
  places_.erase(kept_end, end);

  std::size_t size = 0;
  for (Place& place : places_) {
    std::char_traits<char>::move(&text_[size], &text_[place.start], place.name_size + place.value_size);
    place.start = std::exchange(size, size + place.name_size + place.value_size);
  }
  text_.resize(size);
}

void Headers::clear() {
  detail::clear_and_trim(text_);
  places_.clear();
  if (places_.capacity() * sizeof(Place) > detail::most_kept_idle) places_.shrink_to_fit();
}

Headers::Field Headers::operator[](std::size_t index) const {
  const Place& place = places_[index];
  const char* name = &text_[place.start];
  return {{name, place.name_size}, {name + place.name_size, place.value_size}};
}

std::optional<std::string_view> Headers::get(std::string_view name) const {
  for (const Field field : *this) {
    if (equals_ignoring_case(field.name, name)) return field.value;
  }
  return std::nullopt;
}

std::vector<std::string_view> Headers::get_all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const Field field : *this) {
    if (equals_ignoring_case(field.name, name)) values.push_back(field.value);
  }
  return values;
}

bool Headers::has_token(std::string_view name, std::string_view token) const {
  for (Field field : *this) {
    if (!equals_ignoring_case(field.name, name)) continue;
    while (!field.value.empty()) {
      if (equals_ignoring_case(trim(take_until(field.value, ',')), token)) return true;
    }
  }
  return false;
}

}  // namespace polder::http
