// Limits, priorities and usage.
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "posix/wasm/limits.hpp"
#include "posix/wasm/timeval.hpp"
#include "posix/wasm/wasi/weak.hpp"

namespace polder::detail::posix {

POLDER_BEGIN_WEAK

int getrlimit(int resource, rlimit* limit) {
  if (resource < 0 || resource >= RLIM_NLIMITS) return fail_with(EINVAL);
  *limit = {RLIM_INFINITY, RLIM_INFINITY};
  if (resource == RLIMIT_NOFILE) *limit = {static_cast<rlim_t>(descriptor_limit), most_descriptors};
  if (resource == RLIMIT_STACK) *limit = {main_stack_size, main_stack_size};
  if (resource == RLIMIT_CORE) *limit = {0, 0};
  return 0;
}

int setrlimit(int resource, const rlimit* wanted) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || wanted->rlim_cur > wanted->rlim_max) return fail_with(EINVAL);
  if (wanted->rlim_cur > limit.rlim_max) return fail_with(EPERM);
  if (resource == RLIMIT_NOFILE) return descriptor_limit = static_cast<int>(wanted->rlim_cur), 0;
  return wanted->rlim_cur == limit.rlim_cur ? 0 : fail_with(ENOSYS);  // Nothing would enforce it.
}

int getdtablesize() { return descriptor_limit; }

int getrusage(int whose, rusage* usage) {
  if (whose != RUSAGE_SELF && whose != RUSAGE_CHILDREN) return fail_with(EINVAL);
  *usage = {};
  if (whose == RUSAGE_CHILDREN) return 0;
  usage->ru_utime = to_timeval(Clock::duration(clock()));
  usage->ru_maxrss = static_cast<long>(__builtin_wasm_memory_size(0) * 64);
  return 0;
}

int getpriority(int /*kind*/, id_t /*whose*/) { return 0; }
int setpriority(int /*kind*/, id_t /*whose*/, int /*priority*/) { return 0; }
int nice(int /*change*/) { return 0; }
int sched_get_priority_max(int /*policy*/) { return 0; }
int sched_get_priority_min(int /*policy*/) { return 0; }
int pthread_setschedprio(pthread_t /*id*/, int /*priority*/) { return 0; }
int pthread_setconcurrency(int /*level*/) { return 0; }
int pthread_getconcurrency() { return 0; }

decltype(::sysconf) __real_sysconf;

long __wrap_sysconf(int name) {
  if (name == _SC_OPEN_MAX) return descriptor_limit;
  if (name == _SC_THREAD_STACK_MIN) return least_stack_size;
  // Options of POSIX that the C library claims, and this layer has only in part.
  for (const int absent : {_SC_MAPPED_FILES, _SC_SHARED_MEMORY_OBJECTS, _SC_THREAD_ATTR_STACKADDR,
                           _SC_THREAD_PRIORITY_SCHEDULING, _SC_THREAD_PROCESS_SHARED}) {
    if (name == absent) return -1;
  }
  return name == _SC_GETPW_R_SIZE_MAX || name == _SC_GETGR_R_SIZE_MAX ? 1024 : __real_sysconf(name);
}

POLDER_END_WEAK

}  // namespace polder::detail::posix
