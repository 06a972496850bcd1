#include "http/wasihttp/values.hpp"

#include <algorithm>
#include <array>

#include "http/message/fields.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

namespace {

// In the order of `method`.
constexpr std::array<std::string_view, 9> host_methods{"GET",     "HEAD",    "POST",  "PUT",  "DELETE",
                                                       "CONNECT", "OPTIONS", "TRACE", "PATCH"};

Error meaning_of(const http_error_code_t& code) {
  switch (code.tag) {
    case HTTP_ERROR_CODE_DNS_ERROR:
    case HTTP_ERROR_CODE_DESTINATION_NOT_FOUND:
      return Error(Errc::name_not_found);
    case HTTP_ERROR_CODE_DESTINATION_UNAVAILABLE:
    case HTTP_ERROR_CODE_DESTINATION_IP_UNROUTABLE:
      return Error(Errc::host_unreachable);
    case HTTP_ERROR_CODE_DESTINATION_IP_PROHIBITED:
    case HTTP_ERROR_CODE_HTTP_REQUEST_DENIED:
      return Error(Errc::permission_denied, "the host does not allow this request");
    case HTTP_ERROR_CODE_CONNECTION_REFUSED:
      return Error(Errc::connection_refused);
    case HTTP_ERROR_CODE_CONNECTION_TERMINATED:
      return Error(Errc::connection_reset);
    case HTTP_ERROR_CODE_HTTP_RESPONSE_INCOMPLETE:
      return Error(Errc::unexpected_end);
    case HTTP_ERROR_CODE_DNS_TIMEOUT:
    case HTTP_ERROR_CODE_CONNECTION_TIMEOUT:
    case HTTP_ERROR_CODE_CONNECTION_READ_TIMEOUT:
    case HTTP_ERROR_CODE_CONNECTION_WRITE_TIMEOUT:
    case HTTP_ERROR_CODE_HTTP_RESPONSE_TIMEOUT:
      return Error(Errc::timed_out);
    case HTTP_ERROR_CODE_CONNECTION_LIMIT_REACHED:
      return Error(Errc::limit_reached, "the host has too many connections");
    case HTTP_ERROR_CODE_TLS_PROTOCOL_ERROR:
    case HTTP_ERROR_CODE_TLS_CERTIFICATE_ERROR:
    case HTTP_ERROR_CODE_TLS_ALERT_RECEIVED:
      return Error(Errc::protocol_error, "the host's TLS has failed, or does not trust the server");
    case HTTP_ERROR_CODE_HTTP_PROTOCOL_ERROR:
      return Error(Errc::protocol_error, "the host says that the message is malformed or cut short");
    case HTTP_ERROR_CODE_INTERNAL_ERROR:
      return Error(Errc::io_error, code.val.internal_error.is_some ? wasi::to_view(code.val.internal_error.val) : "");
    default:
      return Error(Errc::protocol_error, "wasi:http's error number " + std::to_string(code.tag));
  }
}

Result<> append_to(const HostFields& fields, std::string_view name, std::string_view value) {
  host_string_t host_name = wasi::to_host(name);
  host_list_u8_t bytes{wasi::to_host(value).ptr, value.size()};
  wasi::Returned<http_result_void_header_error_t, http_result_void_header_error_free> outcome;
  http_method_fields_append(http_borrow_fields(fields.get()), &host_name, &bytes, &outcome);
  if (!outcome.is_err) return {};
  if (outcome.val.err.tag == HTTP_HEADER_ERROR_SIZE_EXCEEDED)
    return fail(Errc::too_large, "the fields are over the host's limit");
  return fail(Errc::not_supported, "the host does not let a program send " + std::string(name));
}

}  // namespace

Error from_host(http_error_code_t code) {
  Error error = meaning_of(code);
  http_error_code_free(&code);
  return error;
}

Result<Headers> from_host(HostFields fields) {
  wasi::Returned<host_list_tuple2_string_list_u8_t, host_list_tuple2_string_list_u8_free> all;
  http_method_fields_copy_all(http_borrow_fields(fields.get()), &all);
  Headers headers;
  for (const auto& [name, value] : std::span(all.ptr, all.len)) {
    if (!headers.add(wasi::to_view(name), wasi::to_view({value.ptr, value.len})))
      return fail(Errc::protocol_error, "a field holds a control character");
  }
  return headers;
}

Result<HostFields> to_host(const Headers& headers, std::optional<std::uint64_t> body_size) {
  HostFields fields(http_constructor_fields());
  for (const auto [name, value] : headers) {
    const auto is = [&](std::string_view other) { return support::equals_ignoring_case(name, other); };
    const bool is_the_hosts = (is_hop_by_hop(name) && !is("TE")) || is("Content-Length") || is("Host");
    if (!is_the_hosts) POLDER_TRY(append_to(fields, name, value));
  }
  if (body_size) POLDER_TRY(append_to(fields, "Content-Length", support::Digits(*body_size).view()));
  return fields;
}

std::string method_name(const http_method_t& method) {
  return std::string(method.tag == HTTP_METHOD_OTHER ? wasi::to_view(method.val.other) : host_methods[method.tag]);
}

http_method_t method_named(std::string_view name) {
  return {static_cast<std::uint8_t>(std::ranges::find(host_methods, name) - host_methods.begin()),
          {wasi::to_host(name)}};
}

std::optional<std::uint64_t> declared_size(const Headers& headers) {
  return support::parse_unsigned(headers.get("Content-Length").value_or(""));
}

}  // namespace polder::http::detail
