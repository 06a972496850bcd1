// What tests/system/web/calls.test.js calls.
#include <polder/polder.hpp>
#include <stdexcept>

namespace {

using namespace polder;

Event finished;
int running = 0;

struct Counted {
  Counted() { ++running; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --running; }
};

Result<std::string> wait_and_say(std::string text, int milliseconds) {
  const Counted counted;
  POLDER_TRY(sleep(std::chrono::milliseconds(milliseconds)));
  return text;
}

Result<page::Value> ask(std::string_view name, page::Value argument, std::optional<int> limit) {
  return with_timeout(limit ? Deadline(std::chrono::milliseconds(*limit)) : Deadline::never(),
                      [&] { return page::call<page::Value>(name, std::move(argument)); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<page::Export> exports{
      {"same", [](page::Value value) { return value; }},
      {"typed",
       [](std::uint8_t small, double real, bool flag, const std::string& text, Bytes bytes) {
         return std::to_string(small + static_cast<int>(real) + (flag ? 1 : 0)) + text + std::string(as_text(bytes));
       }},
      {"text", [](Bytes bytes) { return as_text(bytes); }},
      {"waitAndSay", wait_and_say},
      {"running", [] { return running; }},
      {"fail", []() -> Result<> { return fail(Errc::not_found, "no such dike"); }},
      {"raise", [] { throw std::runtime_error("thrown on purpose"); }},
      {"ask", ask},
      {"askForNumber", [] { return page::call<int>("number"); }},
      {"finish", [] { finished.set(); }},
      {"trap", [] { __builtin_trap(); }},
  };
  return run([&] {
    const page::ServeOptions options{.max_calls = argc > 1 ? std::stoul(argv[1]) : 10'000};
    static_cast<void>(with_watcher([] { return finished.wait(); }, [&] { return page::serve(exports, options); }));
  });
}
