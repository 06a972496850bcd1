// The load generator. It checks every answer, and runs one slice of load for each line of its input, so
// that the runner can let servers take turns.
//
// usage: load echo|churn PORT:PID CONNECTIONS ACTIVE BYTES
//        load udp PORT:PID SOCKETS ACTIVE BYTES    a request is eight datagrams
//        load http PORT:PID CONNECTIONS ACTIVE PATH EXPECTED_FILE [DEPTH]    a request is a pipeline of that depth
//        load ws|room PORT:PID CONNECTIONS ACTIVE FRAMES_FILE EXPECTED_FILE    in a room, all get each answer
//        load ask PORT:PID CONNECTIONS ACTIVE REQUEST ANSWER...    each connection makes the requests in turn
// in:    SECONDS RATE    RATE is requests a second, or 0 for as fast as answers come
// out:   REQUESTS SECONDS SERVER_CPU_SECONDS P99_MICROSECONDS MEDIAN_MICROSECONDS MEDIAN_IDLE_MICROSECONDS
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int datagrams = 8;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", otherwise);
  std::exit(1);
}

void require_call(bool succeeded, const char* name) {
  if (succeeded) return;
  std::perror(name);
  std::exit(1);
}

std::string contents_of(const std::string& path) { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

struct Link {
  int socket = -1;
  std::string_view unsent;
  std::string_view answer;
  std::string_view unanswered;  // What is still to come back.
  bool awaits_head = false;
  std::size_t answers_left = 0;  // Of a pipeline, after this one.
  std::size_t requests = 0;
  double began = 0;
};

class Load {
 public:
  explicit Load(const std::vector<std::string>& words)
      : mode_(words.at(0)),
        port_(static_cast<std::uint16_t>(std::stoul(words.at(1)))),
        links_(std::stoul(words.at(2))),
        active_(std::stoul(words.at(3))) {
    require(clock_getcpuclockid(std::stoi(words[1].substr(words[1].find(':') + 1)), &server_clock_) == 0,
            "no such process");
    if (mode_ == "http") {
      depth_ = words.size() > 6 ? std::stoul(words[6]) : 1;
      for (std::size_t index = 0; index < depth_; ++index)
        request_ += "GET " + words.at(4) + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
      bytes_ = contents_of(words.at(5));
    } else if (mode_ == "ws" || mode_ == "room") {
      dialogue_ = {contents_of(words.at(4)), contents_of(words.at(5))};
      size_ = dialogue_.front().size();
    } else if (mode_ == "ask") {
      dialogue_.assign(words.begin() + 4, words.end());
      require(dialogue_.size() % 2 == 0, "a request lacks its answer");
    } else {
      size_ = std::stoul(words.at(4));
      for (unsigned seed = 1; bytes_.size() < size_ + 251;)
        bytes_ += static_cast<char>((seed = seed * 69069 + 1) >> 24U);
    }
    if (mode_ == "room") {
      for (Link& link : links_) connect_link(link);
      usleep(100'000);  // For the last to join.
      return;
    }
    // In small groups, since a backlog may hold as few as 128.
    for (std::size_t first = 0; first < links_.size(); first += 50) {
      const std::size_t count = std::min<std::size_t>(50, links_.size() - first);
      for (Link& link : std::span(links_).subspan(first, count)) begin(link, now());
      for (std::size_t left = count; left != 0;) left -= collect(10'000).size();
    }
  }

  void run_slice(double seconds, double rate) {
    latencies_.clear();
    std::deque<Link*> unused;
    for (Link& link : std::span(links_).first(active_)) unused.push_back(&link);
    const double cpu_before = server_cpu();
    const double start = now();
    double due = start;
    idle_latencies_.clear();
    while (due < start + seconds || unused.size() < active_ || roused_) {
      if (due < start + seconds) rouse_an_idle_link();
      // At a fixed rate, a request's time counts from when it was due, even if no link was free then.
      for (; !unused.empty() && due < start + seconds && due <= now(); unused.pop_front()) {
        begin(*unused.front(), due);
        due = rate > 0 ? due + 1 / rate : now();
      }
      const bool has_more_to_send = due < start + seconds && !unused.empty();
      if (!has_more_to_send && unused.size() == active_ && !roused_) break;
      for (Link* link : collect(has_more_to_send ? 0 : 10'000)) unused.push_back(link);
      if (rate == 0) due = now();
    }
    const double elapsed = now() - start;
    usleep(2000);  // The kernel books a thread's time when it goes to sleep.
    std::cout << latencies_.size() << " " << elapsed << " " << server_cpu() - cpu_before << " "
              << percentile(latencies_, 99) << " " << percentile(latencies_, 50) << " "
              << percentile(idle_latencies_, 50) << "\n"
              << std::flush;
  }

 private:
  // In microseconds.
  static double percentile(std::vector<double>& seconds, std::size_t rank) {
    if (seconds.empty()) return 0;
    const auto chosen = seconds.begin() + static_cast<std::ptrdiff_t>(seconds.size() * rank / 100);
    std::ranges::nth_element(seconds, chosen);
    return *chosen * 1e6;
  }

  [[nodiscard]] double server_cpu() const {
    timespec time{};
    require(clock_gettime(server_clock_, &time) == 0, "the server has ended");
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  }

  // One at a time and seldom, to see how long a quiet connection waits among the busy ones.
  void rouse_an_idle_link() {
    if (links_.size() == active_ || mode_ == "room" || roused_ || now() < next_rousing_) return;
    roused_ = &links_[active_ + rousings_++ * 37 % (links_.size() - active_)];
    begin(*roused_, now());
    next_rousing_ = roused_->began + 0.02;
  }

  void upgrade(const Link& link) const {
    std::string text = "GET /" + mode_ +
                       " HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                       "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    require_call(send(link.socket, text.data(), text.size(), 0) > 0, "send");
    text.resize(1024);
    require(recv(link.socket, text.data(), text.size(), 0) > 0 && text.starts_with("HTTP/1.1 101"), "no upgrade");
  }

  void connect_link(Link& link) const {
    link.socket = socket(AF_INET, mode_ == "udp" ? SOCK_DGRAM : SOCK_STREAM, 0);
    require_call(link.socket >= 0, "socket");
    const int on = 1;
    const linger reset{.l_onoff = 1, .l_linger = 0};  // So that no port waits in TIME_WAIT.
    setsockopt(link.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(link.socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port_), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    require_call(connect(link.socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "connect");
    if (mode_ == "ws" || mode_ == "room") upgrade(link);
    epoll_event event{.events = EPOLLIN | EPOLLET | (size_ > 4096 ? EPOLLOUT : 0U), .data = {.ptr = &link}};
    epoll_ctl(poller_, EPOLL_CTL_ADD, link.socket, &event);
  }

  void begin(Link& link, double time) {
    if (link.socket < 0) connect_link(link);
    link.began = time;
    link.awaits_head = mode_ == "http";
    link.answers_left = mode_ == "udp" ? datagrams - 1 : depth_ - 1;
    if (mode_ == "room") {
      for (Link& each : links_) each.unanswered = dialogue_[1];
      members_left_ = links_.size();
    }
    if (dialogue_.empty()) {
      link.unanswered = link.awaits_head ? bytes_ : std::string_view(bytes_).substr(++serial_ % 251, size_);
      link.unsent = link.awaits_head ? request_ : link.unanswered;
    } else {
      const std::size_t turn = 2 * link.requests++ % dialogue_.size();
      link.unsent = dialogue_[turn];
      link.unanswered = dialogue_[turn + 1];
    }
    link.answer = link.unanswered;
    if (mode_ == "udp") send_datagrams(link);
    send_more(link);
  }

  static void send_datagrams(Link& link) {
    const std::string_view bytes = std::exchange(link.unsent, {});
    iovec vector{const_cast<char*>(bytes.data()), bytes.size()};
    std::array<mmsghdr, datagrams> messages{};
    messages.fill({{nullptr, 0, &vector, 1, nullptr, 0, 0}, 0});
    require_call(sendmmsg(link.socket, messages.data(), datagrams, 0) == datagrams, "sendmmsg");
  }

  static void send_more(Link& link) {
    if (link.unsent.empty()) return;
    const ssize_t count = send(link.socket, link.unsent.data(), link.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    require_call(count >= 0 || errno == EAGAIN, "send");
    link.unsent.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }

  // Takes one answer from `piece`, or as much as is there.
  void check(Link& link, std::string_view& piece) const {
    if (std::exchange(link.awaits_head, false)) {
      const std::size_t end = piece.find("\r\n\r\n");
      require(piece.starts_with("HTTP/1.1 200 ") && end != std::string_view::npos, "a wrong head");
      piece.remove_prefix(end + 4);
    }
    const std::size_t count = std::min(piece.size(), link.unanswered.size());
    require(!link.unanswered.empty() && piece.substr(0, count) == link.unanswered.substr(0, count), "wrong bytes");
    link.unanswered.remove_prefix(count);
    piece.remove_prefix(count);
    if (!link.unanswered.empty() || link.answers_left == 0) return;
    --link.answers_left;
    link.unanswered = link.answer;
    link.awaits_head = mode_ == "http";
  }

  // Returns true once the whole answer is in.
  bool receive_more(Link& link) {
    while (!link.unanswered.empty()) {
      const ssize_t count = recv(link.socket, inbox_.data(), inbox_.size(), MSG_DONTWAIT);
      if (count < 0 && errno == EAGAIN) return false;
      require_call(count >= 0, "recv");
      require(count > 0, "the server closed a connection");
      std::string_view piece(inbox_.data(), static_cast<std::size_t>(count));
      while (!piece.empty()) check(link, piece);
      if (link.unanswered.empty()) return true;
    }
    return false;
  }

  // The links whose answers have come in.
  const std::vector<Link*>& collect(int patience_ms) {
    const int count = epoll_wait(poller_, events_.data(), static_cast<int>(events_.size()), patience_ms);
    require(count > 0 || patience_ms == 0, "no answer in 10 s");
    answered_.clear();
    for (const epoll_event& event : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
      Link& ready = *static_cast<Link*>(event.data.ptr);
      send_more(ready);
      if (!receive_more(ready) || (mode_ == "room" && --members_left_ != 0)) continue;
      Link& link = mode_ == "room" ? links_.front() : ready;
      if (&link == roused_) {
        idle_latencies_.push_back(now() - std::exchange(roused_, nullptr)->began);
        continue;
      }
      latencies_.push_back(now() - link.began);
      if (mode_ == "churn") close(std::exchange(link.socket, -1));
      answered_.push_back(&link);
    }
    return answered_;
  }

  std::string mode_;
  clockid_t server_clock_{};
  std::uint16_t port_;
  std::vector<Link> links_;
  std::size_t active_;
  std::size_t size_ = 0;
  std::size_t depth_ = 1;
  std::size_t members_left_ = 0;
  std::size_t serial_ = 0;
  Link* roused_ = nullptr;
  std::size_t rousings_ = 0;
  double next_rousing_ = 0;
  std::vector<double> idle_latencies_;
  std::vector<std::string> dialogue_;
  std::string request_;
  std::string bytes_;
  int poller_ = epoll_create1(0);
  std::array<epoll_event, 64> events_{};
  std::vector<char> inbox_ = std::vector<char>(std::size_t{1} << 18U);
  std::vector<Link*> answered_;
  std::vector<double> latencies_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6)
    return std::puts("usage: load echo|churn|udp|http|ws|room|ask PORT:PID CONNECTIONS ACTIVE ARGUMENT..."), 2;
  Load load({argv + 1, argv + argc});
  std::cout << "ready\n" << std::flush;
  for (double seconds = 0, rate = 0; std::cin >> seconds >> rate;) load.run_slice(seconds, rate);
}
