// Handles and error numbers, for Win32 and Winsock.
#pragma once

#include <winsock2.h>

#include <windows.h>

#include <memory>
#include <polder/error.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace polder::detail {

/// The portable error for a Win32 or Winsock number.
Error win32_error(DWORD number);

/// The failure of the last call. Nothing may park in between, since the number belongs to the thread.
inline std::unexpected<Error> fail_with_last_error() { return fail(win32_error(GetLastError())); }

/// For a Winsock call that gives zero on success.
inline Result<> winsock_call(int status) {
  if (status != 0) return fail(win32_error(static_cast<DWORD>(WSAGetLastError())));
  return {};
}

std::string to_utf8(std::wstring_view text);
/// Fails with `invalid_argument` unless the text is UTF-8.
Result<std::wstring> to_utf16(std::string_view text);

struct CloseKernelHandle {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using KernelHandle = std::unique_ptr<void, CloseKernelHandle>;

/// Owns what a call has just opened. Calls differ in which value means failure.
inline Result<KernelHandle> own_handle(HANDLE opened) {
  if (!opened || opened == INVALID_HANDLE_VALUE) return fail_with_last_error();
  return KernelHandle(opened);
}

/// Where an `OVERLAPPED` call on a file starts.
inline void set_offset(OVERLAPPED& overlapped, std::uint64_t offset) {
  overlapped.Offset = static_cast<DWORD>(offset);
  overlapped.OffsetHigh = static_cast<DWORD>(offset >> 32U);
}

}  // namespace polder::detail
