// The linker sends the library's system calls here, and some of them fail or fall short as real ones can.
#include <sys/socket.h>

#include <atomic>
#include <cerrno>

namespace {

bool one_in(unsigned count) {
  static std::atomic<unsigned> calls = 0;
  return (calls.fetch_add(1, std::memory_order_relaxed) * 2654435761U >> 16U) % count == 0;
}

int failure(int code) {
  errno = code;
  return -1;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

decltype(accept4) __real_accept4;
decltype(recv) __real_recv;
decltype(send) __real_send;
decltype(sendmsg) __real_sendmsg;
decltype(connect) __real_connect;

int __wrap_accept4(int listener, sockaddr* peer, socklen_t* size, int flags) {
  if (one_in(50)) return failure(one_in(2) ? EMFILE : ECONNABORTED);
  return __real_accept4(listener, peer, size, flags);
}

int __wrap_connect(int socket, const sockaddr* peer, socklen_t size) {
  return one_in(50) ? failure(ENFILE) : __real_connect(socket, peer, size);
}

ssize_t __wrap_recv(int socket, void* into, size_t size, int flags) {
  return one_in(20) ? failure(EINTR) : __real_recv(socket, into, size, flags);
}

ssize_t __wrap_send(int socket, const void* bytes, size_t size, int flags) {
  return __real_send(socket, bytes, one_in(5) ? (size + 1) / 2 : size, flags);
}

ssize_t __wrap_sendmsg(int socket, const msghdr* message, int flags) {
  if (one_in(20)) return failure(EINTR);
  if (one_in(5)) return __wrap_send(socket, message->msg_iov->iov_base, message->msg_iov->iov_len, flags);
  return __real_sendmsg(socket, message, flags);
}
}
// NOLINTEND(bugprone-reserved-identifier)
