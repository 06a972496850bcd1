#include <algorithm>
#include <array>
#include <polder/file.hpp>
#include <polder/host_stream.hpp>

#include "runtime/contract/host_file.hpp"
#include "runtime/io/readable.hpp"
#include "runtime/io/transfers.hpp"
#include "runtime/io/turn.hpp"

namespace polder {

using namespace detail;

namespace {

// Bounds the time that one system call takes.
constexpr std::size_t largest_file_step = std::size_t{1024} * 1024;

// Between the steps of a long write, which a peer that keeps up would otherwise never interrupt.
Status may_go_on(StreamHandle& handle, std::size_t bytes_moved) {
  return handle.desc().may_go_on(Lane::write, 1 + cost_of(bytes_moved));
}

// Inline, since each return after a system call is mispredicted.
[[gnu::always_inline]] inline Result<> write_pieces(StreamHandle& handle, std::span<const Bytes> pieces) {
  std::uint64_t total = 0;
  std::size_t offset = 0;  // Into the first piece.
  std::size_t count = 0;
  for (;;) {
    for (; !pieces.empty() && offset >= pieces.front().size(); pieces = pieces.subspan(1)) {
      offset -= pieces.front().size();
    }
    if (pieces.empty()) break;
    if (total != 0) {
      if (const Status status = may_go_on(handle, count); !status) return fail(Error(status.error()).after(total));
    }
    const Bytes rest = pieces.front().subspan(offset);
    const std::span next = offset != 0 ? std::span(&rest, 1) : pieces.first(std::min(pieces.size(), max_write_pieces));
    const Result<std::size_t> written = allocating([&] { return handle.write(next); });
    if (!written) {
      note_breakage(handle, written.error());
      return fail(written.error().after(total));
    }
    count = *written;
    total += count;
    offset += count;
  }
  if (const int cost = cost_of(count); cost != 0) current_fiber()->budget -= cost;
  return {};
}

Result<> send_file(StreamHandle& handle, HostFile& file, std::uint64_t offset, std::uint64_t length) {
  for (std::uint64_t total = 0; total < length;) {
    const auto step = static_cast<std::size_t>(std::min<std::uint64_t>(length - total, largest_file_step));
    const Result<std::size_t> sent = handle.send_file(file, offset + total, step);
    if (!sent) {
      note_breakage(handle, sent.error());
      return fail(sent.error().after(total));
    }
    if (*sent == 0) return fail(file_too_short().after(total));
    total += *sent;
    if (total == length) break;
    if (const Status status = may_go_on(handle, *sent); !status) return fail(Error(status.error()).after(total));
  }
  return {};
}

}  // namespace

Result<std::size_t> HostStream::read(std::span<std::byte> into) {
  return with_turn(handle(), Lane::read, "read", [into](StreamHandle& open) -> Result<std::size_t> {
    if (into.empty()) return 0;
    Result<std::size_t> count = open.read(into);
    if (!count) note_breakage(open, count.error());
    if (count == 0U && open.breakage.load() != Errc{}) return fail(open.breakage.load());
    if (const int cost = count ? cost_of(*count) : 0; cost != 0) current_fiber()->budget -= cost;
    return count;
  });
}

Result<> HostStream::write_vectored(std::span<const Bytes> pieces) {
  return with_turn(handle(), Lane::write, "write", [pieces](StreamHandle& open) { return write_pieces(open, pieces); });
}

Result<> HostStream::write_file(File& file, std::uint64_t offset, std::uint64_t length) {
  const FileUse use(file);
  return with_turn(handle(), Lane::write, "write", [&](StreamHandle& open) {
    if (open.can_send_files() && use.host && file.info_at_open().is_regular) {
      return send_file(open, *use.host, offset, length);
    }
    const auto write = [&](Bytes piece) { return write_pieces(open, std::span(&piece, 1)); };
    return FileRange(file, offset, length).write_to(FunctionWriter{write});
  });
}

Result<> HostStream::close_write() {
  return with_turn(handle(), Lane::control, "close_write", [](StreamHandle& open) { return open.close_write(); });
}

Result<bool> HostStream::wait_readable(Deadline until) {
  return with_turn(handle(), Lane::read, "wait to read", [until](StreamHandle& open) {
    return readable_by(until, [&] { return open.check_readable(); }, [&] { return open.wait_readable(); });
  });
}

Trigger HostStream::when_readable() {
  if (!handle()) return Trigger(Time());
  return handle()->desc().when_readable([open = handle()] {
    return open->is_known_empty() ? fail(Errc::would_block) : allocating([open] { return open->watch_input(); });
  });
}

Result<HangUp> HostStream::wait_for_hang_up(HangUp extent) {
  return with_turn(handle(), Lane::watch, "wait for a hang-up",
                   [extent](StreamHandle& open) { return open.wait_for_hang_up(extent); });
}

void HostStream::abort() {
  if (handle()) handle()->close(true);
}

Result<std::intptr_t> HostStream::native_handle() const { return native_handle_of(handle()); }
bool HostStream::can_abort() const { return handle() && handle()->can_reset(); }
void HostStream::close() { close_handle(handle()); }
void HostStream::set_read_deadline(Deadline deadline) { detail::set_deadline(handle(), Lane::read, deadline); }
void HostStream::set_write_deadline(Deadline deadline) { detail::set_deadline(handle(), Lane::write, deadline); }

Result<Pipe> open_pipe() {
  POLDER_TRY_ASSIGN(auto ends, with_network("open a pipe", {}, [](Network& network) { return network.open_pipe(); }));
  return Pipe{Access::make<HostStream>(std::move(ends.first)), Access::make<HostStream>(std::move(ends.second))};
}

Result<HostStream> open_standard_input() {
  POLDER_TRY_ASSIGN(auto handle, with_network("open standard input", {},
                                              [](Network& network) { return network.open_standard_input(); }));
  return Access::make<HostStream>(std::move(handle));
}

}  // namespace polder
