// Calls between the program and its page. `web/host/calls.js` is the other end.
#include <algorithm>
#include <memory>
#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/inspect.hpp>
#include <polder/limited_group.hpp>
#include <polder/page.hpp>

#include "backends/browser/imports.hpp"
#include "runtime/io/poll_desc.hpp"

namespace polder {

using namespace detail;
using page::Value;

namespace {

template <class Container>
Container take_bytes(host::Id id, double size) {
  Container bytes(static_cast<std::size_t>(size), {});
  host::take_value(id, bytes.data());
  return bytes;
}

Value take_value(host::Id id) {
  double number = 0;
  const auto kind = host::peek_value(id, &number);
  if (kind == host::Kind::string) return take_bytes<std::string>(id, number);
  if (kind == host::Kind::bytes) return take_bytes<std::vector<std::byte>>(id, number);
  std::int64_t bigint = 0;
  host::take_value(id, &bigint);
  if (kind == host::Kind::bigint) return bigint;
  if (kind == host::Kind::number) return number;
  return kind == host::Kind::boolean ? Value(number != 0) : Value();
}

void put_value(host::Id id, const Value& value) {
  const auto put = [&]<class Held>(const Held& held) {
    const auto kind = static_cast<host::Kind>(value.index());
    if constexpr (requires { held.data(); }) {
      host::put_value(id, kind, held.data(), held.size());
    } else {
      host::put_value(id, kind, &held, sizeof held);
    }
  };
  std::visit(put, value);
}

/// One call in either direction, or the place where the page's calls arrive.
class Port {
 public:
  explicit Port(host::Id id) : id_(id) { host::watch(id_, &desc_); }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() { host::close(id_, false); }

  Result<host::Id> accept() {
    return desc_.retry(Lane::read, [] { return host::to_id(host::accept_call()); });
  }

  Result<> wait_for_answer() {
    return desc_.retry(Lane::read, [this] { return ready_if(host::count_values(id_) != 0); });
  }

  Result<> wait_for_abort() {
    return desc_.retry(Lane::read, [this] { return ready_if(is_aborted()); });
  }

  Trigger when_aborted() {
    return desc_.when_readable([this] { return ready_if(is_aborted()); });
  }

  [[nodiscard]] bool is_aborted() const { return host::is_aborted(id_); }

  [[nodiscard]] std::vector<Value> take_values() const {
    std::vector<Value> values(host::count_values(id_));
    for (Value& value : values) value = take_value(id_);
    return values;
  }

  void send(std::span<const Value> values) const {
    for (const Value& value : values) put_value(id_, value);
    host::send_message(id_);
  }

 private:
  static Result<> ready_if(bool is_ready) { return is_ready ? Result<>() : fail(Errc::would_block); }

  host::Id id_;
  PollDesc desc_;
};

Result<> check_for_page() {
  if (!in_fiber()) return fail(Errc::not_in_fiber);
  if (is_simulated()) return fail(Errc::not_supported, "a simulation has no page");
  return is_cancelled() ? fail(Errc::cancelled) : Result<>();
}

void answer(Port& port, const page::Export& function) {
  if (port.is_aborted()) return;
  const auto call = [&] { return catching([&] { return allocating([&] { return function(port.take_values()); }); }); };
  Result<Value> result = with_watcher([&] { return port.when_aborted(); }, [&] { return port.wait_for_abort(); }, call);
  static_cast<void>(allocating([&] {
    std::array<Value, 2> outcome{result.has_value()};
    if (result) outcome[1].swap(*result);
    if (!result) outcome[1] = result.error().during(function.name()).message();
    port.send(outcome);
  }));
}

}  // namespace

Result<> page::serve(const std::vector<Export>& exports, const ServeOptions& options) {
  POLDER_TRY(check_for_page());
  Port arrivals(host::listen_for_calls());
  for (LimitedGroup calls(options.max_calls);;) {
    POLDER_TRY_ASSIGN(const host::Id id, arrivals.accept());
    std::unique_ptr<Port> port;
    const Result<> started = allocating([&] {
      const std::string name = host::last_text();
      port = std::make_unique<Port>(id);
      const auto function = std::ranges::find(exports, name, &Export::name);
      if (function != exports.end()) {
        return calls.spawn([port = std::move(port), function] { answer(*port, *function); },
                           {.name = name, .stack_size = options.stack_size});
      }
      port->send(std::array{Value(false), Value("the program exports no " + name)});
      return Result<>();
    });
    if (!started && !port) host::close(id, false);
    if (!started && started.error() != Errc::out_of_memory) return started;
  }
}

Result<Value> detail::call_page(std::vector<Value> name_and_arguments) {
  POLDER_TRY(check_for_page());
  Port port(host::open_call());
  port.send(std::exchange(name_and_arguments, {}));
  POLDER_TRY(port.wait_for_answer());
  std::vector<Value> answer = port.take_values();
  if (answer[0] == Value(true)) return std::move(answer[1]);
  return fail(answer[0] == Value(false) ? Errc::exception : Errc::not_found, std::get<std::string>(answer[1]));
}

}  // namespace polder
