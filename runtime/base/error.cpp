#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <initializer_list>
#include <new>
#include <optional>
#include <polder/catching.hpp>
#include <polder/detail/access.hpp>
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
    {Errc::other, {}, "failed"},
});

constexpr std::uint64_t largest_count = (std::uint64_t{1} << 48U) - 1;

const Meaning* meaning_of(std::errc code) {
  const auto row = std::ranges::find(meanings, code, &Meaning::standard);
  return code != std::errc{} && row != meanings.end() ? &*row : nullptr;
}

const char* description_of(Errc code) {
  const auto row = std::ranges::find(meanings, code, &Meaning::code);
  return row == meanings.end() ? "unknown error" : row->description;
}

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "polder"; }
  [[nodiscard]] std::string message(int value) const override { return description_of(static_cast<Errc>(value)); }

  [[nodiscard]] bool equivalent(int value, const std::error_condition& condition) const noexcept override {
    if (condition.category() != std::generic_category()) return std::error_category::equivalent(value, condition);
    return Error(static_cast<Errc>(value)) == static_cast<std::errc>(condition.value());
  }
};

constinit const Category polder_category;

}  // namespace

std::error_code make_error_code(Errc code) noexcept { return {static_cast<int>(code), polder_category}; }

// One allocation, with the text behind it. The message is the context, the reason, and perhaps the cause's message.
struct Error::Detail {
  /// All but the text.
  struct Origin {
    const std::error_category* category = nullptr;
    int value = 0;
    bool category_explains = false;  // Whether its message stands in for a missing reason.
    bool shows_cause = false;
    std::optional<Error> cause;
    std::optional<std::exception_ptr>
        exception;  // Without exceptions, a library may be unable to make even a null one.
  };

  /// Gives `error` a new detail, unless there is no memory for one. The arguments may point into its old one.
  static void replace(Error& error, std::initializer_list<std::string_view> context, std::string_view reason,
                      const Origin& origin) {
    std::size_t context_size = 0;
    for (const std::string_view piece : context) context_size += piece.size();
    void* memory = ::operator new(sizeof(Detail) + context_size + reason.size(), std::nothrow);
    if (!memory) return;
    auto* detail = ::new (memory) Detail{{1}, context_size, reason.size(), origin};
    char* text = reinterpret_cast<char*>(detail + 1);
    for (const std::string_view piece : context) text = std::ranges::copy(piece, text).out;
    std::ranges::copy(reason, text);
    release(std::exchange(error.detail_, detail));
  }

  static void release(Detail* detail) {
    if (!detail || detail->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    detail->~Detail();
    ::operator delete(detail);
  }

  static std::string_view context_of(const Error& error) {
    return error.detail_ ? std::string_view(error.detail_->text(), error.detail_->context_size) : "";
  }
  static std::string_view reason_of(const Error& error) {
    const Detail* detail = error.detail_;
    return detail ? std::string_view(detail->text() + detail->context_size, detail->reason_size) : "";
  }
  static Origin origin_of(const Error& error) { return error.detail_ ? error.detail_->origin : Origin(); }

  /// Not counting its causes.
  static std::error_code code_of(const Error& error) {
    if (const Detail* detail = error.detail_; detail && detail->origin.category) {
      return {detail->origin.value, *detail->origin.category};
    }
    return {static_cast<int>(error.brief_.errno_value), std::generic_category()};
  }

  [[nodiscard]] const char* text() const { return reinterpret_cast<const char*>(this + 1); }

  std::atomic<std::size_t> owners;
  std::size_t context_size;
  std::size_t reason_size;
  Origin origin;
};

Error::Error(Errc code, std::string_view reason) noexcept : brief_{static_cast<std::uint8_t>(code)} {
  if (!reason.empty()) Detail::replace(*this, {}, reason, {});
}

Error::Error(std::errc code) noexcept : Error(Errc::io_error) {
  const int number = static_cast<int>(code);
  if (std::in_range<std::uint8_t>(number)) brief_.errno_value = static_cast<std::uint8_t>(number);
  const Meaning* meaning = meaning_of(code);
  if (meaning) brief_.code = static_cast<std::uint8_t>(meaning->code);
  if (!meaning || !meaning->description) Detail::replace(*this, {}, std::strerror(number), {});
}

Error::Error(std::error_code code, std::string_view reason) noexcept : Error(Errc::other) {
  if (code.category() == polder_category) {
    brief_.code = static_cast<std::uint8_t>(code.value());
  } else if (const std::error_condition condition = code.default_error_condition();
             condition.category() == std::generic_category()) {
    const Meaning* meaning = meaning_of(static_cast<std::errc>(condition.value()));
    brief_.code = static_cast<std::uint8_t>(meaning ? meaning->code : Errc::io_error);
  }
  Detail::replace(*this, {}, reason, {.category = &code.category(), .value = code.value(), .category_explains = true});
}

Error::Error(const std::exception_ptr& exception, std::string_view what) noexcept : Error(Errc::exception) {
  Detail::replace(*this, {what.empty() ? "" : "uncaught exception: "}, what, {.exception = exception});
}

Error::Error(const Error& other) noexcept : brief_(other.brief_), detail_(other.detail_) {
  if (detail_) detail_->owners.fetch_add(1, std::memory_order_relaxed);
}

Error& Error::operator=(const Error& other) noexcept { return *this = Error(other); }

Error& Error::operator=(Error&& other) noexcept {
  brief_ = other.brief_;
  Detail::release(std::exchange(detail_, std::exchange(other.detail_, nullptr)));
  return *this;
}

Error::~Error() { Detail::release(detail_); }

std::string Error::message() const {
  std::string text;
  for (const Error* error = this;; error = error->cause()) {
    const Detail::Origin* origin = error->detail_ ? &error->detail_->origin : nullptr;
    text += Detail::context_of(*error);
    if (const std::string_view reason = Detail::reason_of(*error); !reason.empty()) {
      text += reason;
    } else if (origin && origin->category_explains) {
      text += origin->category->message(origin->value);
    } else {
      text += description_of(error->code());
    }
    if (!origin || !origin->shows_cause) return text;
    text += ": ";
  }
}

std::error_code Error::error_code() const noexcept {
  for (const Error* error = this; error; error = error->cause()) {
    if (const std::error_code own = Detail::code_of(*error)) return own;
  }
  return {};
}

std::exception_ptr Error::exception() const noexcept {
  for (const Error* error = this; error && error->detail_; error = error->cause()) {
    if (const auto& own = error->detail_->origin.exception) return *own;
  }
  return nullptr;
}

const Error* Error::cause() const noexcept {
  return detail_ && detail_->origin.cause ? &*detail_->origin.cause : nullptr;
}

Error Error::during(std::string_view operation, std::string_view subject) const noexcept {
  Error described = *this;
  Detail::replace(described, {operation, subject.empty() ? "" : " ", subject, ": ", Detail::context_of(*this)},
                  Detail::reason_of(*this), Detail::origin_of(*this));
  return described;
}

Error Error::after(std::uint64_t bytes) const noexcept {
  Error counted = *this;
  counted.brief_.transferred = std::min(bytes, largest_count) & largest_count;
  return counted;
}

Error Error::because(const Error& cause) const noexcept {
  Detail::Origin origin = Detail::origin_of(*this);
  origin.cause = cause;
  origin.shows_cause = true;
  Error wrapper = *this;
  Detail::replace(wrapper, {Detail::context_of(*this)}, Detail::reason_of(*this), origin);
  return wrapper;
}

Error Error::from(std::error_code code) const noexcept {
  Detail::Origin origin = Detail::origin_of(*this);
  origin.category = &code.category();
  origin.value = code.value();
  Error traced = *this;
  Detail::replace(traced, {Detail::context_of(*this)}, Detail::reason_of(*this), origin);
  return traced;
}

Error Error::restated_as(Errc code) const noexcept {
  const std::string_view reason = Detail::reason_of(*this);
  Error restated = Error(code).after(transferred());
  Detail::replace(restated, {Detail::context_of(*this), reason, reason.empty() ? "" : ": "}, {}, {.cause = *this});
  return restated;
}

bool Error::operator==(std::errc code) const noexcept {
  if (code == std::errc{}) return false;
  const auto falls_under = [&](const Meaning& row) { return row.code == this->code() && row.standard == code; };
  return static_cast<int>(brief_.errno_value) == static_cast<int>(code) || std::ranges::any_of(meanings, falls_under);
}

bool Error::operator==(const std::error_code& code) const noexcept {
  if (code == make_error_code(this->code())) return true;
  for (const Error* error = this; code && error; error = error->cause()) {
    if (Detail::code_of(*error) == code) return true;
  }
  return false;
}

std::unexpected<Error> detail::fail_by_exception(const char* what) noexcept {
  return fail(Access::make<Error>(std::current_exception(), what));
}

std::unexpected<Error> fail(Errc code, std::string_view reason) noexcept { return fail(Error(code, reason)); }
std::unexpected<Error> fail(std::error_code code, std::string_view reason) noexcept {
  return fail(Error(code, reason));
}

}  // namespace polder
