// `copy` between two streams. It goes through a buffer, which is quicker for small transfers and holds no descriptor.
// While reads fill a large buffer, it splices instead.
#include <polder/fiber.hpp>
#include <polder/stream.hpp>

#include "runtime/io/transfers.hpp"
#include "runtime/io/turn.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t smallest_bulk = std::size_t{32} * 1024;

// After this, it gives the kernel's buffer back.
constexpr std::chrono::milliseconds longest_lull(20);

class Splicer {
 public:
  Splicer(StreamHandle& from, StreamHandle& to) : from_(from), to_(to) {}

  /// Goes on until the input pauses or ends, and leaves it to a plain read to tell which.
  Result<> run() {
    std::unique_ptr<KernelBuffer> buffer;
    if (is_possible_) static_cast<void>(allocating([&] { buffer = from_.network().open_kernel_buffer(); }));
    // Each try costs system calls, so one that finds nothing to be had is the last.
    for (is_possible_ = buffer != nullptr; is_possible_;) {
      POLDER_TRY_ASSIGN(const std::size_t count,
                        with_turn(&from_, Lane::read, "read", [&](StreamHandle&) { return fill(*buffer); }));
      if (count == 0) break;
      POLDER_TRY(with_turn(&to_, Lane::write, "write", [&](StreamHandle&) { return drain(*buffer, count); }));
    }
    return {};
  }

  std::uint64_t total = 0;

 private:
  Result<std::size_t> fill(KernelBuffer& buffer) {
    POLDER_TRY_ASSIGN(const std::intptr_t descriptor, from_.native_handle());
    Result<std::size_t> count = buffer.fill_from(descriptor);
    if (!count && count.error() == Errc::would_block) {
      const Result<> ready = with_timeout(longest_lull, [this] { return from_.wait_readable(); });
      if (!ready && ready.error() != Errc::timed_out) return fail(ready.error());
      if (ready) count = buffer.fill_from(descriptor);
    }
    if (!count) note_breakage(from_, count.error());
    is_possible_ = count || count.error() == Errc::would_block;  // A sandbox may forbid it.
    return count.value_or(0);
  }

  Result<> drain(KernelBuffer& buffer, std::size_t count) {
    POLDER_TRY_ASSIGN(const std::intptr_t descriptor, to_.native_handle());
    current_fiber()->budget -= cost_of(count);
    while (count != 0) {
      const Result<std::size_t> sent =
          to_.desc().retry(Lane::write, [&] { return buffer.drain_to(descriptor, count); });
      if (!sent) note_breakage(to_, sent.error());
      if (!sent) return fail(sent.error());
      count -= *sent;
      total += *sent;
    }
    return {};
  }

  StreamHandle& from_;
  StreamHandle& to_;
  bool is_possible_ = true;
};

}  // namespace

Result<std::uint64_t> copy_between_streams(Stream& from, Stream& to) {
  const auto handle_of = [](Stream& stream, Lane lane) {
    StreamHandle* const handle = stream.host_handle();
    return handle && handle->can_splice(lane) ? handle : nullptr;
  };
  StreamHandle* const source = handle_of(from, Lane::read);
  StreamHandle* const sink = handle_of(to, Lane::write);
  if (!source || !sink) return copy_through_buffer(from, to);

  Splicer splicer(*source, *sink);
  bool is_bulk = false;
  FunctionReader reader{[&](std::span<std::byte> into) -> Result<std::size_t> {
    if (is_bulk) POLDER_TRY(splicer.run());
    Result<std::size_t> count = from.read(into);
    is_bulk = count == into.size() && into.size() >= smallest_bulk;
    return count;
  }};
  const Result<std::uint64_t> copied = copy_through_buffer(reader, to);
  if (!copied) return fail(copied.error().after(copied.error().transferred() + splicer.total));
  return *copied + splicer.total;
}

}  // namespace polder::detail
