#include "posix/wasm/descriptors/stream_end.hpp"

namespace polder::detail::posix {

long StreamEnd::read(Message& into) {
  if (input_.empty() && !input_has_ended_) return into.pieces.size() == 0 ? 0 : -EAGAIN;
  if (input_.empty()) return take_error();
  if (into.flags & MSG_PEEK) {
    const bool lacks_some = input_.size() < std::min(into.pieces.size(), capacity / 2) && !input_has_ended_;
    return (into.flags & MSG_WAITALL) && lacks_some ? -EAGAIN : static_cast<long>(into.pieces.fill(input_.bytes()));
  }
  const bool was_full = input_.size() + PIPE_BUF > capacity;
  const std::size_t count = into.pieces.fill(input_.bytes());
  input_.consume(count);
  if (was_full) on_room();
  return static_cast<long>(count);
}

long StreamEnd::write(Message& from) {
  if (output_has_ended_) return error != 0 ? take_error() : -EPIPE;
  if (from.pieces.size() == 0) return 0;
  if (!has_room()) return -EAGAIN;
  const std::size_t count = std::min(from.pieces.size(), room());
  put(from.pieces, count);
  return static_cast<long>(count);
}

int StreamEnd::events(int /*wanted*/) {
  int events = 0;
  if (!input_.empty() || input_has_ended_) events |= POLLIN;
  if (has_room() || output_has_ended_) events |= POLLOUT;
  if (input_has_ended_) events |= POLLRDHUP;
  if (input_has_ended_ && output_has_ended_) events |= POLLHUP;
  if (error != 0) events |= POLLERR;
  return events;
}

int StreamEnd::shut_down(bool reading, bool writing) {
  input_has_ended_ |= reading;
  output_has_ended_ |= writing;
  on_shut_down();
  notify(events(0));
  return 0;
}

void StreamEnd::end_input(int failure) {
  input_has_ended_ = true;
  if (failure != 0) {
    output_has_ended_ = true;
    error = failure;
  }
  notify(events(0));
}

namespace {

/// Its other end is in this process.
class LocalEnd final : public StreamEnd {
 public:
  LocalEnd(mode_t kind, int access) : StreamEnd(AF_UNIX, SOCK_STREAM, kind, access) { peer.emplace(); }
  ~LocalEnd() override { release(); }

  static std::pair<Shared, Shared> join(const std::shared_ptr<LocalEnd>& first,
                                        const std::shared_ptr<LocalEnd>& second) {
    first->other_ = second.get();
    second->other_ = first.get();
    return {first, second};
  }

  int events(int wanted) override {
    const int all = StreamEnd::events(wanted);
    if (file_type == S_IFSOCK) return all;
    if ((flags & O_ACCMODE) == O_WRONLY) return (all & POLLOUT) | (other_ ? 0 : POLLERR);
    return (input_.empty() ? 0 : POLLIN) | (other_ ? 0 : POLLHUP);
  }

 private:
  [[nodiscard]] std::size_t room() const override { return other_ ? capacity - other_->input_.size() : 0; }

  void put(Pieces& from, std::size_t count) override {
    from.move_to(other_->input_, count);
    other_->notify(POLLIN);
  }

  void on_room() override {
    if (other_) other_->notify(POLLOUT);
  }

  void on_shut_down() override {
    if (!other_) return;
    other_->input_has_ended_ |= output_has_ended_;
    other_->output_has_ended_ |= input_has_ended_;
    other_->notify(other_->events(0));
  }

  int release() override {
    if (!other_) return 0;
    other_->other_ = nullptr;
    input_has_ended_ = output_has_ended_ = true;
    on_shut_down();
    other_ = nullptr;
    return 0;
  }

  LocalEnd* other_ = nullptr;
};

}  // namespace

std::pair<Shared, Shared> make_stream_pair() {
  return LocalEnd::join(std::make_shared<LocalEnd>(S_IFSOCK, O_RDWR), std::make_shared<LocalEnd>(S_IFSOCK, O_RDWR));
}

std::pair<Shared, Shared> make_pipe() {
  return LocalEnd::join(std::make_shared<LocalEnd>(S_IFIFO, O_RDONLY), std::make_shared<LocalEnd>(S_IFIFO, O_WRONLY));
}

}  // namespace polder::detail::posix
