#include "websocket/sender.hpp"

#include <polder/fiber.hpp>

#include "support/guarded.hpp"

namespace polder::websocket::detail {

namespace {

constexpr std::size_t largest_frame = std::size_t{64} * 1024;
constexpr std::size_t head_of_largest_frame = 10;  // With no mask.
constexpr std::size_t frames_per_write = 16;       // With one, a large message costs nearly twice the CPU.

// Up to this, copying a payload behind its head costs less than a write of two pieces.
constexpr std::size_t largest_copied = 4096;

// RFC 6455 lets one pong answer all the pings before it, so a flood of them costs no more memory than this.
constexpr std::size_t most_pongs = 64;

// What `send` may hold, where it holds any.
constexpr std::size_t most_held = std::size_t{16} * 1024;

// A frame counts with its place in the queue, so that tiny ones are bounded too.
std::size_t weight_of(const SharedFrame& frame) { return frame->size() + 2 * sizeof frame; }

std::unexpected<Error> closed_socket() { return fail(Errc::closed, "the WebSocket is closed"); }

}  // namespace

void Sender::drop() {
  is_open_ = false;
  stream_.close();
}

Result<FrameHead> Sender::head_for(Opcode opcode, std::string_view payload, bool is_final) const {
  FrameHead head{opcode, is_final, payload.size()};
  if (masks_ && !support::fill_with_entropy(std::as_writable_bytes(std::span(head.mask.emplace()))))
    return fail(Errc::io_error, "the host gives no random bytes");
  return head;
}

Result<SharedFrame> Sender::frame_for_all(Opcode opcode, std::string_view data, int window_bits) {
  std::string room;
  POLDER_TRY(deflate_message(opcode, data, window_bits, room));
  auto frames = std::make_shared<std::string>();
  frames->reserve(data.size() + (1 + data.size() / largest_frame) * head_of_largest_frame);
  for (bool is_final = false; !is_final; opcode = Opcode::continuation) {
    const std::string_view payload = data.substr(0, largest_frame);
    data.remove_prefix(payload.size());
    is_final = data.empty();
    append_frame(*frames, {opcode, is_final, payload.size()}, payload);
  }
  return frames;
}

Result<> Sender::send(Opcode opcode, std::string_view data) {
  POLDER_TRY_ASSIGN(const auto turn, turn_.acquire());
  std::string room;
  POLDER_TRY(deflate_message(opcode, data, window_bits_, room));
  if (support::delays_small_writes() && in_fiber() && backlog_ + data.size() < most_held) return hold(opcode, data);
  POLDER_TRY(send_queued());
  for (;; opcode = Opcode::continuation) {
    Result<> sent = send_fragments(opcode, data);
    if (!sent && opcode == Opcode::continuation && is_open_) drop();
    if (!sent || data.empty()) return sent;
  }
}

Result<> Sender::hold(Opcode opcode, std::string_view data) {
  if (!is_open_) return closed_socket();
  POLDER_TRY_ASSIGN(const FrameHead head, head_for(opcode, data, true));
  const auto frame = std::make_shared<std::string>();
  append_frame(*frame, head, data);
  return queue(frame, SIZE_MAX) != 0 ? Result<>() : fail(Errc::out_of_memory);
}

// Takes the first few frames' worth from `data`.
Result<> Sender::send_fragments(Opcode opcode, std::string_view& data) {
  POLDER_TRY_ASSIGN(const auto wire, wire_.acquire());
  if (!is_open_) return closed_socket();
  POLDER_TRY(send_control());
  return data.size() <= largest_frame ? write_frame(opcode, std::exchange(data, {})) : write_several(opcode, data);
}

// Out of line, so that only a large message deepens its fiber's stack.
[[gnu::noinline]] Result<> Sender::write_several(Opcode opcode, std::string_view& data) {
  std::array<std::string, frames_per_write> starts;
  std::array<Bytes, 2 * frames_per_write> pieces;
  std::size_t count = 0;
  for (std::string_view rest = data; count < frames_per_write && !rest.empty();
       ++count, opcode = Opcode::continuation) {
    const std::string_view payload = rest.substr(0, largest_frame);
    rest.remove_prefix(payload.size());
    POLDER_TRY_ASSIGN(const FrameHead head, head_for(opcode, payload, rest.empty()));
    append_frame(starts[count], head, masks_ ? payload : "");
    pieces[2 * count] = as_bytes(starts[count]);
    pieces[2 * count + 1] = as_bytes(masks_ ? "" : payload);
  }
  POLDER_TRY_ASSIGN(const std::size_t written, write(std::span(pieces).first(2 * count)));
  data.remove_prefix(std::min(data.size(), written / 2 * largest_frame));
  return {};
}

Result<> Sender::send_close(std::string_view payload) {
  const Result<> flushed = backlog_ != 0 && is_open_ ? flush() : Result<>();
  is_open_ = false;
  if (!flushed && flushed.error() != Errc::closed) return flushed;
  has_control_.set();  // So that a large message gives way.
  POLDER_TRY_ASSIGN(const auto wire, wire_.acquire());
  if (has_sent_close_) return {};
  POLDER_TRY(send_control());
  has_sent_close_ = true;
  return write_frame(Opcode::close, payload);
}

Result<> Sender::flush() {
  POLDER_TRY_ASSIGN(const auto turn, turn_.acquire());
  return send_queued();
}

std::size_t Sender::queue(const SharedFrame& frame, std::size_t most) {
  const std::lock_guard guard(notes_);
  if (!is_open_) return 0;
  const std::size_t backlog = backlog_;
  const bool has_room = backlog == 0 || backlog + weight_of(frame) <= most;
  if (has_room && start_background() && allocating([&] { queued_.push_back(frame); }))
    return backlog_ += weight_of(frame);
  overrun_ = has_room ? Errc::out_of_memory : Errc::limit_reached;
  is_open_ = false;
  // Closing may wait, so that is left to the fibers which these two wake.
  background_.cancel();
  stream_.set_read_deadline(Time());
  return 0;
}

void Sender::queue_ping(std::string payload) {
  const std::lock_guard guard(notes_);
  control_.ping = std::move(payload);
  announce_control();
}

void Sender::queue_pong(std::string payload) {
  const std::lock_guard guard(notes_);
  control_.pongs.push_back(std::move(payload));
  while (control_.pongs.size() > most_pongs) control_.pongs.pop_front();
  announce_control();
}

// With `notes_` held.
void Sender::announce_control() {
  has_control_.set();
  static_cast<void>(start_background());
}

// With `notes_` held. The fiber takes a stack only when it runs, so a broadcast to many needs few of them.
bool Sender::start_background() {
  if (!has_background_) {
    has_background_ = background_
                          .spawn_when(Trigger(Time()), [this] { send_in_background(); },
                                      {.name = "websocket sender", .inherits = false})
                          .has_value();
  }
  return has_background_;
}

void Sender::send_in_background() {
  for (bool has_more = true; has_more;) {
    const Result<> sent = support::guarded([this]() -> Result<> {
      if (backlog_ != 0) POLDER_TRY(flush());
      if (!has_control_.is_set()) return {};
      POLDER_TRY_ASSIGN(const auto wire, wire_.acquire());
      return send_control();
    });
    if (!sent && (overrun() != Errc{} || sent.error() == Errc::out_of_memory || sent.error() == Errc::exception))
      drop();
    const std::lock_guard guard(notes_);
    has_more = has_background_ = sent && (has_control_.is_set() || backlog_ != 0);
  }
}

// With the turn held. Sends what has been queued so far, and joins small frames into one write.
Result<> Sender::send_queued() {
  for (bool is_last = false; backlog_ != 0 && !is_last;) {
    is_last = taken_.empty();
    if (is_last) {
      const std::lock_guard guard(notes_);
      taken_.swap(queued_);
    }
    while (sent_of_taken_ < taken_.size()) {
      const std::span rest = std::span(taken_).subspan(sent_of_taken_);
      std::size_t count = 1;
      std::size_t size = rest.front()->size();
      while (count < rest.size() && size + rest[count]->size() <= largest_frame) size += rest[count++]->size();
      std::string joined;
      if (count > 1) joined.reserve(size);
      for (const SharedFrame& frame : rest.first(count > 1 ? count : 0)) joined += *frame;
      POLDER_TRY(send_framed(count > 1 ? joined : *rest.front()));
      std::size_t weight = 0;
      for (SharedFrame& frame : rest.first(count)) weight += weight_of(std::exchange(frame, {}));
      backlog_ -= weight;
      sent_of_taken_ += count;
    }
    taken_ = std::vector<SharedFrame>();
    sent_of_taken_ = 0;
  }
  return {};
}

// Small frames that are joined, or one message's. Control frames go between those of a large one.
Result<> Sender::send_framed(std::string_view frames) {
  for (bool has_begun = false; !frames.empty(); has_begun = true) {
    const std::string_view part = frames.substr(0, head_of_largest_frame + largest_frame);
    const auto wire = wire_.acquire();
    Result<> sent = !wire ? fail(wire.error()) : !is_open_ ? closed_socket() : send_control();
    if (sent) sent = write_whole(as_bytes(part));
    if (!sent && has_begun && is_open_) drop();
    if (!sent) return sent;
    frames.remove_prefix(part.size());
  }
  return {};
}

// With the wire held. A frame whose write is cancelled before it starts is queued again.
Result<> Sender::send_control() {
  if (!has_control_.is_set()) return {};
  std::unique_lock guard(notes_);
  has_control_.reset();
  Control taken = std::exchange(control_, {});
  guard.unlock();
  if (has_sent_close_) return {};
  Result<> sent;
  while (sent && !taken.pongs.empty()) {
    sent = write_frame(Opcode::pong, taken.pongs.front());
    if (sent) taken.pongs.pop_front();
  }
  if (sent && taken.ping) sent = write_frame(Opcode::ping, *taken.ping);
  if (sent || !is_open_) return sent;
  guard.lock();
  if (!control_.ping) control_.ping = std::move(taken.ping);
  control_.pongs.splice(control_.pongs.begin(), taken.pongs);
  has_control_.set();
  return sent;
}

Result<> Sender::write_frame(Opcode opcode, std::string_view payload) {
  POLDER_TRY_ASSIGN(const FrameHead head, head_for(opcode, payload, true));
  std::string frame;
  const bool is_copied = masks_ || payload.size() <= largest_copied;
  append_frame(frame, head, is_copied ? payload : "");
  std::array pieces{as_bytes(frame), as_bytes(payload)};
  POLDER_TRY(write(std::span(pieces).first(is_copied ? 1 : 2)));
  return {};
}

Result<> Sender::write_whole(Bytes frames) {
  POLDER_TRY(write({&frames, 1}));
  return {};
}

// With the wire held. It goes on after each timeout in which a frame's worth has left. Several frames are two pieces
// each, and it stops after the one in which a control frame has found it waiting. It gives how many pieces it wrote.
Result<std::size_t> Sender::write(std::span<Bytes> pieces) {
  const auto attempt = [&] { return stream_.write_vectored(pieces); };
  const auto when = [this] { return has_control_.when_set(); };
  const auto watch = [this] { return has_control_.wait(); };
  for (bool may_give_way = pieces.size() > 2, has_begun = false;; has_begun = true) {
    stream_.set_write_deadline(write_timeout_);
    const Result<> written = may_give_way ? with_watcher(when, watch, attempt) : attempt();
    if (written) return pieces.size();
    auto sent = static_cast<std::size_t>(written.error().transferred());
    const bool gives_way = may_give_way && written.error() == Errc::cancelled && !is_cancelled();
    if (!gives_way && (written.error() != Errc::timed_out || sent < largest_frame)) {
      if (written.error() != Errc::cancelled || sent != 0 || has_begun) drop();
      return fail(written.error());
    }
    std::size_t index = 0;
    for (; index + 1 < pieces.size() && sent >= pieces[index].size(); ++index)
      sent -= std::exchange(pieces[index], {}).size();
    pieces[index] = pieces[index].subspan(sent);
    if (gives_way) pieces = pieces.first(index / 2 * 2 + 2);
    may_give_way &= !gives_way;
  }
}

}  // namespace polder::websocket::detail
