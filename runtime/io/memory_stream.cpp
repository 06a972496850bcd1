#include <algorithm>
#include <array>
#include <polder/allocating.hpp>
#include <polder/memory_stream.hpp>

#include "runtime/io/byte_queue.hpp"
#include "runtime/io/held_turn.hpp"
#include "runtime/io/readable.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

namespace {

using namespace detail;

/// What the two ends share. Index `n` is the end that reads `inboxes[n]` and waits on `descs[n]`.
struct Wire {
  explicit Wire(std::size_t capacity) : inboxes{ByteQueue(capacity), ByteQueue(capacity)} {
    for (std::size_t side = 0; side < descs.size(); ++side) {
      descs[side].mark_as_in_memory();
      inboxes[side].add_listener(descs[side], Lane::read);
      inboxes[side].add_listener(descs[1 - side], Lane::write);
    }
  }

  std::array<PollDesc, 2> descs;
  std::array<ByteQueue, 2> inboxes;
};

class MemoryStream final : public Stream {
 public:
  MemoryStream(std::shared_ptr<Wire> wire, std::size_t side) : wire_(std::move(wire)), side_(side) {}
  MemoryStream(const MemoryStream&) = delete;
  MemoryStream& operator=(const MemoryStream&) = delete;
  ~MemoryStream() override {
    close();
    desc().drain();
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    return in_turn(Lane::read, "read", [&]() -> Result<std::size_t> {
      if (into.empty()) return 0;
      return desc().retry(Lane::read, [&] { return inbox().take(into); });
    });
  }

  Result<> write_vectored(std::span<const Bytes> pieces) override {
    return in_turn(Lane::write, "write", [&]() -> Result<> {
      std::uint64_t total = 0;
      for (Bytes piece : pieces) {
        while (!piece.empty()) {
          const Result<std::size_t> count =
              desc().retry(Lane::write, [&] { return allocating([&] { return outbox().put(piece); }); });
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
    outbox().end();
    return {};
  }

  Result<bool> wait_readable(Deadline until) override {
    const auto check = [this] { return inbox().check_readable(); };
    return in_turn(Lane::read, "wait to read",
                   [&] { return readable_by(until, check, [&] { return desc().retry(Lane::read, check); }); });
  }

  Trigger when_readable() override {
    return desc().when_readable([this] { return inbox().check_readable(); });
  }

  Result<HangUp> wait_for_hang_up(HangUp extent) override {
    return in_turn(Lane::watch, "wait for a hang-up",
                   [&] { return desc().retry(Lane::watch, [&] { return desc().hang_up(extent); }); });
  }

  void close() override { end(false); }
  void abort() override { end(true); }
  [[nodiscard]] bool can_abort() const override { return true; }

  void set_read_deadline(Deadline deadline) override { desc().set_deadline(Lane::read, deadline); }
  void set_write_deadline(Deadline deadline) override { desc().set_deadline(Lane::write, deadline); }

 private:
  PollDesc& desc() { return wire_->descs[side_]; }
  ByteQueue& inbox() { return wire_->inboxes[side_]; }
  ByteQueue& outbox() { return wire_->inboxes[1 - side_]; }

  void end(bool is_cut) {
    close_in_turn(desc(), [&] {
      inbox().end();  // First, so that a peer that has seen the end of the stream cannot write either.
      outbox().end(is_cut);
    });
  }

  template <class Call>
  auto in_turn(Lane lane, std::string_view operation, Call call) -> decltype(call()) {
    Fiber* fiber = current_fiber();
    if (!fiber) return fail_during(operation, Errc::not_in_fiber);
    if (const Status status = desc().take_turn(lane); !status) return fail_during(operation, status.error());
    const HeldTurn turn(desc(), lane);
    const Status status = fiber->checkpoint();
    auto result = status ? call() : fail(status.error());
    if (!result) return fail(result.error().during(operation));
    return result;
  }

  std::shared_ptr<Wire> wire_;
  std::size_t side_;
};

}  // namespace

std::pair<std::unique_ptr<Stream>, std::unique_ptr<Stream>> memory_stream_pair(std::size_t capacity) {
  const auto wire = std::make_shared<Wire>(std::max<std::size_t>(capacity, 1));
  return {std::make_unique<MemoryStream>(wire, 0), std::make_unique<MemoryStream>(wire, 1)};
}

}  // namespace polder
