// Child processes. Each is born in a job object, which stands for its process group, and which kills all that is in it
// once this process has closed it or has died.
#include <polder/blocking.hpp>

#include "backends/iocp/child_pipe.hpp"
#include "backends/iocp/command_line.hpp"
#include "backends/iocp/iocp_network.hpp"

#ifndef PROC_THREAD_ATTRIBUTE_JOB_LIST  // MinGW's headers lack it.
#define PROC_THREAD_ATTRIBUTE_JOB_LIST ProcThreadAttributeValue(13, FALSE, TRUE, FALSE)
#endif

namespace polder::detail {

namespace {

using Streams = std::array<KernelHandle, 3>;

Result<KernelHandle> make_job() {
  POLDER_TRY_ASSIGN(KernelHandle job, own_handle(CreateJobObjectW(nullptr, nullptr)));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  // No program may break away, since all that Cygwin and Git Bash start would.
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  if (!SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits))
    return fail_with_last_error();
  return job;
}

Result<KernelHandle> open_nothing() {
  return own_handle(CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr,
                                OPEN_EXISTING, 0, nullptr));
}

Result<KernelHandle> duplicate(HANDLE original) {
  HANDLE copy = nullptr;
  const HANDLE self = GetCurrentProcess();
  if (original != INVALID_HANDLE_VALUE && DuplicateHandle(self, original, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
    return KernelHandle(copy);
  // A service or a windowed program has no standard streams.
  return original == INVALID_HANDLE_VALUE || GetLastError() == ERROR_INVALID_HANDLE ? open_nothing()
                                                                                    : fail_with_last_error();
}

Result<Streams> wire_streams(Network& network, const ProcessOptions& options, Child& child) {
  constexpr std::array names{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  const std::array wirings{options.input, options.output, options.errors};
  Streams streams;
  const auto open = [&](std::size_t index) -> Result<KernelHandle> {
    if (names[index] == STD_ERROR_HANDLE && options.merges_errors) return duplicate(streams[1].get());
    if (wirings[index] == Wiring::nothing) return open_nothing();
    if (wirings[index] == Wiring::inherit) return duplicate(GetStdHandle(names[index]));
    POLDER_TRY_ASSIGN(ChildPipe pipe,
                      open_child_pipe(network, names[index] == STD_INPUT_HANDLE ? Lane::write : Lane::read));
    child.pipes[index] = std::move(pipe.ours);
    return std::move(pipe.theirs);
  };
  for (std::size_t index = 0; index < streams.size(); ++index) {
    POLDER_TRY_ASSIGN(streams[index], open(index));
  }
  return streams;
}

/// The job to join, and the only handles to inherit.
class Attributes {
 public:
  Attributes() {
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
    memory_.resize(size);
    InitializeProcThreadAttributeList(get(), 2, 0, &size);
  }
  Attributes(const Attributes&) = delete;
  Attributes& operator=(const Attributes&) = delete;
  ~Attributes() { DeleteProcThreadAttributeList(get()); }

  /// `handles` must outlive this.
  Result<> set(DWORD_PTR name, std::span<HANDLE> handles) {
    void* const start = static_cast<void*>(handles.data());
    if (UpdateProcThreadAttribute(get(), 0, name, start, handles.size_bytes(), nullptr, nullptr)) return {};
    return fail_with_last_error();
  }

  LPPROC_THREAD_ATTRIBUTE_LIST get() { return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory_.data()); }

 private:
  std::vector<std::byte> memory_;
};

Result<KernelHandle> create_process(const std::vector<std::string>& command, const ProcessOptions& options,
                                    const Streams& streams, HANDLE job) {
  POLDER_TRY_ASSIGN(const std::wstring directory, to_utf16(options.directory));
  POLDER_TRY_ASSIGN(const std::wstring program, find_program(command.front(), directory));
  POLDER_TRY_ASSIGN(std::wstring line, to_command_line(command));
  POLDER_TRY_ASSIGN(std::wstring variables, options.environment ? to_environment_block(*options.environment) : L"");

  std::array inherited{streams[0].get(), streams[1].get(), streams[2].get()};
  for (HANDLE each : inherited) SetHandleInformation(each, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  Attributes attributes;
  POLDER_TRY(attributes.set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited));
  POLDER_TRY(attributes.set(PROC_THREAD_ATTRIBUTE_JOB_LIST, {&job, 1}));
  STARTUPINFOEXW startup{.StartupInfo = {.cb = sizeof startup,
                                         .dwFlags = STARTF_USESTDHANDLES,
                                         .hStdInput = inherited[0],
                                         .hStdOutput = inherited[1],
                                         .hStdError = inherited[2]},
                         .lpAttributeList = attributes.get()};
  DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT;
  if (GetConsoleCP() == 0) flags |= CREATE_NO_WINDOW;  // With no console to share, it would open a window.
  PROCESS_INFORMATION started{};
  if (!CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE, flags,
                      options.environment ? variables.data() : nullptr, directory.empty() ? nullptr : directory.c_str(),
                      &startup.StartupInfo, &started))
    return fail_with_last_error();
  ::CloseHandle(started.hThread);
  return KernelHandle(started.hProcess);
}

class ChildHandle final : public ProcessHandle {
 public:
  ChildHandle(Network& network, KernelHandle job, KernelHandle process)
      : ProcessHandle(network), job_(std::move(job)), process_(std::move(process)) {}

  Result<> watch() {
    const auto on_exit = [](void* desc, BOOLEAN /*has_timed_out*/) {
      WakeList woken;
      static_cast<PollDesc*>(desc)->notify(Events::in(Lane::read), woken);
    };
    if (RegisterWaitForSingleObject(&wait_, process_.get(), on_exit, &desc(), INFINITE, WT_EXECUTEONLYONCE)) return {};
    wait_ = nullptr;
    return fail_with_last_error();
  }

  Result<ExitStatus> wait_for_exit() override {
    return desc().retry(Lane::read, [this]() -> Result<ExitStatus> {
      if (WaitForSingleObject(process_.get(), 0) == WAIT_TIMEOUT) return fail(Errc::would_block);
      DWORD code = 0;
      if (!GetExitCodeProcess(process_.get(), &code)) return fail_with_last_error();
      const int signal = first_signal_.load();
      return ExitStatus{.code = static_cast<int>(code), .signal = std::cmp_equal(code, 128 + signal) ? signal : 0};
    });
  }

  // Windows has no gentle way, so the two differ only in the status.
  bool stop(bool forcibly) override {
    constexpr int posix_kill = 9;
    constexpr int posix_terminate = 15;
    if (first_signal_.load() == 0) first_signal_.store(forcibly ? posix_kill : posix_terminate);
    return TerminateJobObject(job_.get(), static_cast<UINT>(128 + first_signal_.load())) != 0;
  }

  void release() override {
    if (wait_) UnregisterWaitEx(wait_, INVALID_HANDLE_VALUE);  // It outlasts a call of `on_exit`.
    job_.reset();
    process_.reset();
  }

 private:
  KernelHandle job_;
  KernelHandle process_;
  HANDLE wait_ = nullptr;
  std::atomic<int> first_signal_{0};  // Written with the control turn held.
};

}  // namespace

Result<Child> IocpNetwork::start_process(const std::vector<std::string>& command, const ProcessOptions& options) {
  Child child;
  POLDER_TRY_ASSIGN(const Streams streams, wire_streams(*this, options, child));
  POLDER_TRY_ASSIGN(KernelHandle job, make_job());
  POLDER_TRY_ASSIGN(KernelHandle process,
                    blocking([&] { return create_process(command, options, streams, job.get()); }));
  child.id = GetProcessId(process.get());
  auto handle = make_handle<ChildHandle>(*this, std::move(job), std::move(process));
  POLDER_TRY(handle->watch());
  child.process = std::move(handle);
  return child;
}

}  // namespace polder::detail
