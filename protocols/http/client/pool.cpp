#include "http/client/pool.hpp"

#include <polder/catching.hpp>
#include <polder/fiber.hpp>

#include "http/host/host_http.hpp"
#include "support/guarded.hpp"
#include "support/scope_exit.hpp"

namespace polder::http::detail {

namespace {

// A request that has heard nothing for less than this says little about its connection.
constexpr std::chrono::seconds telling_silence(1);

constexpr std::chrono::milliseconds shortest_pause(10);

}  // namespace

Result<std::unique_ptr<Transfer>> Pool::start_transfer(const Need& need) {
  if (is_cancelled()) return fail(Errc::cancelled);
  if (sends_through_host(options)) return start_transfer_by_host(need.url, options);
  Search search{need, need.url.origin()};
  // An idle connection may lead to a proxy, which passes on an upgrade only through a tunnel.
  const bool takes_idle = need.allows_http1() && !need.is_fresh && !need.upgrades;
  if (need.allows_http2()) {
    Held guard(lock_);
    POLDER_TRY_ASSIGN(auto transfer, take_shared(guard, search));
    if (transfer) return transfer;
  }
  if (takes_idle) {
    POLDER_TRY_ASSIGN(auto transfer, take_idle(search.destination));
    if (transfer) return transfer;
  }
  if (!need.allows_http2()) return connect_alone(need);
  for (Held guard(lock_);;) {
    for (const auto step : {&Pool::take_shared, &Pool::join_or_lead_dial}) {
      POLDER_TRY_ASSIGN(auto transfer, (this->*step)(guard, search));
      if (transfer) return transfer;
    }
  }
}

// Gives null, with the lock held, if no connection has room.
Result<std::unique_ptr<Transfer>> Pool::take_shared(Held& guard, Search& search) {
  for (;;) {
    Shared link = std::exchange(search.candidate, nullptr);
    if (!link) {
      link = shared_.pop_newest(search.destination);
      if (!link) return nullptr;
      link->is_pooled = false;
    }
    const SharedLink::State state = link->state();
    const bool may_have_room = state == SharedLink::State::ready || state == SharedLink::State::unsure;
    if (may_have_room && !link->is_pooled && shared_.size() < options.max_idle_connections) {
      Shared kept = link;
      shared_.push(kept, Clock::now());
      link->is_pooled = true;
    }
    guard.unlock();
    if (state == SharedLink::State::unsure) POLDER_TRY(link->wait_until_sure());
    if (may_have_room) {
      if (auto transfer = try_transfer(*link)) return transfer;
    }
    if (const std::size_t capacity = link->capacity(); capacity != 0) search.capacity = capacity;
    link.reset();
    guard.lock();
  }
}

// Requests share a dial, as many as its connection will take. Gives null, with the lock held, to have them look again.
Result<std::unique_ptr<Transfer>> Pool::join_or_lead_dial(Held& guard, Search& search) {
  const auto newest = dials_.find(search.destination);
  if (newest == dials_.end() || newest->second->callers >= search.capacity) return lead_dial(guard, search);
  const std::shared_ptr<Dial> dial = newest->second;
  ++dial->callers;
  guard.unlock();
  const Result<> waited = dial->over.wait();
  guard.lock();
  --dial->callers;
  POLDER_TRY(Result<>(waited));
  search.candidate = dial->link.lock();
  if (dial->failure) return fail(*dial->failure);
  if (!dial->speaks_http1) return nullptr;
  guard.unlock();
  return connect_alone(search.need);
}

Result<std::unique_ptr<Transfer>> Pool::lead_dial(Held& guard, const Search& search) {
  const auto dial = std::make_shared<Dial>();
  dials_[search.destination] = dial;
  guard.unlock();
  auto transfer = support::guarded([&] { return connect_alone(search.need, dial.get()); });
  if (!transfer && transfer.error() != Errc::cancelled) dial->failure = transfer.error();

  const std::lock_guard held(lock_);
  if (const auto newest = dials_.find(search.destination); newest != dials_.end() && newest->second == dial)
    dials_.erase(newest);
  dial->over.set();
  return transfer;
}

Result<std::unique_ptr<Transfer>> Pool::connect_alone(const Need& need, Dial* dial) {
  POLDER_TRY_ASSIGN(NewConnection made, connect(need, options, proxies_));
  if (dial) dial->speaks_http1 = made.http1 != nullptr;
  if (made.http1) return transfer_over(std::move(made.http1), this);
  std::unique_ptr<Transfer> transfer = try_transfer(*made.http2);
  if (dial) dial->link = made.http2;
  keep_shared(std::move(made.http2));
  return transfer;
}

std::unique_ptr<Transfer> Pool::try_transfer(SharedLink& link) {
  return link.try_transfer([this](Shared used) { keep_shared(std::move(used)); });
}

void Pool::keep_shared(Shared link) {
  Held guard(lock_);
  if (link->is_pooled || link->state() == SharedLink::State::spent) return;
  SharedLink& kept = *link;
  shared_.push(link, Clock::now());
  kept.is_pooled = true;
  start_reaper();
  close_all(guard, [this] {
    Shared surplus = shared_.size() > options.max_idle_connections ? shared_.pop_oldest() : nullptr;
    if (surplus) surplus->is_pooled = false;
    return surplus;
  });
}

// The one that was used last. Whatever a server has said out of turn would pass for the next response.
Result<std::unique_ptr<Transfer>> Pool::take_idle(const std::string& destination) {
  for (;;) {
    Held guard(lock_);
    std::unique_ptr<Link> link = idle_.pop_newest(destination);
    guard.unlock();
    if (!link) return nullptr;
    link->taken_at = Clock::now();
    if (link->taken_at - *link->idle_since >= options.idle_timeout.value()) continue;
    const Result<bool> is_quiet = link->is_quiet();
    if (!is_quiet) {
      give_back(std::move(link));
      return fail(is_quiet.error());
    }
    if (*is_quiet) return transfer_over(std::move(link), this);
  }
}

void Pool::give_back(std::unique_ptr<Link> link) {
  Held guard(lock_);
  idle_.push(link, link->idle_since.emplace(Clock::now()));
  start_reaper();
  close_all(guard, [this] { return idle_.size() > options.max_idle_connections ? idle_.pop_oldest() : nullptr; });
}

// If a balancer has forgotten that connection, it has forgotten those that were idle beside it too.
void Pool::note_silence(const Link& link) {
  if (Clock::now() - link.taken_at < telling_silence) return;
  Held guard(lock_);
  close_all(guard, [&] { return idle_.pop_older(link.destination, link.taken_at); });
}

template <class Pop>
void Pool::close_all(Held& guard, Pop pop) {
  while (auto connection = pop()) {
    guard.unlock();
    connection.reset();
    guard.lock();
  }
}

// Without it, as outside a fiber, a connection is closed when a request finds it too old.
void Pool::start_reaper() {
  if (!has_reaper_)
    has_reaper_ = reaper_.spawn([this] { reap(); }, {.name = "http pool", .inherits = false}).has_value();
}

bool Pool::has_expired(Time added) const {
  return added != Time::max() && Clock::now() - added >= options.idle_timeout.value();
}

// An HTTP/2 connection ends by itself when it is idle, and this only forgets it.
void Pool::reap() {
  Held guard(lock_);
  const support::ScopeExit leave([this] { has_reaper_ = false; });
  do {
    const Time now = Clock::now();
    const Clock::duration age = now - std::min({idle_.oldest_time(), shared_.oldest_time(), now});
    const Clock::duration pause = std::max<Clock::duration>(options.idle_timeout.value() - age, shortest_pause);
    guard.unlock();
    const Result<> slept = sleep(pause);
    guard.lock();
    if (!slept) return;
    close_all(guard, [this] { return has_expired(idle_.oldest_time()) ? idle_.pop_oldest() : nullptr; });
    for (std::size_t left = shared_.size(); left != 0 && has_expired(shared_.oldest_time()); --left) {
      Shared link = shared_.pop_oldest();
      link->is_pooled = false;
      guard.unlock();
      static_cast<void>(catching([&] { keep_shared(std::move(link)); }));
      guard.lock();
    }
  } while (idle_.size() + shared_.size() != 0);
}

}  // namespace polder::http::detail
