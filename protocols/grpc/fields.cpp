#include "grpc/fields.hpp"

#include <polder/http/url.hpp>

#include "http/message/decoding.hpp"
#include "http/message/fields.hpp"
#include "support/base64.hpp"
#include "support/text.hpp"

namespace polder::grpc {

using namespace support;
using http::detail::TrustedFields;

namespace {

constexpr auto code_names = std::to_array<std::string_view>(
    {"ok", "cancelled", "unknown", "invalid argument", "deadline exceeded", "not found", "already exists",
     "permission denied", "resource exhausted", "failed precondition", "aborted", "out of range", "unimplemented",
     "internal", "unavailable", "data loss", "unauthenticated"});

// Escaped, it stays under the 8 KiB that peers allow for the trailers.
constexpr std::size_t longest_status_message = 2048;

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "grpc"; }
  [[nodiscard]] std::string message(int value) const override {
    return std::string(static_cast<unsigned>(value) < code_names.size() ? code_names[static_cast<unsigned>(value)]
                                                                        : "unknown");
  }
  [[nodiscard]] std::error_condition default_error_condition(int value) const noexcept override {
    return value == std::to_underlying(Code::deadline_exceeded) ? std::errc::timed_out
                                                                : std::error_condition(value, *this);
  }
};

const Category category;

struct Unit {
  char letter;
  std::int64_t nanoseconds;
};

constexpr std::int64_t second = 1'000'000'000;
constexpr auto units = std::to_array<Unit>(
    {{'n', 1}, {'u', 1000}, {'m', 1'000'000}, {'S', second}, {'M', 60 * second}, {'H', 3600 * second}});
constexpr std::int64_t largest_count = 99'999'999;

bool is_reserved(std::string_view name) {
  return is_one_of(name, {"content-type", "content-length", "host", "date", "grpc-status", "grpc-message",
                          "grpc-timeout", "grpc-encoding", "grpc-accept-encoding", "trailer"}) ||
         http::detail::is_hop_by_hop(name);
}

}  // namespace

std::error_code make_error_code(Code code) noexcept { return {std::to_underlying(code), category}; }

bool detail::has_code(const Error& error) { return error.error_code() && error.error_code().category() == category; }

Code code_of(const Error& error) {
  if (detail::has_code(error)) return static_cast<Code>(error.error_code().value());
  if (error == Errc::cancelled) return Code::cancelled;
  if (error == Errc::timed_out) return Code::deadline_exceeded;
  const bool is_limit = error == Errc::too_large || error == Errc::limit_reached || error == Errc::out_of_memory;
  return is_limit ? Code::resource_exhausted : Code::unknown;
}

std::optional<std::string_view> Metadata::get(std::string_view name) const {
  for (const auto& [each, value] : entries) {
    if (equals_ignoring_case(each, name)) return value;
  }
  return std::nullopt;
}

void detail::add_status(http::Headers& fields, Code code, std::string_view message) {
  TrustedFields::add(fields, "grpc-status", Digits(std::to_underlying(code)).view());
  std::size_t size = std::min(message.size(), longest_status_message);
  while (size != 0 && size < message.size() && (message[size] & 0xC0) == 0x80) --size;  // Not inside a character.
  if (size != 0) TrustedFields::add(fields, "grpc-message", http::percent_encode(message.substr(0, size)));
}

Result<> detail::status_in(const http::Headers& fields) {
  const std::uint64_t number = parse_unsigned(*fields.get("grpc-status")).value_or(UINT64_MAX);
  if (number == 0) return {};
  std::string message;
  http::detail::append_decoded(message, fields.get("grpc-message").value_or(""));
  return fail(number < code_names.size() ? static_cast<Code>(number) : Code::unknown, message);
}

std::string detail::format_timeout(Duration timeout) {
  const std::int64_t length = std::max<std::int64_t>(timeout.value().count(), 1);
  const auto count_in = [length](const Unit& unit) { return (length - 1) / unit.nanoseconds + 1; };
  const Unit& finest = *std::ranges::find_if(units, [&](const Unit& unit) { return count_in(unit) <= largest_count; });
  return std::to_string(count_in(finest)) + finest.letter;
}

std::optional<Duration> detail::parse_timeout(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto unit = std::ranges::find(units, text.back(), &Unit::letter);
  const std::uint64_t count = parse_unsigned(text.substr(0, text.size() - 1)).value_or(UINT64_MAX);
  if (unit == units.end() || std::cmp_greater(count, largest_count)) return std::nullopt;
  const auto whole = static_cast<std::int64_t>(count);
  return whole > INT64_MAX / unit->nanoseconds ? Duration::forever()
                                               : std::chrono::nanoseconds(whole * unit->nanoseconds);
}

Result<> detail::add_metadata(http::Headers& fields, const Metadata& metadata) {
  for (const auto& [given, value] : metadata.entries) {
    const std::string name = lower_case(given);
    const bool is_binary = name.ends_with("-bin");
    const auto is_printable = [](char letter) { return letter >= ' ' && letter < 0x7F; };
    if (!is_made_of(name, "_-.") || is_reserved(name))
      return fail(Errc::invalid_argument, "a name in the metadata is malformed, or is one of gRPC's own");
    if (!is_binary && (!std::ranges::all_of(value, is_printable) || trim(value) != value))
      return fail(Errc::invalid_argument,
                  "the metadata " + name + " must be ASCII with no blank at its ends, or be named -bin");
    TrustedFields::add(fields, name, is_binary ? trim(to_base64(as_bytes(value)), "=") : value);
  }
  return {};
}

Result<Metadata> detail::metadata_in(const http::Headers& fields) {
  Metadata metadata;
  for (auto [given, values] : fields) {
    if (is_reserved(given)) continue;
    std::string name = lower_case(given);
    if (!name.ends_with("-bin")) {
      metadata.add(std::move(name), std::string(values));
      continue;
    }
    do {  // A proxy may have joined several.
      std::optional<std::string> bytes = from_base64(trim(take_until(values, ',')));
      if (!bytes) return fail(Code::internal, "the metadata " + name + " is not in base64");
      metadata.add(name, *std::move(bytes));
    } while (!values.empty());
  }
  return metadata;
}

}  // namespace polder::grpc
