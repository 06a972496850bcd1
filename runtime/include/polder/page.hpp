// Calls between a program for the web and its page. On other targets they fail with `not_supported`.
#pragma once

#include <functional>
#include <polder/allocating.hpp>
#include <polder/detail/page_values.hpp>
#include <polder/group.hpp>

namespace polder::page {

/// A `std::variant` of `std::monostate` for `null` and `undefined`, `bool`, `double`, `std::int64_t` for a `bigint`,
/// `std::string` and `std::vector<std::byte>`.
using Value = detail::PageValue;

/// A function that the page may call. Its parameters and its result are `Value`s, the types in that, other numbers,
/// `std::string_view`, `Bytes`, or a `std::optional` of those. It may return nothing, or a `Result`.
class Export {
 public:
  template <class Function>
  Export(std::string name, Function function) : name_(std::move(name)) {
    adopt(std::function(std::move(function)));
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Fails with `invalid_argument` if the arguments do not fit.
  [[nodiscard]] Result<Value> operator()(std::vector<Value> arguments) const { return call_(arguments); }

 private:
  template <class Outcome, class... Parameters>
  void adopt(std::function<Outcome(Parameters...)> function) {
    call_ = [function = std::move(function)](std::vector<Value>& arguments) -> Result<Value> {
      if (arguments.size() > sizeof...(Parameters))
        return fail(Errc::invalid_argument, "argument " + std::to_string(arguments.size()) + " is one too many");
      arguments.resize(sizeof...(Parameters));
      return detail::call_from_page<std::remove_cvref_t<Parameters>...>(function, arguments);
    };
  }

  std::string name_;
  std::function<Result<Value>(std::vector<Value>&)> call_;
};

struct ServeOptions {
  /// With so many under way, further calls wait in the page.
  std::size_t max_calls = 10'000;
  /// For each call's fiber, as in `FiberOptions`.
  std::size_t stack_size = 0;
};

/// Answers the page's calls until it is cancelled. Each runs in a fiber with the function's name, which the call's
/// `AbortSignal` cancels. A failure or an exception rejects the call's promise.
[[nodiscard]] Result<> serve(const std::vector<Export>& exports, const ServeOptions& options = {});

/// Calls one of the page's `functions`, and parks until its promise settles. A rejection is `exception`, a name that
/// the page lacks `not_found`, and a result of another type than `T` `invalid_argument`. A cancel aborts the function's
/// signal.
template <class T = void, class... Arguments>
[[nodiscard]] Result<T> call(std::string_view name, Arguments... arguments) {
  static_assert(!std::is_same_v<T, std::string_view> && !std::is_same_v<T, Bytes>, "a view would outlast its bytes");
  return allocating([&]() -> Result<T> {
    std::vector<Value> request{std::string(name)};
    (request.push_back(detail::to_page(std::move(arguments))), ...);
    Result<Value> answer = detail::call_page(std::move(request));
    Result<T> result = answer ? detail::from_page<T>(*answer) : fail(answer.error());
    if (!result) result.error() = result.error().during("call the page's", name);
    return result;
  });
}

}  // namespace polder::page
