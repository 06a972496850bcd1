#include <algorithm>
#include <array>
#include <cstring>
#include <polder/catching.hpp>
#include <polder/error.hpp>

namespace polder {

namespace {

struct Meaning {
  Errc code;
  std::errc standard;  // Zero if there is none.
  const char* description;
};

// A code's first row describes it. Further rows give other standard codes that fall under it, and
// without a description they keep the host's words.
constexpr std::array meanings = std::to_array<Meaning>({
    {Errc::cancelled, std::errc::operation_canceled, "cancelled"},
    {Errc::timed_out, std::errc::timed_out, "timed out"},
    {Errc::closed, std::errc::bad_file_descriptor, "closed"},
    {Errc::unexpected_end, {}, "the stream ended too early"},
    {Errc::would_block, std::errc::operation_would_block, "it would have to wait"},
    {Errc::would_block, std::errc::resource_unavailable_try_again, "it would have to wait"},
    {Errc::not_supported, std::errc::not_supported, "not supported"},
    {Errc::not_supported, std::errc::operation_not_supported, nullptr},
    {Errc::not_supported, std::errc::function_not_supported, nullptr},
    {Errc::not_supported, std::errc::protocol_not_supported, nullptr},
    {Errc::not_supported, std::errc::address_family_not_supported, nullptr},
    {Errc::not_in_fiber, {}, "called outside a fiber; call it from inside polder::run"},
    {Errc::invalid_argument, std::errc::invalid_argument, "invalid argument"},
    {Errc::invalid_argument, std::errc::filename_too_long, nullptr},
    {Errc::out_of_memory, std::errc::not_enough_memory, "out of memory"},
    {Errc::out_of_memory, std::errc::no_buffer_space, nullptr},
    {Errc::limit_reached, std::errc::too_many_files_open, "too many open descriptors"},
    {Errc::limit_reached, std::errc::too_many_files_open_in_system, nullptr},
    {Errc::too_large, std::errc::message_size, "too large"},
    {Errc::too_large, std::errc::file_too_large, nullptr},
    {Errc::permission_denied, std::errc::permission_denied, "permission denied"},
    {Errc::permission_denied, std::errc::operation_not_permitted, nullptr},
    {Errc::permission_denied, std::errc::read_only_file_system, nullptr},
    {Errc::address_in_use, std::errc::address_in_use, "address already in use"},
    {Errc::address_not_available, std::errc::address_not_available, "address not available"},
    {Errc::connection_refused, std::errc::connection_refused, "connection refused"},
    {Errc::connection_reset, std::errc::connection_reset, "connection reset by the peer"},
    {Errc::connection_reset, std::errc::network_reset, nullptr},
    {Errc::connection_aborted, std::errc::connection_aborted, "connection aborted"},
    {Errc::broken_pipe, std::errc::broken_pipe, "broken pipe"},
    {Errc::not_connected, std::errc::not_connected, "not connected"},
    {Errc::host_unreachable, std::errc::host_unreachable, "host unreachable"},
    {Errc::network_unreachable, std::errc::network_unreachable, "network unreachable"},
    {Errc::network_unreachable, std::errc::network_down, nullptr},
    {Errc::name_not_found, {}, "no such host"},
    {Errc::not_found, std::errc::no_such_file_or_directory, "no such file or directory"},
    {Errc::not_found, std::errc::not_a_directory, nullptr},
    {Errc::already_exists, std::errc::file_exists, "already exists"},
    {Errc::is_a_directory, std::errc::is_a_directory, "is a directory"},
    {Errc::no_space, std::errc::no_space_on_device, "no space left on the device"},
    {Errc::protocol_error, std::errc::protocol_error, "protocol error"},
    {Errc::exception, {}, "uncaught exception"},
    {Errc::io_error, std::errc::io_error, "input/output error"},
});

}  // namespace

struct Error::Detail {
  std::string message;
  std::uint64_t transferred = 0;
};

Error::Error(Errc code, std::string_view reason)
    : code_(code), detail_(reason.empty() ? nullptr : std::make_unique<Detail>(Detail{std::string(reason)})) {}

Error::Error(std::errc code) : code_(Errc::io_error) {
  const auto row = std::ranges::find(meanings, code, &Meaning::standard);
  if (code != std::errc{} && row != meanings.end()) {
    code_ = row->code;
    if (row->description) return;
  }
  detail_ = std::make_unique<Detail>(Detail{std::strerror(static_cast<int>(code))});
}

Error::Error(const Error& other)
    : code_(other.code_), detail_(other.detail_ ? std::make_unique<Detail>(*other.detail_) : nullptr) {}
Error::Error(Error&& other) noexcept = default;
Error& Error::operator=(const Error& other) { return *this = Error(other); }
Error& Error::operator=(Error&& other) noexcept = default;
Error::~Error() = default;

std::string Error::message() const {
  if (detail_) return detail_->message;
  const auto row = std::ranges::find(meanings, code_, &Meaning::code);
  return row == meanings.end() ? "unknown error" : row->description;
}

std::uint64_t Error::transferred() const noexcept { return detail_ ? detail_->transferred : 0; }

Error Error::during(std::string_view operation, std::string_view subject) const {
  std::string text(operation);
  if (!subject.empty()) text.append(" ").append(subject);
  Error described(code_, text.append(": ").append(message()));
  described.detail_->transferred = transferred();
  return described;
}

Error Error::after(std::uint64_t bytes) const {
  Error counted(code_);
  counted.detail_ = std::make_unique<Detail>(Detail{message(), bytes});
  return counted;
}

bool Error::operator==(std::errc code) const noexcept {
  return code != std::errc{} &&
         std::ranges::any_of(meanings, [&](const Meaning& row) { return row.code == code_ && row.standard == code; });
}

std::unexpected<Error> detail::fail_by_exception(const char* what) {
  return fail(Errc::exception, std::string("uncaught exception: ") + what);
}

std::unexpected<Error> fail(Errc code, std::string_view reason) { return fail(Error(code, reason)); }

}  // namespace polder
