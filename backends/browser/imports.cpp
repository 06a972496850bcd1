#include "backends/browser/imports.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace polder::detail::host {

namespace {

struct Translation {
  std::string_view name;
  Errc code;
  bool keeps_words = false;  // The host may have more to say than the code does, such as a flag to pass.
};

constexpr std::array translations = std::to_array<Translation>({
    {"EACCES", Errc::permission_denied, true},
    {"EADDRINUSE", Errc::address_in_use},
    {"EADDRNOTAVAIL", Errc::address_not_available},
    {"EAFNOSUPPORT", Errc::not_supported, true},
    {"ECONNABORTED", Errc::connection_aborted},
    {"ECONNREFUSED", Errc::connection_refused},
    {"ECONNRESET", Errc::connection_reset},
    {"EHOSTUNREACH", Errc::host_unreachable},
    {"EINVAL", Errc::invalid_argument, true},
    {"EISDIR", Errc::is_a_directory},
    {"ELOOP", Errc::not_found, true},
    {"EMFILE", Errc::limit_reached, true},
    {"ENAMETOOLONG", Errc::invalid_argument, true},
    {"ENETDOWN", Errc::network_unreachable, true},
    {"ENETUNREACH", Errc::network_unreachable},
    {"ENFILE", Errc::limit_reached, true},
    {"ENOBUFS", Errc::out_of_memory, true},
    {"ENODATA", Errc::name_not_found},
    {"ENOENT", Errc::not_found},
    {"ENOMEM", Errc::out_of_memory, true},
    {"ENOTCONN", Errc::not_connected},
    {"ENOTDIR", Errc::not_found},
    {"ENOTFOUND", Errc::name_not_found},
    {"EPERM", Errc::permission_denied, true},
    {"EPIPE", Errc::broken_pipe},
    {"EPROTO", Errc::protocol_error, true},
    {"EPROTONOSUPPORT", Errc::protocol_error, true},
    {"ETIMEDOUT", Errc::timed_out},
});

Error last_error() {
  const std::string text = last_text();
  const std::size_t space = text.find(' ');
  const std::string_view words = std::string_view(text).substr(space + 1);
  const auto row = std::ranges::find(translations, std::string_view(text).substr(0, space), &Translation::name);
  if (row == translations.end()) return Error(Errc::io_error, words);
  return Error(row->code, row->keeps_words ? words : "");
}

}  // namespace

std::string last_text() {
  std::string text(text_size(), '\0');
  copy_text(text.data());
  return text;
}

Result<Id> to_id(Outcome outcome) {
  if (outcome >= 0) return outcome;
  return fail(outcome == would_block ? Error(Errc::would_block) : last_error());
}

Result<std::size_t> to_count(Outcome outcome) {
  POLDER_TRY(to_id(outcome));
  return static_cast<std::size_t>(outcome);
}

Result<> to_result(Outcome outcome) {
  POLDER_TRY(to_id(outcome));
  return {};
}

}  // namespace polder::detail::host
