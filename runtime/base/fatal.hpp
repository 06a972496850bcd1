#pragma once

#include <polder/error.hpp>
#include <string_view>

namespace polder::detail {

/// Prints `polder: message` on standard error.
void print_diagnostic(std::string_view message);

/// The same for an error's message. It works without memory too.
void print_diagnostic(const Error& error);

/// Prints the message and ends the program, for faults that no caller could handle.
[[noreturn]] void die(std::string_view message);

}  // namespace polder::detail
