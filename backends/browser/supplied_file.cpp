// A page has no file system, but it can supply files for the program to read.
#include <algorithm>
#include <polder/capabilities.hpp>

#include "backends/browser/imports.hpp"
#include "runtime/contract/host_file.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t largest_transfer = std::size_t{1} << 30U;

class SuppliedFile final : public HostFile {
 public:
  SuppliedFile(host::Id id, const host::FileFacts& facts) : id_(id) {
    const std::chrono::duration<double, std::milli> modified(facts.modified_milliseconds);
    info_at_open.size = static_cast<std::uint64_t>(facts.size);
    info_at_open.modified += std::chrono::duration_cast<std::chrono::nanoseconds>(modified);
    info_at_open.is_directory = facts.is_directory != 0;
    info_at_open.is_regular = !info_at_open.is_directory;
  }
  ~SuppliedFile() override { host::close_file(id_); }

  Result<std::size_t> read(std::optional<std::uint64_t> offset, std::span<std::byte> into) override {
    if (info_at_open.is_directory) return fail(Errc::is_a_directory);
    const auto start = static_cast<double>(offset.value_or(0));  // A regular file is always given one.
    return host::to_count(host::read_file(id_, start, into.data(), std::min(into.size(), largest_transfer)));
  }

  Result<std::size_t> write(std::optional<std::uint64_t> /*offset*/, Bytes /*bytes*/) override {
    return fail(Errc::permission_denied, "the file was not opened for this");
  }

  Result<FileInfo> info() override { return info_at_open; }
  Result<> sync() override { return {}; }
  [[nodiscard]] std::intptr_t native() const override { return id_; }

 private:
  host::Id id_;
};

Result<std::unique_ptr<HostFile>> open_supplied(std::string_view root, std::string_view path) {
  host::FileFacts facts{};
  POLDER_TRY_ASSIGN(const host::Id id,
                    host::to_id(host::open_file(root.data(), root.size(), path.data(), path.size(), &facts)));
  if (id != 0) return std::make_unique<SuppliedFile>(id, facts);
  return fail(Errc::not_supported, unsupported(Capability::files).error().message() +
                                       ". On web, a program can read only what its `files` option supplies");
}

}  // namespace

Result<std::unique_ptr<HostFile>> open_host_file(const std::string& path, OpenMode mode) {
  if (mode != OpenMode::read) return unsupported(Capability::files);
  return open_supplied("", path);
}

Result<std::unique_ptr<HostFile>> open_host_file_beneath(const std::string& root, const std::string& relative_path) {
  return open_supplied(root, relative_path);
}

}  // namespace polder::detail
