#include <mutex>
#include <polder/detail/blocking_site.hpp>
#include <polder/fiber.hpp>
#include <polder/file.hpp>
#include <utility>

#include "runtime/contract/host_file.hpp"

namespace polder {

using detail::HostFile;

namespace {

Result<std::string> checked_path(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) return fail(Errc::invalid_argument, "the path holds a NUL byte");
  return std::string(path);
}

// Runs one call on the file off the workers. A pipe or a terminal may block at any time, whatever it
// did before, so only regular files get the chance to run in place.
template <class Call>
auto on_host_file(HostFile* file, std::string_view operation, const std::string& path, Call call)
    -> decltype(call(*file)) {
  if (!file) return fail(Error(Errc::closed).during(operation));
  const auto bound = [&] { return allocating([&] { return call(*file); }); };
  static detail::BlockingSite site{.is_shallow = true};
  auto result = detail::blocking_at(file->info_at_open.is_regular ? &site : nullptr, bound);
  if (!result) return fail(result.error().during(operation, path));
  return result;
}

template <class Call>
auto on_file(File& file, std::string_view operation, const std::string& path, Call call) {
  const detail::FileUse use(file);
  return on_host_file(use.host, operation, path, call);
}

template <class Open>
Result<File> opening(std::string_view path, Open open) {
  static detail::BlockingSite site{.is_shallow = true};
  Result<File> file = detail::blocking_at(&site, [&] { return allocating(open); });
  if (!file) return fail(file.error().during("open", path));
  return file;
}

Result<> write_whole(HostFile& file, std::optional<std::uint64_t> offset, Bytes bytes) {
  for (std::size_t total = 0; total < bytes.size();) {
    const Result<std::size_t> count =
        file.write(offset ? std::optional(*offset + total) : offset, bytes.subspan(total));
    if (!count) {
      const std::lock_guard guard(file.calls);
      if (!file.failed_write) file.failed_write = count.error();
      return fail(count.error().after(total));
    }
    total += *count;
  }
  return {};
}

}  // namespace

detail::FileUse::FileUse(File& file) : host(file.host_.get()) {
  if (!host) return;
  hold.emplace(host->calls);
  if (host->is_closed) host = nullptr;
}

File::File(std::unique_ptr<HostFile> host, std::string path) : host_(std::move(host)), path_(std::move(path)) {}
File::File(File&& other) noexcept = default;

File& File::operator=(File&& other) noexcept {
  if (host_) host_->calls.drain();
  host_ = std::move(other.host_);
  path_ = std::move(other.path_);
  position_ = other.position_;
  return *this;
}

File::~File() {
  if (host_) host_->calls.drain();
}

Result<File> File::open(std::string_view path, OpenMode mode) {
  return opening(path, [&]() -> Result<File> {
    POLDER_TRY_ASSIGN(std::string checked, checked_path(path));
    POLDER_TRY_ASSIGN(auto host, detail::open_host_file(checked, mode));
    host->appends = mode == OpenMode::append;
    return File(std::move(host), std::move(checked));
  });
}

Result<File> File::open_beneath(std::string_view root, std::string_view relative_path) {
  return opening(relative_path, [&]() -> Result<File> {
    POLDER_TRY_ASSIGN(const std::string checked_root, checked_path(root));
    POLDER_TRY_ASSIGN(std::string checked, checked_path(relative_path));
    if (checked_root.empty()) return fail(Errc::invalid_argument, "the root is empty; the current directory is \".\"");
    POLDER_TRY_ASSIGN(auto host, detail::open_host_file_beneath(checked_root, checked));
    if (!host->info_at_open.is_regular && !host->info_at_open.is_directory) {
      return fail(Errc::permission_denied, "it is neither a regular file nor a directory");
    }
    return File(std::move(host), std::move(checked));
  });
}

Result<std::size_t> File::read(std::span<std::byte> into) {
  return on_file(*this, "read", path_, [&](HostFile& file) {
    Result<std::size_t> count = file.read(file.info_at_open.is_regular ? std::optional(position_) : std::nullopt, into);
    position_ += count.value_or(0);
    return count;
  });
}

Result<std::size_t> File::read_at(std::uint64_t offset, std::span<std::byte> into) {
  return on_file(*this, "read", path_, [&](HostFile& file) { return file.read(offset, into); });
}

Result<> File::write_all(Bytes bytes) {
  return on_file(*this, "write", path_, [&](HostFile& file) {
    const bool has_position = file.info_at_open.is_regular && !file.appends;
    Result<> written = write_whole(file, has_position ? std::optional(position_) : std::nullopt, bytes);
    position_ += written ? bytes.size() : written.error().transferred();
    return written;
  });
}

Result<> File::write_at(std::uint64_t offset, Bytes bytes) {
  return on_file(*this, "write", path_, [&](HostFile& file) -> Result<> {
    // Hosts disagree on where such a write would go.
    if (file.appends) return fail(Errc::invalid_argument, "write_at does not fit a file opened to append");
    return write_whole(file, offset, bytes);
  });
}

Result<FileInfo> File::info() {
  return on_file(*this, "inspect", path_, [](HostFile& file) { return file.info(); });
}

const FileInfo& File::info_at_open() const { return host_->info_at_open; }

Result<> File::sync() {
  return on_file(*this, "sync", path_, [](HostFile& file) { return file.sync(); });
}

Result<> File::close() {
  if (!host_ || host_->is_closed.exchange(true)) return {};
  host_->calls.drain();
  const detail::LockHold hold(host_->calls);
  const Result<> closed = shielded(
      [this] { return on_host_file(host_.get(), "close", path_, [](HostFile& file) { return file.close(); }); });
  return host_->failed_write ? fail(host_->failed_write->during("write", path_)) : closed;
}

Result<std::size_t> FileRange::read(std::span<std::byte> into) {
  if (left_ < into.size()) into = into.first(static_cast<std::size_t>(left_));
  if (into.empty()) return 0;
  POLDER_TRY_ASSIGN(const std::size_t count, file_.read_at(offset_, into));
  if (count == 0) return fail(detail::file_too_short());
  offset_ += count;
  left_ -= count;
  return count;
}

Result<std::uint64_t> detail::copy_to_stream(File& from, Stream& to) {
  const FileUse use(from);
  POLDER_TRY_ASSIGN(const FileInfo info, from.info());
  // Pipes have no size, and the files of /proc and /sys give one of a page or less that is not true.
  if (!info.is_regular || info.size <= largest_copy_buffer) return copy_through_buffer(from, to);

  const std::uint64_t length = info.size - std::min(info.size, from.position());
  const Result<> written = to.write_file(from, from.position(), length);
  from.seek(from.position() + (written ? length : written.error().transferred()));
  if (!written) return fail(written.error());
  return length;
}

}  // namespace polder
