#include <algorithm>
#include <polder/fiber.hpp>
#include <polder/process.hpp>

#include "runtime/io/turn.hpp"

namespace polder {

using namespace detail;

namespace {

Result<> check_process(const std::vector<std::string>& command, const ProcessOptions& options) {
  const auto has_nul = [](const std::string& text) { return text.contains('\0'); };
  if (command.empty() || command.front().empty()) return fail(Errc::invalid_argument, "the command names no program");
  if (std::ranges::any_of(command, has_nul) || has_nul(options.directory))
    return fail(Errc::invalid_argument, "the command or the directory holds a NUL");
  for (const std::string& variable : options.environment.value_or(std::vector<std::string>())) {
    if (has_nul(variable) || !variable.contains('=') || variable.starts_with('='))
      return fail(Errc::invalid_argument, "each variable is NAME=VALUE, with no NUL");
  }
  return {};
}

bool stop_child(ProcessHandle* handle, bool forcibly) {
  const auto stop = [forcibly](ProcessHandle& open) { return Result<bool>(open.stop(forcibly)); };
  return with_turn(handle, Lane::control, "stop", stop).value_or(false);
}

}  // namespace

Result<Process> start_process(const std::vector<std::string>& command, const ProcessOptions& options) {
  return with_network("start", command.empty() ? std::string_view() : command.front(),
                      [&](Network& network) -> Result<Process> {
                        POLDER_TRY(check_process(command, options));
                        POLDER_TRY_ASSIGN(Child child, network.start_process(command, options));
                        auto process = Access::make<Process>(std::move(child.process), child.id);
                        process.input = Access::make<HostStream>(std::move(child.pipes[0]));
                        process.output = Access::make<HostStream>(std::move(child.pipes[1]));
                        process.errors = Access::make<HostStream>(std::move(child.pipes[2]));
                        return process;
                      });
}

Process& Process::operator=(Process&& other) noexcept {
  if (this == &other) return *this;
  const Process replaced(std::move(*this));
  input = std::move(other.input);
  output = std::move(other.output);
  errors = std::move(other.errors);
  handle_ = std::move(other.handle_);
  id_ = other.id_;
  return *this;
}

// Releasing the handle would do the same, but hold the thread meanwhile.
Process::~Process() {
  if (!handle_ || handle_->network().is_inherited()) return;
  if (stop_child(handle_.get(), true)) static_cast<void>(shielded([this] { return wait(); }));
}

Result<ExitStatus> Process::wait() {
  return with_turn(handle_.get(), Lane::read, "wait for a process",
                   [](ProcessHandle& open) { return open.wait_for_exit(); });
}

void Process::terminate() { stop_child(handle_.get(), false); }
void Process::kill() { stop_child(handle_.get(), true); }

}  // namespace polder
