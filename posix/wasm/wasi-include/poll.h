/* Adds the events that wasi-libc leaves out. There is no urgent data, so they never come. */
#pragma once

#include_next <poll.h>

#ifndef POLLPRI
#define POLLPRI 0x0200
#endif
#ifndef POLLRDBAND
#define POLLRDBAND 0x0400
#define POLLWRBAND 0x0800
#endif
