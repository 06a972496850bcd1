// The calls of WASI preview 1, which the C library makes, on what the `service` world has. The usual adapter would
// import a file system, which other hosts need not offer.
//
// The library names each of its imports, so defining that name takes the import's place.
#include <wasi/api.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "backends/waitables/byte_streams.hpp"

// `no_environment.cpp` may take its place.
extern "C" [[gnu::weak]] void polder_get_environment(host_list_tuple2_string_string_t* variables) {
  wasi_cli_environment_get_environment(variables);
}

namespace polder::wasi {

namespace {

// `wasm/set-arguments.mjs` finds the mark in the finished component, and writes behind it. An entry is a letter, a text
// and a NUL: `a` for an argument, and `e` for a variable. The filler keeps optimisers from splitting the data.
constexpr std::string_view mark = "polder's arguments:";

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is made by the compiler.
constinit std::array<char, 8192> settings = [] {
  std::array<char, 8192> blank{};
  std::ranges::fill(blank, '.');
  std::ranges::copy(mark, blank.begin());
  return blank;
}();

template <class Visit>
void for_each_setting(char kind, Visit visit) {
  if (kind == 'a') visit("service");
  Returned<host_list_tuple2_string_string_t, host_list_tuple2_string_string_free> given;
  if (kind == 'e') polder_get_environment(&given);
  // These come first, and so `getenv` prefers them.
  for (const auto& [name, value] : std::span(given.ptr, given.len))
    visit(std::string(to_view(name)).append("=").append(to_view(value)).c_str());
  const char* volatile const unseen = settings.data();  // The compiler must not know what it holds.
  for (const char* entry = unseen + mark.size(); *entry != '.'; entry += std::strlen(entry) + 1) {
    if (*entry == kind) visit(entry + 1);
  }
}

int count_settings(char kind, std::size_t& count, std::size_t& size) {
  count = size = 0;
  for_each_setting(kind, [&](const char* text) {
    ++count;
    size += std::strlen(text) + 1;
  });
  return 0;
}

int copy_settings(char kind, char** pointers, char* texts) {
  for_each_setting(kind, [&](const char* text) {
    *pointers++ = texts;
    texts = std::copy_n(text, std::strlen(text) + 1, texts);
  });
  return 0;
}

/// Standard output or standard error. A write blocks the instance, as it would block a thread.
class Printer {
 public:
  bool print(Id (*open)(Id), std::span<const std::uint8_t> bytes) {
    if (stream_ == 0) open(wasi_cli_stdin_stream_u8_new(&stream_));
    while (!bytes.empty() && !is_closed_) {
      Code code = wasi_cli_stdin_stream_u8_write(stream_, bytes.data(), bytes.size());
      if (is_blocked(code)) code = block_on(stream_);
      is_closed_ = is_dropped(code);
      bytes = bytes.subspan(count_of(code));
    }
    return bytes.empty();
  }

 private:
  Id stream_ = 0;
  bool is_closed_ = false;
};

constinit std::array<Printer, 2> printers;

bool is_printed(int descriptor) { return descriptor == 1 || descriptor == 2; }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
#define POLDER_PREVIEW1(name) __imported_wasi_snapshot_preview1_##name
#define POLDER_NO_FILES(name, ...) \
  int POLDER_PREVIEW1(name)(__VA_ARGS__) { return __WASI_ERRNO_BADF; }

extern "C" {

int POLDER_PREVIEW1(args_sizes_get)(std::size_t* count, std::size_t* size) {
  return count_settings('a', *count, *size);
}
int POLDER_PREVIEW1(args_get)(char** pointers, char* texts) { return copy_settings('a', pointers, texts); }
int POLDER_PREVIEW1(environ_sizes_get)(std::size_t* count, std::size_t* size) {
  return count_settings('e', *count, *size);
}
int POLDER_PREVIEW1(environ_get)(char** pointers, char* texts) { return copy_settings('e', pointers, texts); }

int POLDER_PREVIEW1(clock_time_get)(int clock, long long /*precision*/, std::uint64_t* time) {
  if (clock != __WASI_CLOCKID_REALTIME) {
    *time = wasi_clocks_monotonic_clock_now();
    return 0;
  }
  wasi_clocks_system_clock_instant_t now{};
  wasi_clocks_system_clock_now(&now);
  *time = static_cast<std::uint64_t>(now.seconds) * 1'000'000'000 + now.nanoseconds;
  return 0;
}

int POLDER_PREVIEW1(clock_res_get)(int /*clock*/, std::uint64_t* /*resolution*/) { return __WASI_ERRNO_NOTSUP; }

// Only as the sleeps call it.
int POLDER_PREVIEW1(poll_oneoff)(const __wasi_subscription_t* asked, __wasi_event_t* event, int count,
                                 std::size_t* ready) {
  if (count != 1 || asked->u.tag != __WASI_EVENTTYPE_CLOCK) return __WASI_ERRNO_NOTSUP;
  const __wasi_subscription_clock_t& clock = asked->u.u.clock;
  std::uint64_t start = 0;
  if (clock.flags & __WASI_SUBCLOCKFLAGS_SUBSCRIPTION_CLOCK_ABSTIME)
    POLDER_PREVIEW1(clock_time_get)(static_cast<int>(clock.id), 0, &start);
  const std::uint64_t length = clock.timeout - std::min(clock.timeout, start);
  const host_subtask_status_t started =
      wasi_clocks_monotonic_clock_wait_until(wasi_clocks_monotonic_clock_now() + length);
  if (HOST_SUBTASK_STATE(started) != HOST_SUBTASK_RETURNED) {
    while (block_on(HOST_SUBTASK_HANDLE(started)) != HOST_SUBTASK_RETURNED) {
    }
    host_subtask_drop(HOST_SUBTASK_HANDLE(started));
  }
  *event = {.userdata = asked->userdata, .type = __WASI_EVENTTYPE_CLOCK};
  *ready = 1;
  return 0;
}

int POLDER_PREVIEW1(random_get)(std::byte* into, std::size_t size) {
  for (std::size_t start = 0; start < size; start += sizeof(std::uint64_t)) {
    const std::uint64_t bits = wasi_random_random_get_random_u64();
    std::memcpy(into + start, &bits, std::min(sizeof bits, size - start));
  }
  return 0;
}

int POLDER_PREVIEW1(fd_write)(int descriptor, const __wasi_ciovec_t* pieces, std::size_t count, std::size_t* written) {
  if (!is_printed(descriptor)) return __WASI_ERRNO_BADF;
  *written = 0;
  for (const __wasi_ciovec_t& piece : std::span(pieces, count)) {
    const auto open = descriptor == 1 ? wasi_cli_stdout_write_via_stream : wasi_cli_stderr_write_via_stream;
    if (!printers[descriptor == 1 ? 0 : 1].print(open, {piece.buf, piece.buf_len})) return __WASI_ERRNO_PIPE;
    *written += piece.buf_len;
  }
  return 0;
}

// As terminals, which the library flushes at each line. The host ends an instance without warning.
int POLDER_PREVIEW1(fd_fdstat_get)(int descriptor, __wasi_fdstat_t* status) {
  *status = {.fs_filetype = __WASI_FILETYPE_CHARACTER_DEVICE, .fs_rights_base = __WASI_RIGHTS_FD_WRITE};
  return is_printed(descriptor) ? 0 : __WASI_ERRNO_BADF;
}

int POLDER_PREVIEW1(sched_yield)() { return 0; }

// The host then fails the instance's requests, and starts another for the next.
void POLDER_PREVIEW1(proc_exit)(int /*status*/) { __builtin_trap(); }

POLDER_NO_FILES(fd_advise, int, long long, long long, int)
POLDER_NO_FILES(fd_allocate, int, long long, long long)
POLDER_NO_FILES(fd_close, int)
POLDER_NO_FILES(fd_datasync, int)
POLDER_NO_FILES(fd_fdstat_set_flags, int, int)
POLDER_NO_FILES(fd_fdstat_set_rights, int, long long, long long)
POLDER_NO_FILES(fd_filestat_get, int, int)
POLDER_NO_FILES(fd_filestat_set_size, int, long long)
POLDER_NO_FILES(fd_filestat_set_times, int, long long, long long, int)
POLDER_NO_FILES(fd_pread, int, int, int, long long, int)
POLDER_NO_FILES(fd_prestat_get, int, int)
POLDER_NO_FILES(fd_prestat_dir_name, int, int, int)
POLDER_NO_FILES(fd_pwrite, int, int, int, long long, int)
POLDER_NO_FILES(fd_read, int, int, int, int)
POLDER_NO_FILES(fd_readdir, int, int, int, long long, int)
POLDER_NO_FILES(fd_renumber, int, int)
POLDER_NO_FILES(fd_seek, int, long long, int, int)
POLDER_NO_FILES(fd_sync, int)
POLDER_NO_FILES(fd_tell, int, int)
POLDER_NO_FILES(path_create_directory, int, int, int)
POLDER_NO_FILES(path_filestat_get, int, int, int, int, int)
POLDER_NO_FILES(path_filestat_set_times, int, int, int, int, long long, long long, int)
POLDER_NO_FILES(path_link, int, int, int, int, int, int, int)
POLDER_NO_FILES(path_open, int, int, int, int, int, long long, long long, int, int)
POLDER_NO_FILES(path_readlink, int, int, int, int, int, int)
POLDER_NO_FILES(path_remove_directory, int, int, int)
POLDER_NO_FILES(path_rename, int, int, int, int, int, int)
POLDER_NO_FILES(path_symlink, int, int, int, int, int)
POLDER_NO_FILES(path_unlink_file, int, int, int)
POLDER_NO_FILES(sock_accept, int, int, int)
POLDER_NO_FILES(sock_recv, int, int, int, int, int, int)
POLDER_NO_FILES(sock_send, int, int, int, int, int)
POLDER_NO_FILES(sock_shutdown, int, int)
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace polder::wasi
