#pragma once

#include <array>
#include <memory>
#include <optional>
#include <polder/detail/select_cases.hpp>
#include <polder/stream.hpp>
#include <span>

namespace polder {

/// What the `on_` functions and methods return.
template <class Case>
concept SelectCase = requires(Case each) {
  each.describe();
  each.handle(true);
};

/// A case for `select` that is taken if no other is by the deadline. With a deadline of `0s` it is
/// Go's `default`.
template <class Handler>
auto on_deadline(Deadline deadline, Handler handler) {
  return detail::DeadlineCase<Handler>{deadline, std::move(handler)};
}

/// A case that is taken once a read of the stream would not wait, as at its end too. It reads nothing.
/// `handler` gets a `Result<>`, which fails as `Stream::wait_readable` does.
template <class Handler>
auto on_readable(Stream& stream, Handler handler) {
  const auto wait = [&stream](Deadline until) { return stream.wait_readable(until); };
  return detail::ReadyCase<decltype(wait), Handler>{wait, std::move(handler), &stream};
}

/// A case that accepts a client of a `TcpListener` or a `UnixListener`. `handler` gets what `accept` gives. A client
/// that comes while another case is taken stays for the next accept. No other fiber may accept from it meanwhile.
template <class Source, class Handler>
auto on_accept(Source& listener, Handler handler) {
  const auto wait = [&listener](Deadline until) { return listener.wait_for_client(until); };
  auto accept = [&listener, handler = std::move(handler)](const Result<>& ready) mutable {
    return handler(ready ? listener.accept() : fail(ready.error()));
  };
  return detail::ReadyCase<decltype(wait), decltype(accept)>{wait, std::move(accept)};
}

/// The case if `is_on`, and else one that is never taken.
template <SelectCase Inner>
auto when(bool is_on, Inner inner) {
  return detail::SwitchedCase<Inner>{is_on, std::move(inner)};
}

/// Waits until one case can go ahead, does that one alone, and calls its handler. No case that is ready is starved by
/// others, and among channels and tasks each is as likely as another. Returns the handler's error, if it returns
/// one, or `cancelled`. Unless its cases are only channels and times, all that they name must outlast it.
///
///     POLDER_TRY(polder::select(
///         jobs.on_receive([](polder::Result<Job> job) { ... }),
///         polder::on_deadline(5s, [] { ... })));
template <SelectCase... Cases>
  requires(sizeof...(Cases) > 0)
[[nodiscard]] Result<> select(Cases... cases) {
  for (;;) {
    std::array<detail::Transfer, sizeof...(Cases)> transfers{cases.describe()...};
    std::array<detail::Transfer*, 2 * sizeof...(Cases)> scratch{};
    POLDER_TRY_ASSIGN(const std::size_t chosen, detail::ChannelCore::select(transfers, scratch));
    (detail::withdraw(cases), ...);
    std::optional<Result<>> result;
    std::size_t index = 0;
    ((index++ == chosen && detail::confirm(cases) ? void(result = cases.handle(transfers[chosen].served)) : void()),
     ...);
    if (result) return *std::move(result);
  }
}

/// Holds a case of any kind, for a list that is made at run time.
class Case {
 public:
  template <SelectCase Inner>
  Case(Inner inner) : held_(std::make_unique<Holder<Inner>>(std::move(inner))) {}

 private:
  friend Result<> select(std::span<Case> cases);

  struct Held {
    virtual ~Held() = default;
    virtual detail::Transfer describe() = 0;
    virtual void withdraw() = 0;
    virtual bool confirm() = 0;
    virtual Result<> handle(bool served) = 0;
  };

  template <class Inner>
  struct Holder final : Held {
    explicit Holder(Inner given) : inner(std::move(given)) {}
    detail::Transfer describe() override { return inner.describe(); }
    void withdraw() override { detail::withdraw(inner); }
    bool confirm() override { return detail::confirm(inner); }
    Result<> handle(bool served) override { return inner.handle(served); }

    Inner inner;
  };

  std::unique_ptr<Held> held_;
};

/// The same for a list, such as a `std::vector<Case>`. An empty one waits until it is cancelled.
[[nodiscard]] Result<> select(std::span<Case> cases);

}  // namespace polder
