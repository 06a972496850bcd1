// What a module imports from its host, `web/host/`. No call waits, and none enters the module again.
//
// An `Outcome` of zero or more is a count or a handle. Text that a call gives, which for `failed` is
// "CODE message", stays with the host until the next call, for `copy_text`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <polder/error.hpp>
#include <string>

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define POLDER_FROM_HOST(name) __attribute__((import_module("polder"), import_name(#name))) name

namespace polder::detail {
class PollDesc;
}

namespace polder::detail::host {

using Id = std::int32_t;
using Outcome = std::int32_t;

inline constexpr Outcome would_block = -1;
inline constexpr Outcome failed = -2;

struct Event {
  static constexpr std::uint32_t readable = 1;
  static constexpr std::uint32_t writable = 2;
  static constexpr std::uint32_t hung_up = 4;

  PollDesc* desc;
  std::uint32_t mask;
};

struct FileFacts {
  double size;
  double modified_milliseconds;
  std::uint32_t is_directory;
};

double POLDER_FROM_HOST(now_milliseconds)();
std::size_t POLDER_FROM_HOST(text_size)();
void POLDER_FROM_HOST(copy_text)(char* into);

/// Sends the handle's events to `desc`, until `close`. They are edge-triggered.
void POLDER_FROM_HOST(watch)(Id id, PollDesc* desc);
std::size_t POLDER_FROM_HOST(take_events)(Event* into, std::size_t capacity);
void POLDER_FROM_HOST(close)(Id id, bool resets);

// These give a handle, and `open_result` or `resolve_result` tells how it went.
Outcome POLDER_FROM_HOST(dial)(const char* ip, std::size_t size, std::uint32_t port);
Outcome POLDER_FROM_HOST(listen)(const char* ip, std::size_t size, std::uint32_t port, std::uint32_t backlog);
Outcome POLDER_FROM_HOST(resolve)(const char* name, std::size_t size);
Outcome POLDER_FROM_HOST(open_result)(Id id);

// These give text: addresses with ports, each followed by a space.
Outcome POLDER_FROM_HOST(resolve_result)(Id id);
Outcome POLDER_FROM_HOST(local_address)(Id id);
Outcome POLDER_FROM_HOST(peer_address)(Id id);

Outcome POLDER_FROM_HOST(accept)(Id id);
Outcome POLDER_FROM_HOST(read)(Id id, std::byte* into, std::size_t size);
Outcome POLDER_FROM_HOST(check_readable)(Id id);
/// Gives 0 while the peer is there, 1 once its input has ended, and 2 once it takes nothing either.
Outcome POLDER_FROM_HOST(hang_up)(Id id);
Outcome POLDER_FROM_HOST(write)(Id id, const std::byte* from, std::size_t size);
Outcome POLDER_FROM_HOST(shutdown)(Id id);
Outcome POLDER_FROM_HOST(set_no_delay)(Id id, int enabled);
Outcome POLDER_FROM_HOST(set_keep_alive)(Id id, int seconds);

/// Gives a handle for `watch`, `read`, `check_readable`, `hang_up` and `close`.
Outcome POLDER_FROM_HOST(open_input)();

/// Gives a handle for the next two calls, or zero if the host supplies no such files. With a root, the
/// path is relative to it and may not leave it.
Outcome POLDER_FROM_HOST(open_file)(const char* root, std::size_t root_size, const char* path, std::size_t path_size,
                                    FileFacts* facts);
Outcome POLDER_FROM_HOST(read_file)(Id id, double offset, std::byte* into, std::size_t size);
void POLDER_FROM_HOST(close_file)(Id id);

// Calls between the program and its page. Each has a handle, for `watch` and `close`, and one message each way. The
// page's call is its arguments, and the program's has a name before those. An answer is true and a result, or false and
// a message; or nothing and a message, if the page has no such function.

/// In the order of `page::Value`.
enum class Kind : std::uint8_t { nothing, boolean, number, bigint, string, bytes };

/// Gives a handle that has an event whenever the page calls.
Id POLDER_FROM_HOST(listen_for_calls)();
/// Its text is the function's name.
Outcome POLDER_FROM_HOST(accept_call)();
Id POLDER_FROM_HOST(open_call)();
bool POLDER_FROM_HOST(is_aborted)(Id id);
std::size_t POLDER_FROM_HOST(count_values)(Id id);
/// Gives the next value's kind, and in `number` a boolean, a number, or the size of anything else.
Kind POLDER_FROM_HOST(peek_value)(Id id, double* number);
void POLDER_FROM_HOST(take_value)(Id id, void* into);
void POLDER_FROM_HOST(put_value)(Id id, Kind kind, const void* from, std::size_t size);
void POLDER_FROM_HOST(send_message)(Id id);

std::string last_text();

/// The count or handle, or the failure as an `Error`.
Result<std::size_t> to_count(Outcome outcome);
Result<Id> to_id(Outcome outcome);
Result<> to_result(Outcome outcome);

}  // namespace polder::detail::host
