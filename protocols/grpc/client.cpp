#include <polder/channel.hpp>
#include <polder/context.hpp>
#include <polder/event.hpp>
#include <polder/fiber.hpp>
#include <polder/group.hpp>
#include <polder/grpc/client.hpp>

#include "grpc/answer.hpp"
#include "grpc/fields.hpp"
#include "http/message/fields.hpp"
#include "support/guarded.hpp"
#include "support/text.hpp"

namespace polder::grpc {

using namespace detail;

// HTTP's `send` waits for the answer's head, which may come only after the last message. So a fiber makes that call,
// and the messages reach the request's body through a channel.
class ClientCall::State {
 public:
  State(const Options& options, Deadline deadline) : options_(options), deadline_(deadline) {}

  Result<> start(const http::Client& client, http::ClientRequest request) {
    request.body_source = [this](std::span<std::byte> into) { return draw(into); };
    auto run = [this, client, request = std::move(request)]() mutable {
      const Result<> opened = support::guarded([&]() -> Result<> {
        POLDER_TRY_ASSIGN(http::Reply reply, client.send(std::move(request)));
        answer_.emplace(std::move(reply), options_.max_message_size);
        return {};
      });
      if (!opened) failure_ = as_status(opened.error());
      has_head_.set();
      if (opened) static_cast<void>(answer_->reply.wait_until_sent());
      outbox_.close();
    };
    return opener_.spawn(std::move(run), {.name = "grpc call"});
  }

  Result<> send(std::string_view message) {
    POLDER_TRY_ASSIGN(const Framed framed, frame(message, options_.compresses));
    const Result<> sent = with_timeout(deadline_, [&] { return outbox_.send(framed.joined()); });
    return !sent && sent.error() == Errc::closed ? fail(Errc::closed, "the call takes no more messages") : sent;
  }

  /// Unless the caller has sent all, the server must not take the stream for whole.
  void end_sending(bool is_whole) {
    if (is_whole) has_sent_all_ = true;
    outbox_.close();
  }

  /// Calls `use` with the answer, once there is one.
  template <class Use>
  auto with_answer(Use use) {
    return with_timeout(deadline_, [&]() -> decltype(use(std::declval<Answer&>())) {
      POLDER_TRY(has_head_.wait());
      if (failure_) return fail(*failure_);
      return allocating([&] { return use(*answer_); });
    });
  }

  [[nodiscard]] const Metadata& trailing_metadata() const {
    return has_head_.is_set() && !failure_ ? answer_->trailing_metadata : none_;
  }

  std::optional<std::string> only;

 private:
  Result<std::size_t> draw(std::span<std::byte> into) {
    std::size_t total = 0;
    while (total < into.size()) {
      if (drawn_ == sending_.size()) {
        Result<std::string> next = total == 0 ? outbox_.receive() : outbox_.try_receive();
        if (!next && (total != 0 || (next.error() == Errc::closed && has_sent_all_))) return total;
        if (!next) return fail(next.error());
        sending_ = *std::move(next);
        drawn_ = 0;
      }
      const std::size_t count =
          sending_.copy(reinterpret_cast<char*>(into.data()) + total, into.size() - total, drawn_);
      drawn_ += count;
      total += count;
    }
    return total;
  }

  const Options options_;
  const Deadline deadline_;
  const Metadata none_;
  Channel<std::string> outbox_{1};
  std::atomic<bool> has_sent_all_ = false;
  std::string sending_;
  std::size_t drawn_ = 0;

  Event has_head_;  // After one of the next two is set.
  std::optional<Error> failure_;
  std::optional<Answer> answer_;
  Group opener_;
};

ClientCall::ClientCall(std::unique_ptr<State> state) : state_(std::move(state)) {}
ClientCall::ClientCall(ClientCall&& other) noexcept = default;
ClientCall& ClientCall::operator=(ClientCall&& other) noexcept = default;
ClientCall::~ClientCall() = default;

Result<> ClientCall::send_bytes(std::string_view message) { return state_->send(message); }
void ClientCall::close_send() { state_->end_sending(true); }
const Metadata& ClientCall::trailing_metadata() const { return state_->trailing_metadata(); }

Result<std::optional<std::string>> ClientCall::receive_bytes() {
  auto message = state_->with_answer([](Answer& answer) { return answer.next(); });
  if (message ? !*message : has_code(message.error())) state_->end_sending(false);
  return message;
}

Result<std::string> ClientCall::receive_only_bytes() {
  close_send();
  return only_message([this] { return receive_bytes(); }, state_->only);
}

Result<Metadata> ClientCall::initial_metadata() {
  return state_->with_answer([](const Answer& answer) { return answer.initial_metadata(); });
}

Client::Client(std::string url, const Options& options, http::ClientOptions http)
    : url_(std::move(url)), options_(options), http_(std::move(http)) {
  while (url_.ends_with('/')) url_.pop_back();
}

Result<http::ClientRequest> Client::request_for(std::string_view method, const Metadata& metadata,
                                                Deadline deadline) const {
  if (!method.starts_with('/') || !support::is_made_of(method, "/._-") || method.contains("/."))
    return fail(Errc::invalid_argument, "a method is such as /package.Service/Method");
  http::ClientRequest request{.method = "POST",
                              .url = url_ + std::string(method),
                              .follows_redirects = false,
                              .version = http::Version::http_2,
                              .adds_defaults = false,
                              .header_timeout = Duration::forever(),
                              .body_timeout = Duration::forever()};
  const auto add = [&](std::string_view name, std::string_view value) {
    http::detail::TrustedFields::add(request.headers, name, value);
  };
  add("content-type", "application/grpc");
  add("te", "trailers");
  add("grpc-accept-encoding", "gzip");
  if (options_.compresses) add("grpc-encoding", "gzip");
  if (deadline != Deadline::never()) add("grpc-timeout", format_timeout(deadline.time() - Clock::now()));
  POLDER_TRY(add_metadata(request.headers, metadata));
  return request;
}

Result<std::string> Client::call_with_bytes(std::string_view method, std::string_view message,
                                            const CallOptions& options) const {
  const Deadline deadline = current_deadline();
  POLDER_TRY_ASSIGN(http::ClientRequest request, request_for(method, options.metadata, deadline));
  POLDER_TRY_ASSIGN(const Framed framed, frame(message, options_.compresses));
  request.body = framed.joined();
  return with_timeout(deadline, [&]() -> Result<std::string> {
    Result<http::Reply> reply = http_.send(std::move(request));
    if (!reply) return fail(as_status(std::move(reply).error()));
    Answer answer(*std::move(reply), options_.max_message_size);
    if (options.initial_metadata) {
      POLDER_TRY_ASSIGN(*options.initial_metadata, answer.initial_metadata());
    }
    std::optional<std::string> first;
    Result<std::string> only = only_message([&] { return answer.next(); }, first);
    if (options.trailing_metadata) *options.trailing_metadata = std::move(answer.trailing_metadata);
    return only;
  });
}

Result<ClientCall> Client::start(std::string_view method, const Metadata& metadata) const {
  return allocating([&]() -> Result<ClientCall> {
    const Deadline deadline = current_deadline();
    POLDER_TRY_ASSIGN(http::ClientRequest request, request_for(method, metadata, deadline));
    auto state = std::make_unique<ClientCall::State>(options_, deadline);
    POLDER_TRY(state->start(http_, std::move(request)));
    return ClientCall(std::move(state));
  });
}

}  // namespace polder::grpc
