// What the runtime needs from a target's file system. Every call may block its thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <polder/detail/wait_list.hpp>
#include <polder/file.hpp>
#include <string>

namespace polder::detail {

class HostFile {
 public:
  HostFile() = default;
  HostFile(const HostFile&) = delete;
  HostFile& operator=(const HostFile&) = delete;
  virtual ~HostFile() = default;

  /// Without an offset these use the host's own position, which is how pipes and appending work.
  virtual Result<std::size_t> read(std::optional<std::uint64_t> offset, std::span<std::byte> into) = 0;
  virtual Result<std::size_t> write(std::optional<std::uint64_t> offset, Bytes bytes) = 0;
  virtual Result<FileInfo> info() = 0;
  virtual Result<> sync() = 0;
  /// Some hosts report a failed write only now. Only the destructor follows.
  virtual Result<> close() { return {}; }

  /// The descriptor or `HANDLE`, for `Handle::send_file`.
  [[nodiscard]] virtual std::intptr_t native() const = 0;

  FileInfo info_at_open;                // The opening call sets it.
  bool appends = false;                 // `File` sets it.
  std::atomic<bool> is_closed = false;  // `File` sets it.
  std::optional<Error> failed_write;    // The first. `calls` guards it.
  WaitLock calls;                       // `File` counts its calls in progress here.
};

inline Error file_too_short() { return Error(Errc::unexpected_end, "the file is shorter than the range to send"); }

// Each target links one definition of these. `File` has their rules. No path holds a NUL.
Result<std::unique_ptr<HostFile>> open_host_file(const std::string& path, OpenMode mode);
Result<std::unique_ptr<HostFile>> open_host_file_beneath(const std::string& root, const std::string& relative_path);

}  // namespace polder::detail
