#include <algorithm>
#include <array>
#include <deque>
#include <mutex>
#include <polder/memory_stream.hpp>

#include "runtime/io/poll_desc.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

namespace {

using namespace detail;

/// What the two ends share. Index `n` is the end that reads `inboxes[n]` and waits on `descs[n]`.
struct Wire {
  struct Inbox {
    std::deque<std::byte> bytes;
    bool writer_left = false;
    bool reader_left = false;
  };

  std::array<PollDesc, 2> descs;
  std::size_t capacity = 0;
  platform::Mutex mutex;
  std::array<Inbox, 2> inboxes;
};

class MemoryStream final : public Stream {
 public:
  MemoryStream(std::shared_ptr<Wire> wire, std::size_t side) : wire_(std::move(wire)), side_(side) {}
  MemoryStream(const MemoryStream&) = delete;
  MemoryStream& operator=(const MemoryStream&) = delete;
  ~MemoryStream() override { close(); }

  Result<std::size_t> read(std::span<std::byte> into) override {
    return in_turn(Lane::read, "read", [&]() -> Result<std::size_t> {
      if (into.empty()) return 0;
      return desc().retry(Lane::read, [&] { return take(into); });
    });
  }

  Result<> write_vectored(std::span<const Bytes> pieces) override {
    return in_turn(Lane::write, "write", [&]() -> Result<> {
      std::uint64_t total = 0;
      for (Bytes piece : pieces) {
        while (!piece.empty()) {
          const Result<std::size_t> count = desc().retry(Lane::write, [&] { return put(piece); });
          if (!count) return fail(count.error().after(total));
          total += *count;
          piece = piece.subspan(*count);
        }
      }
      return {};
    });
  }

  Result<> close_write() override {
    if (!desc().check(Lane::control)) return fail_during("close_write", Errc::closed);
    leave(false);
    return {};
  }

  void close() override {
    // As in `Handle::close`, this turn keeps a call that it wakes from destroying the stream meanwhile.
    PollDesc& own = desc();
    own.force_turn(Lane::control);
    own.close_transfers();
    leave(true);
    own.end_turn(Lane::control);
  }

  void set_read_deadline(Deadline deadline) override { desc().set_deadline(Lane::read, deadline); }
  void set_write_deadline(Deadline deadline) override { desc().set_deadline(Lane::write, deadline); }

 private:
  PollDesc& desc() { return wire_->descs[side_]; }
  PollDesc& peer_desc() { return wire_->descs[1 - side_]; }

  template <class Call>
  auto in_turn(Lane lane, std::string_view operation, Call call) -> decltype(call()) {
    Fiber* fiber = current_fiber();
    if (!fiber) return fail_during(operation, Errc::not_in_fiber);
    PollDesc& own = desc();
    if (const Status status = own.take_turn(lane); !status) return fail_during(operation, status.error());
    const Status status = fiber->checkpoint();
    auto result = status ? call() : fail(status.error());
    own.end_turn(lane);
    if (!result) return fail(result.error().during(operation));
    return result;
  }

  Result<std::size_t> take(std::span<std::byte> into) {
    WakeList woken;
    const std::lock_guard guard(wire_->mutex);
    Wire::Inbox& inbox = wire_->inboxes[side_];
    if (inbox.bytes.empty() && !inbox.writer_left) return fail(Errc::would_block);
    const std::size_t count = std::min(into.size(), inbox.bytes.size());
    const auto end = inbox.bytes.begin() + static_cast<std::ptrdiff_t>(count);
    std::copy(inbox.bytes.begin(), end, into.begin());
    inbox.bytes.erase(inbox.bytes.begin(), end);
    peer_desc().notify({.write = true}, woken);
    return count;
  }

  Result<std::size_t> put(Bytes bytes) {
    WakeList woken;
    const std::lock_guard guard(wire_->mutex);
    Wire::Inbox& inbox = wire_->inboxes[1 - side_];
    if (inbox.reader_left || inbox.writer_left) return fail(Errc::broken_pipe);
    bytes = bytes.first(std::min(bytes.size(), wire_->capacity - inbox.bytes.size()));
    if (bytes.empty()) return fail(Errc::would_block);
    inbox.bytes.insert(inbox.bytes.end(), bytes.begin(), bytes.end());
    peer_desc().notify({.read = true}, woken);
    return bytes.size();
  }

  void leave(bool both_directions) {
    WakeList woken;
    const std::lock_guard guard(wire_->mutex);
    wire_->inboxes[1 - side_].writer_left = true;
    if (both_directions) wire_->inboxes[side_].reader_left = true;
    peer_desc().notify({.read = true, .write = true}, woken);
    desc().notify({.write = true}, woken);
  }

  std::shared_ptr<Wire> wire_;
  std::size_t side_;
};

}  // namespace

std::pair<std::unique_ptr<Stream>, std::unique_ptr<Stream>> memory_stream_pair(std::size_t capacity) {
  const auto wire = std::make_shared<Wire>();
  wire->capacity = std::max<std::size_t>(capacity, 1);
  for (PollDesc& desc : wire->descs) desc.mark_as_in_memory();
  return {std::make_unique<MemoryStream>(wire, 0), std::make_unique<MemoryStream>(wire, 1)};
}

}  // namespace polder
