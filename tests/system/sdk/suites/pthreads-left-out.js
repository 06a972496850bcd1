// The tests of the Open POSIX Test Suite that cannot pass, by cause. A function's name stands for all its tests.
const lists = {
  "there is no other process": `pthread_atfork pthread_barrierattr_getpshared/2-1 pthread_cond_init/1-3
    pthread_cond_init/4-1 pthread_create/1-5 pthread_exit/6-1
    pthread_mutex_init/5-1 pthread_rwlockattr_getpshared/2-1 pthread_spin_init/2-1
    pthread_spin_init/2-2 sem_init/3-2 sem_init/3-3 sem_timedwait/2-1 sem_timedwait/9-1`,
  "there are no named semaphores": `sem_close sem_open sem_unlink sem_getvalue/1-1 sem_getvalue/2-1 sem_getvalue/4-1
    sem_getvalue/5-1 sem_post/1-1 sem_post/1-2 sem_post/2-1 sem_post/4-1 sem_post/5-1 sem_post/6-1 sem_wait/1-1
    sem_wait/1-2 sem_wait/3-1 sem_wait/5-1 sem_wait/7-1 sem_wait/11-1 sem_wait/12-1`,
  "there are no real-time priorities": `pthread_attr_setinheritsched/2-2 pthread_attr_setinheritsched/2-3
    pthread_attr_setinheritsched/2-4 pthread_attr_setschedparam/1-3 pthread_attr_setschedparam/1-4 pthread_cancel/3-1
    pthread_getschedparam/1-2 pthread_getschedparam/1-3 pthread_mutex_getprioceiling pthread_mutexattr_getprioceiling
    pthread_mutexattr_setprioceiling pthread_rwlock_rdlock/2-1 pthread_rwlock_rdlock/2-2 pthread_rwlock_rdlock/2-3
    pthread_rwlock_unlock/3-1 pthread_setschedparam/1-1 pthread_setschedparam/1-2 pthread_setschedparam/4-1
    pthread_setschedprio/1-1 sem_post/8-1`,
  "a thread spins, and is not pre-empted": `pthread_cancel/5-2 pthread_cond_broadcast/4-2 pthread_cond_signal/4-2
    pthread_equal/2-1 pthread_getschedparam/4-1 pthread_kill/8-1 pthread_once/6-1 pthread_setschedparam/5-1
    pthread_join/6-3 pthread_sigmask/18-1`,
  "no clock can be set, or counts one thread's time": `pthread_cond_init/1-2 pthread_cond_init/2-2
    pthread_condattr_setclock/1-3 pthread_create/11-1 pthread_getcpuclockid`,
  "a stack is Polder's own, and at least a page of 64 KiB": `pthread_attr_setstack/2-1 pthread_attr_setstack/6-1
    pthread_attr_setstacksize/2-1 pthread_attr_setstacksize/4-1`,
  "POSIX leaves it undefined: a thread that was joined, or a lock that is not held": `pthread_detach/4-2
    pthread_join/6-2 pthread_kill/6-1 pthread_rwlock_unlock/4-1`,
  "it can hang on Linux too: it awaits a signal after the last thread that could take it has ended": `pthread_detach/4-3`,
  "it tests nothing, on Linux either": `pthread_attr_setscope/5-1 pthread_once/4-1 sem_init/7-1`,
};

/** Gives undefined for a test that must pass. */
export const whyLeftOut = (name) =>
  Object.keys(lists).find((cause) =>
    lists[cause].split(/\s+/).some((each) => each === name || name.startsWith(`${each}/`)),
  );
