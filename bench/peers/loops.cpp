// Echo servers with no runtime under them: a bare epoll loop, a bare io_uring loop, a thread for each
// connection, Asio's coroutines, and a loop for UDP. The bare loops assume that a send never falls short, so they take
// small messages only.
//
// usage: loops epoll|uring|threads|asio|recvmmsg PORT
#include <liburing.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <utility>  // Asio 1.81 needs it first.

#include <boost/asio.hpp>
#include <span>
#include <string>
#include <thread>

namespace {

using Buffer = std::array<char, 1024>;

bool echo_once(int link, Buffer& buffer) {
  const ssize_t count = recv(link, buffer.data(), buffer.size(), 0);
  return count > 0 && send(link, buffer.data(), static_cast<std::size_t>(count), MSG_NOSIGNAL) == count;
}

[[noreturn]] void serve_with_epoll(int listener) {
  const int poller = epoll_create1(0);
  const auto watch = [&](int socket) {
    epoll_event event{.events = EPOLLIN | (socket == listener ? 0U : EPOLLET), .data = {.fd = socket}};
    epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event);
  };
  watch(listener);
  std::array<epoll_event, 512> events{};
  for (Buffer buffer{};;) {
    const int count = epoll_wait(poller, events.data(), events.size(), -1);
    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (event.data.fd == listener) {
        watch(accept(listener, nullptr, nullptr));
      } else if (!echo_once(event.data.fd, buffer)) {
        close(event.data.fd);
      }
    }
  }
}

// Each connection has one request in flight: a receive, then a send, and so on.
[[noreturn]] void serve_with_uring(int listener) {
  struct Link {
    int socket;
    bool is_sending = false;
    Buffer buffer{};
  };
  io_uring ring{};
  if (io_uring_queue_init(4096, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) != 0) std::abort();
  const auto request_for = [&](Link* link) {
    if (io_uring_sq_space_left(&ring) == 0) io_uring_submit(&ring);
    io_uring_sqe* entry = io_uring_get_sqe(&ring);
    io_uring_sqe_set_data(entry, link);
    return entry;
  };
  io_uring_prep_multishot_accept(request_for(nullptr), listener, nullptr, nullptr, 0);
  for (;;) {
    io_uring_submit_and_wait(&ring, 1);
    for (io_uring_cqe* done = nullptr; io_uring_cq_ready(&ring) != 0 && io_uring_peek_cqe(&ring, &done) == 0;) {
      const int result = done->res;
      auto* link = static_cast<Link*>(io_uring_cqe_get_data(done));
      io_uring_cqe_seen(&ring, done);
      if (!link) link = new Link{.socket = result, .is_sending = true};
      if (result <= 0) {
        close(link->socket);
        delete link;
      } else if (std::exchange(link->is_sending, !link->is_sending)) {
        io_uring_sqe* entry = request_for(link);
        io_uring_prep_recv(entry, link->socket, link->buffer.data(), link->buffer.size(), 0);
        entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
      } else {
        io_uring_prep_send(request_for(link), link->socket, link->buffer.data(), static_cast<std::size_t>(result),
                           MSG_NOSIGNAL);
      }
    }
  }
}

[[noreturn]] void serve_with_threads(int listener) {
  for (;;) {
    std::thread([link = accept(listener, nullptr, nullptr)] {
      for (Buffer buffer{}; echo_once(link, buffer);) {
      }
      close(link);
    }).detach();
  }
}

// The TCP listener is only a sign of life.
[[noreturn]] void serve_datagrams(const sockaddr_in& address) {
  const int link = socket(AF_INET, SOCK_DGRAM, 0);
  if (link < 0 || bind(link, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) std::abort();
  constexpr std::size_t batch = 32;
  std::array<Buffer, batch> buffers{};
  std::array<sockaddr_in, batch> senders{};
  std::array<iovec, batch> vectors{};
  std::array<mmsghdr, batch> messages{};
  for (;;) {
    for (std::size_t index = 0; index < batch; ++index) {
      vectors[index] = {buffers[index].data(), buffers[index].size()};
      messages[index].msg_hdr = {&senders[index], sizeof senders[index], &vectors[index], 1, nullptr, 0, 0};
    }
    const auto count =
        static_cast<unsigned>(std::max(recvmmsg(link, messages.data(), batch, MSG_WAITFORONE, nullptr), 0));
    for (unsigned index = 0; index < count; ++index) vectors[index].iov_len = messages[index].msg_len;
    sendmmsg(link, messages.data(), count, 0);
  }
}

namespace asio = boost::asio;

asio::awaitable<void> echo(asio::ip::tcp::socket link) {
  for (Buffer buffer{};;) {
    const std::size_t count = co_await link.async_read_some(asio::buffer(buffer), asio::use_awaitable);
    co_await asio::async_write(link, asio::buffer(buffer, count), asio::use_awaitable);
  }
}

asio::awaitable<void> accept_all(asio::ip::tcp::acceptor acceptor) {
  for (;;) {
    auto link = co_await acceptor.async_accept(asio::use_awaitable);
    asio::co_spawn(acceptor.get_executor(), echo(std::move(link)), asio::detached);
  }
}

void serve_with_asio(int listener) {
  asio::io_context context(1);
  asio::co_spawn(context, accept_all({context, asio::ip::tcp::v4(), listener}), asio::detached);
  context.run();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return std::puts("usage: loops epoll|uring|threads|asio|recvmmsg PORT"), 2;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(std::stoul(argv[2]))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (listener < 0 || setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 || listen(listener, 4096) != 0) {
    return std::perror("listen"), 1;
  }
  const std::string kind = argv[1];
  if (kind == "epoll") serve_with_epoll(listener);
  if (kind == "uring") serve_with_uring(listener);
  if (kind == "threads") serve_with_threads(listener);
  if (kind == "recvmmsg") serve_datagrams(address);
  serve_with_asio(listener);
}
