#pragma once

#include <list>
#include <polder/gate.hpp>

#include "websocket/sender.hpp"

namespace polder::websocket::detail {

/// The members of one room. They share it, so either side may be destroyed first.
struct Roster {
  Mutex mutex;
  std::list<Sender*> members;
  std::atomic<bool> compresses = false;  // Once any member has.
};

/// The rooms of one socket. Destroying it waits for the calls under way, and leaves them all.
class Memberships {
 public:
  explicit Memberships(Sender& sender) : sender_(sender) {}
  Memberships(const Memberships&) = delete;
  Memberships& operator=(const Memberships&) = delete;
  ~Memberships();

  [[nodiscard]] Sender& sender() const { return sender_; }

  void join(const std::shared_ptr<Roster>& roster);
  void leave(const Roster& roster);

 private:
  struct Place {
    std::shared_ptr<Roster> roster;
    std::list<Sender*>::iterator entry;
  };

  static void vacate(const Place& place);

  Sender& sender_;
  Gate calls_;
  Mutex mutex_;  // Taken before a roster's.
  std::vector<Place> places_;
};

}  // namespace polder::websocket::detail
