// The part of kqueue(2) that the shim imitates, with the values that FreeBSD gives it.
#pragma once

#include <cstdint>
#include <ctime>

struct kevent {
  std::uintptr_t ident;
  std::int16_t filter;
  std::uint16_t flags;
  std::uint32_t fflags;
  std::int64_t data;
  void* udata;
};

inline constexpr int EVFILT_READ = -1;
inline constexpr int EVFILT_WRITE = -2;
inline constexpr int EVFILT_USER = -11;

inline constexpr int EV_ADD = 0x0001;
inline constexpr int EV_DELETE = 0x0002;
inline constexpr int EV_CLEAR = 0x0020;
inline constexpr int EV_RECEIPT = 0x0040;
inline constexpr int EV_ERROR = 0x4000;
inline constexpr int EV_EOF = 0x8000;

inline constexpr unsigned NOTE_TRIGGER = 0x01000000;

int kqueue();
int kevent(int descriptor, const struct kevent* changes, int change_count, struct kevent* events, int capacity,
           const timespec* timeout);
