#include <windows.h>

#include <array>
#include <cstdio>

#include "runtime/base/compiler.hpp"
#include "runtime/contract/platform.hpp"

namespace polder::platform {

POLDER_NOINLINE std::size_t capture_backtrace(std::span<void*> frames) {
  return RtlCaptureStackBackTrace(0, static_cast<DWORD>(frames.size()), frames.data(), nullptr);
}

std::string describe_frame(const void* return_address) {
  HMODULE module = nullptr;
  std::array<char, MAX_PATH> path{};
  if (GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                         static_cast<const char*>(return_address), &module)) {
    GetModuleFileNameA(module, path.data(), static_cast<DWORD>(path.size() - 1));
  }
  const std::string file = path.data();
  const unsigned long long inside_call = reinterpret_cast<std::uintptr_t>(return_address) - 1;
  std::array<char, 24> offset{};
  std::snprintf(offset.data(), offset.size(), "+%#llx)", inside_call - reinterpret_cast<std::uintptr_t>(module));
  return "? (" + file.substr(file.find_last_of('\\') + 1) + offset.data();
}

}  // namespace polder::platform
