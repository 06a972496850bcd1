#include "http/client/upload.hpp"

#include "support/guarded.hpp"

namespace polder::http::detail {

namespace {

// So much of each copy counts with its request's buffers, and a small one never depends on the others.
constexpr std::size_t uncounted_copy = std::size_t{16} * 1024;

}  // namespace

unsigned Upload::attempt() {
  const std::lock_guard guard(mutex_);
  return attempt_;
}

Result<std::size_t> Upload::read(unsigned attempt, std::span<std::byte> into) {
  std::unique_lock guard(mutex_);
  const auto can_go_on = [&] { return attempt != attempt_ || position_ < copy_.size() || !attempt_in_source_; };
  POLDER_TRY(source_has_returned_.wait(guard, can_go_on));
  if (attempt != attempt_) return fail(Errc::closed);
  if (position_ < copy_.size()) {
    const std::size_t count = copy_.copy(reinterpret_cast<char*>(into.data()), into.size(), position_);
    position_ += count;
    return count;
  }
  if (!keeps_ && !copy_.empty()) drop_copy();
  if (end_) return *end_ ? Result<std::size_t>(0) : fail(end_->error());

  attempt_in_source_ = attempt;
  guard.unlock();
  Result<std::size_t> count = support::guarded([&] { return draw(into); });
  guard.lock();
  attempt_in_source_.reset();
  source_has_returned_.notify_all();
  if (count.value_or(0) == 0) end_ = count ? Result<>() : fail(count.error());
  const Result<> kept = keep(into.first(count.value_or(0)));
  if (attempt != attempt_) {
    if (!kept) end_ = kept;
    return fail(Errc::closed);
  }
  // Only now is it sure that no other attempt counts on the copy.
  const std::size_t more = copy_.size() - std::min(copy_.size(), uncounted_copy + counted_);
  if (kept && keeps_ && copy_.size() <= most_kept_ && (more == 0 || memory_.try_take(more))) {
    counted_ += more;
  } else {
    drop_copy();
  }
  position_ = copy_.size();
  return count;
}

Result<std::size_t> Upload::draw(std::span<std::byte> into) {
  POLDER_TRY_ASSIGN(const std::size_t count, request_->body_source(into));
  drawn_ += count;
  const std::optional<std::uint64_t> size = request_->body_size;
  if (count > into.size() || drawn_ > size.value_or(drawn_) || (count == 0 && drawn_ < size.value_or(0)))
    return fail(Errc::invalid_argument, "the body's source did not give as many bytes as body_size says");
  if (count == 0 && request_->trailers) trailers_ = request_->trailers();
  return count;
}

Result<> Upload::keep(Bytes bytes) {
  return allocating([&] {
    if (is_whole_) copy_ += as_text(bytes);
  });
}

void Upload::drop_copy() {
  is_whole_ = false;
  std::string().swap(copy_);
  position_ = 0;
  memory_.give_back(std::exchange(counted_, 0));
}

bool Upload::source_has_failed() {
  const std::lock_guard guard(mutex_);
  return end_ && !*end_;
}

void Upload::stop_keeping() {
  const std::lock_guard guard(mutex_);
  keeps_ = false;
  // An earlier attempt may yet add to it.
  if (!copy_.empty() && position_ == copy_.size() && attempt_in_source_.value_or(attempt_) == attempt_) drop_copy();
}

Upload::Rewind Upload::rewind() {
  const std::lock_guard guard(mutex_);
  const Rewind rewound{is_whole_ && end_.value_or(Result<>()), attempt_in_source_ == attempt_};
  ++attempt_;
  position_ = 0;
  keeps_ = true;
  source_has_returned_.notify_all();
  return rewound;
}

}  // namespace polder::http::detail
