#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <polder/detail/wait_list.hpp>
#include <polder/stream.hpp>
#include <string>
#include <string_view>

namespace polder {

namespace detail {

class HostFile;

/// One call's hold on a file, for which closing and destroying it wait.
struct FileUse {
  explicit FileUse(File& file);

  HostFile* host;  // Null if the file is closed.
  std::optional<LockHold> hold;
};

Result<std::uint64_t> copy_to_stream(File& from, Stream& to);

}  // namespace detail

enum class OpenMode : std::uint8_t {
  read,
  write,       ///< Creates the file, or empties it.
  create_new,  ///< As `write`, but fails with `already_exists`.
  append,      ///< Creates the file, or writes at its end.
  update,      ///< Reads and writes. Creates the file, or keeps what it holds.
};

struct FileInfo {
  std::uint64_t size = 0;
  std::chrono::sys_time<std::chrono::nanoseconds> modified;
  bool is_regular = false;
  bool is_directory = false;
  /// Differs once the file has been changed or replaced, as far as the host can tell, whatever `modified` was set to.
  std::uint64_t version = 0;
};

/// An open file whose calls park only the fiber. They run as `blocking` calls do, so one that has
/// started cannot be cancelled. Any number of fibers may use `read_at`, `write_at` and `info`; the
/// calls that use the position are for one at a time. Destroying it waits for the calls in progress, and
/// closes it.
class File {
 public:
  /// `path` is UTF-8. On WASI it lies in a directory that the host granted. Needs `Capability::files`.
  [[nodiscard]] static Result<File> open(std::string_view path, OpenMode mode = OpenMode::read);

  /// Opens a regular file or a directory below `root` for reading. Fails with `permission_denied` if
  /// `relative_path` or a symbolic link on it leads outside, or if it is anything else.
  [[nodiscard]] static Result<File> open_beneath(std::string_view root, std::string_view relative_path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Reads at the position and moves it. Zero means the end of the file.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);
  [[nodiscard]] Result<std::size_t> read_at(std::uint64_t offset, std::span<std::byte> into);

  /// Writes at the position and moves it. `Error::transferred` says how much of a failure was written.
  [[nodiscard]] Result<> write_all(Bytes bytes);
  [[nodiscard]] Result<> write_all(std::string_view text) { return write_all(as_bytes(text)); }
  [[nodiscard]] Result<> write_at(std::uint64_t offset, Bytes bytes);

  [[nodiscard]] std::uint64_t position() const { return position_; }
  void seek(std::uint64_t position) { position_ = position; }

  [[nodiscard]] Result<FileInfo> info();

  /// The file as it was when it was opened. It costs nothing.
  [[nodiscard]] const FileInfo& info_at_open() const;

  /// Waits until what was written is on the disk.
  [[nodiscard]] Result<> sync();

  /// Waits for the calls in progress and closes it, also in a cancelled fiber. Fails if any write has failed, or the
  /// host reports one only now, as network file systems do. Later calls fail with `closed`.
  [[nodiscard]] Result<> close();

 private:
  friend struct detail::FileUse;

  File(std::unique_ptr<detail::HostFile> host, std::string path);

  std::unique_ptr<detail::HostFile> host_;
  std::string path_;
  std::uint64_t position_ = 0;
};

/// A `Reader` for part of a file. It leaves the file's position alone, and fails with `unexpected_end` if the file is
/// shorter. Closing the file waits until it is destroyed.
class FileRange {
 public:
  FileRange(File& file, std::uint64_t offset, std::uint64_t length)
      : use_(file), file_(file), offset_(offset), left_(length) {}

  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);

  /// `copy`, with a buffer that has its full size from the start.
  template <Writer To>
  [[nodiscard]] Result<> write_to(To&& to) {
    const auto size = static_cast<std::size_t>(std::clamp<std::uint64_t>(left_, 1, detail::largest_copy_buffer));
    POLDER_TRY(detail::copy_through_buffer(*this, to, size));
    return {};
  }

 private:
  detail::FileUse use_;
  File& file_;
  std::uint64_t offset_;
  std::uint64_t left_;
};

/// `copy` from a file to a stream uses `sendfile` where the stream is a socket and the host has that.
template <std::derived_from<Stream> To>
[[nodiscard]] Result<std::uint64_t> copy(File& from, To& to) {
  return detail::copy_to_stream(from, to);
}

/// Closing or destroying the file waits for the whole of a `copy`, in either direction.
template <Reader From>
[[nodiscard]] Result<std::uint64_t> copy(From&& from, File& to) {
  const detail::FileUse use(to);
  return detail::copy_through_buffer(from, to);
}

}  // namespace polder
