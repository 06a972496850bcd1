#include "http/message/held_output.hpp"

#include <polder/catching.hpp>

#include "http/message/patient_write.hpp"

namespace polder::http::detail {

bool HeldOutput::try_add(Bytes bytes, std::size_t most, Duration write_timeout) {
  const std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn || failure_ || bytes_.size() + bytes.size() >= most) return false;
  const auto run = [this] {
    const auto own_turn = turn_.acquire();
    if (!own_turn) return;
    has_sender_ = false;
    static_cast<void>(send());
  };
  if (!has_sender_) has_sender_ = sender_.spawn(run, {.name = "http output", .inherits = false}).has_value();
  if (!has_sender_ || !allocating([&] { bytes_.append(bytes); })) return false;
  write_timeout_ = write_timeout;
  is_due_ = is_in_use_ = true;
  return true;
}

Result<> HeldOutput::flush() {
  POLDER_TRY_ASSIGN(const auto turn, turn_.acquire());
  POLDER_TRY(send());
  is_in_use_ = false;
  return {};
}

// With the turn held.
Result<> HeldOutput::send() {
  if (failure_) return fail(*failure_);
  if (!is_due_) return {};
  const Result<> written = catching([this] {
    return write_patiently(stream_, write_timeout_, [this](std::uint64_t sent) {
      return stream_.write_all(bytes_.bytes().subspan(static_cast<std::size_t>(sent)));
    });
  });
  bytes_.consume(written ? bytes_.size() : static_cast<std::size_t>(written.error().transferred()));
  is_due_ = !written;
  if (written) return {};
  if (written.error() != Errc::cancelled) failure_ = written.error().after(0);
  return fail(written.error().after(0));
}

}  // namespace polder::http::detail
