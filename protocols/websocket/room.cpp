#include <algorithm>
#include <polder/allocating.hpp>
#include <polder/fiber.hpp>

#include "http/message/gzip.hpp"
#include "websocket/membership.hpp"

namespace polder::websocket {

using namespace detail;
using http::detail::widest_window;

namespace {

// Once a member has gathered so much, a broadcast lets the senders run. Or a loop would overrun those who keep up.
constexpr std::size_t largest_burst = std::size_t{64} * 1024;

}  // namespace

Memberships::~Memberships() {
  calls_.drain();
  for (const Place& place : places_) vacate(place);
}

void Memberships::vacate(const Place& place) {
  const std::lock_guard guard(place.roster->mutex);
  place.roster->members.erase(place.entry);
}

void Memberships::join(const std::shared_ptr<Roster>& roster) {
  const Gate::Hold call(calls_);
  const std::lock_guard own(mutex_);
  if (std::ranges::count(places_, roster, &Place::roster) != 0) return;
  std::list<Sender*> entry{&sender_};
  places_.push_back({roster, entry.begin()});
  const std::lock_guard guard(roster->mutex);
  roster->members.splice(roster->members.end(), entry);
  if (sender_.window_bits() == widest_window) roster->compresses = true;
}

void Memberships::leave(const Roster& roster) {
  const Gate::Hold call(calls_);
  const std::lock_guard own(mutex_);
  const auto place = std::ranges::find_if(places_, [&](const Place& each) { return each.roster.get() == &roster; });
  if (place == places_.end()) return;
  vacate(*place);
  places_.erase(place);
}

Room::Room(std::size_t max_backlog) : roster_(std::make_shared<Roster>()), max_backlog_(max_backlog) {}

Result<> Room::join(Socket& socket) {
  if (socket.memberships().sender().masks())
    return fail(Errc::invalid_argument, "a room takes only a server's sockets");
  return allocating([&] { socket.memberships().join(roster_); });
}

void Room::leave(Socket& socket) { socket.memberships().leave(*roster_); }

std::size_t Room::size() const {
  const std::lock_guard guard(roster_->mutex);
  return roster_->members.size();
}

Result<> Room::broadcast(std::string_view data, Kind kind, const Socket* except) {
  if (!in_fiber()) return fail(Error(Errc::not_in_fiber).during("broadcast"));
  POLDER_TRY_ASSIGN(const Opcode opcode, opcode_for(data, kind));
  const Sender* const left_out = except ? &except->memberships().sender() : nullptr;
  const std::shared_ptr<Roster> roster = roster_;
  const std::size_t most = max_backlog_;
  const auto frame_with = [&](int bits) {
    return allocating([&] { return Sender::frame_for_all(opcode, data, bits); });
  };
  POLDER_TRY_ASSIGN(const SharedFrame plain, frame_with(0));
  POLDER_TRY_ASSIGN(const SharedFrame compressed, roster->compresses ? frame_with(widest_window) : plain);
  bool ends_burst = false;
  {
    POLDER_TRY_ASSIGN(const auto guard, roster->mutex.acquire());
    for (Sender* member : roster->members) {
      if (member == left_out) continue;
      const SharedFrame& frame = member->window_bits() == widest_window ? compressed : plain;
      ends_burst |= member->queue(frame, most) > std::min(largest_burst, most / 2);
    }
  }
  if (ends_burst) static_cast<void>(yield());
  return {};
}

}  // namespace polder::websocket
