// Beast parses heads and chunks. This file feeds it, and refuses what RFC 9112 refuses but Beast lets by.
#include "http/message_reader.hpp"

// One of Beast 1.81's assertions fails when an empty chunked body arrives a byte at a time, which its code handles.
#define BOOST_DISABLE_ASSERTS
#include <boost/beast/http/basic_parser.hpp>
#include <cstdlib>

#include "http/fields.hpp"
#include "support/text.hpp"

#ifdef BOOST_NO_EXCEPTIONS
// Boost leaves these to the program, which may have its own. The parser's errors are values, so it calls neither.
namespace boost {
[[gnu::weak]] void throw_exception(const std::exception&) { std::abort(); }
[[gnu::weak]] void throw_exception(const std::exception&, const source_location&) { std::abort(); }
}  // namespace boost
#endif

namespace polder::http::detail {

namespace {

namespace beast = boost::beast;

// Skipping these is the tolerance that RFC 9112 asks for, before a request.
constexpr int most_blank_lines = 4;

std::string_view view(beast::string_view text) { return {text.data(), text.size()}; }

template <bool is_request>
class Parser final : public beast::http::basic_parser<is_request> {
 public:
  explicit Parser(Head& head) : head_(head) {
    // The reader applies the limits.
    this->header_limit(UINT32_MAX);
    this->body_limit(boost::none);
  }

  std::size_t feed(Bytes bytes, beast::error_code& error) {
    return this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  }

  /// Body bytes go to the front of `room`, which shrinks by as much.
  std::size_t feed_chunks(Bytes bytes, std::span<std::byte>& room, beast::error_code& error) {
    room_ = room;
    this->eager(true);
    const std::size_t used = feed(bytes, error);
    room = room_;
    return used;
  }

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Code&) override {
    support::append_all(head_.method, view(method));
    support::append_all(head_.target, view(target));
    head_.is_http_1_0 = version == 10;
  }

  void on_response_impl(int status, Text, int version, Code&) override {
    head_.status = static_cast<unsigned>(status);
    head_.is_http_1_0 = version == 10;
  }

  void on_field_impl(beast::http::field, Text name, Text value, Code&) override {
    // Trailers are dropped, so that none can pass for a header.
    if (!this->is_header_done()) TrustedFields::add(head_.headers, view(name), view(value));
  }

  void on_chunk_header_impl(std::uint64_t, Text extensions, Code& error) override {
    // Beast takes a line feed in quotes, where a proxy may see the end of the line.
    if (view(extensions).contains('\n')) error = beast::http::error::bad_chunk_extension;
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text body, Code& error) override {
    const Bytes part = as_bytes(view(body).substr(0, room_.size()));
    std::ranges::copy(part, room_.begin());
    room_ = room_.subspan(part.size());
    if (part.size() < body.size()) error = beast::http::error::need_buffer;
    return part.size();
  }

  // A body that is not chunked needs no parsing, and never comes here.
  std::size_t on_body_impl(Text, Code&) override { return 0; }
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
  void on_header_impl(Code&) override {}
  void on_finish_impl(Code&) override {}

  Head& head_;
  std::span<std::byte> room_;
};

bool names_another_version(std::string_view head) {
  const std::string_view line = head.substr(0, head.find('\r'));
  const std::string_view version = line.substr(line.rfind(' ') + 1);
  return version.size() == 8 && version.starts_with("HTTP/") && support::is_digit(version[5]) && version[6] == '.' &&
         support::is_digit(version[7]) && version != "HTTP/1.1" && version != "HTTP/1.0";
}

// Old servers end lines with LF alone, or leave out the space after the status. Beast takes neither.
std::string mend_response_head(std::string_view head) {
  constexpr std::string_view bare_status_line = "HTTP/1.1 200";
  std::string mended;
  mended.reserve(head.size());
  while (!head.empty()) {
    std::string_view line = support::take_until(head, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    const bool lacks_space = mended.empty() && line.size() == bare_status_line.size();
    mended.append(line).append(lacks_space ? " \r\n" : "\r\n");
  }
  return mended;
}

// Whether `text` holds a whole size line, and after the last chunk's, the whole trailer. Beast asks for more
// even then if a quote is open. The first `searched` bytes alone did not hold that.
bool holds_chunk_header(std::string_view text, std::size_t searched) {
  const std::string_view fresh = text.substr(std::min(searched - std::min<std::size_t>(searched, 3), text.size()));
  if (!fresh.contains('\n')) return false;
  if (fresh.contains("\r\n\r\n")) return true;
  if (text.starts_with("\r\n")) text.remove_prefix(2);  // The end of the chunk before.
  const std::string_view size = text.substr(0, text.find_first_not_of("0123456789abcdefABCDEF"));
  return size.find_first_not_of('0') != std::string_view::npos && text.contains('\n');
}

}  // namespace

// A parser serves one message, so each is made anew in the same place.
struct MessageReader::Parsers {
  std::optional<Parser<true>> request;
  std::optional<Parser<false>> response;
};

MessageReader::MessageReader(Stream& source, std::size_t max_head_size, std::function<Result<>()> before_wait)
    : input_(source),
      max_head_size_(max_head_size),
      before_wait_(std::move(before_wait)),
      parsers_(std::make_unique<Parsers>()) {}

MessageReader::~MessageReader() = default;

std::unexpected<Error> MessageReader::refuse(unsigned status, std::string_view cause) {
  refusal_ = status;
  return fail(status == 414 || status == 431 ? Errc::too_large : Errc::protocol_error, cause);
}

Result<> MessageReader::fill() {
  POLDER_TRY(before_wait_());
  POLDER_TRY_ASSIGN(const std::size_t count, input_.fill());
  if (count == 0) return fail(Errc::unexpected_end);
  return {};
}

// Looks at each byte once, however slowly they come, and gives the size of the whole head.
Result<std::size_t> MessageReader::wait_for_head() {
  int blank_lines = 0;
  for (std::size_t searched = 0, line = 0;;) {
    const std::string_view text = as_text(input_.buffered()).substr(0, max_head_size_);
    if (!text.empty() && text.front() != '\r' && !support::is_token(text.substr(0, 1))) {
      return refuse(400, "the message is not HTTP");
    }
    const std::size_t end = text.find('\n', searched);
    if (end == std::string_view::npos) {
      if (text.size() == max_head_size_) {
        return refuse(line == 0 ? 414 : 431, "the head is larger than " + std::to_string(max_head_size_) + " bytes");
      }
      searched = text.size();
      POLDER_TRY(fill());
      continue;
    }
    const bool has_return = text[end - 1] == '\r';
    if (parsers_->request && !has_return) return refuse(400, "a line ends with LF alone");
    if (parsers_->request && (text[line] == ' ' || text[line] == '\t')) return refuse(400, "a header is folded");
    if (end != (has_return ? line + 1 : line)) {
      searched = line = end + 1;
    } else if (line != 0) {
      return end + 1;
    } else {
      if (++blank_lines > most_blank_lines) return refuse(400, "the message starts with too many blank lines");
      input_.consume(2);
      searched = 0;
    }
  }
}

template <class Parser>
Result<> MessageReader::parse_head(Parser& parser) {
  framing_ = Framing::none;
  POLDER_TRY_ASSIGN(const std::size_t size, wait_for_head());
  const Bytes bytes = input_.buffered().first(size);
  head_.headers.clear();
  beast::error_code error;
  if constexpr (Parser::is_request::value) {
    parser.feed(bytes, error);
  } else {
    parser.feed(as_bytes(mend_response_head(as_text(bytes))), error);
  }
  if (error == beast::http::error::bad_version && names_another_version(as_text(bytes))) {
    return refuse(505, "only HTTP/1.1 and HTTP/1.0 are spoken here");
  }
  if (error) return refuse(400, "the head is malformed: " + error.message());
  input_.consume(size);

  head_.keeps_alive = parser.keep_alive();
  head_.body_size = std::nullopt;
  if (Parser::is_request::value || !parser.is_done()) POLDER_TRY(check_transfer_coding(parser.chunked()));
  if (parser.is_done()) {
    head_.body_size = 0;
  } else if (const auto length = parser.content_length()) {
    head_.body_size = left_ = *length;
    framing_ = Framing::sized;
  } else {
    framing_ = parser.chunked() ? Framing::chunked : Framing::until_end;
  }
  return {};
}

Result<> MessageReader::check_transfer_coding(bool is_chunked) {
  const auto coding = head_.headers.get("Transfer-Encoding");
  if (!coding) return {};
  if (head_.is_http_1_0) return refuse(400, "HTTP/1.0 has no Transfer-Encoding");
  if (!is_chunked) return refuse(400, "the last transfer coding is not chunked");
  if (!support::equals_ignoring_case(*coding, "chunked"))
    return refuse(501, "the only transfer coding here is chunked");
  return {};
}

Result<> MessageReader::read_request() {
  head_.method.clear();
  head_.target.clear();
  return parse_head(parsers_->request.emplace(head_));
}

Result<> MessageReader::read_response(bool answers_head_request) {
  parsers_->response.emplace(head_).skip(answers_head_request);
  return parse_head(*parsers_->response);
}

Result<std::size_t> MessageReader::read_chunked(std::span<std::byte> into) {
  const auto feed = [this](auto& parser, std::span<std::byte>& room, beast::error_code& error) {
    input_.consume(parser.feed_chunks(input_.buffered(), room, error));
    if (parser.is_done()) framing_ = Framing::none;
  };
  std::size_t searched = 0;
  for (std::span<std::byte> room = into;;) {
    if (!input_.buffered().empty()) {
      beast::error_code error;
      parsers_->request ? feed(*parsers_->request, room, error) : feed(*parsers_->response, room, error);
      if (error && error != beast::http::error::need_more && error != beast::http::error::need_buffer) {
        return refuse(400, "the chunked body is malformed: " + error.message());
      }
      if (room.size() < into.size() || body_has_ended()) return into.size() - room.size();
      const std::string_view unparsed = as_text(input_.buffered());
      if (holds_chunk_header(unparsed, std::exchange(searched, unparsed.size()))) {
        return refuse(400, "the chunked body is malformed: bad chunk extension");
      }
      if (unparsed.size() > max_head_size_) return refuse(431, "a chunk's header or the trailer is too large");
    }
    POLDER_TRY(fill());
  }
}

Result<std::size_t> MessageReader::read_body(std::span<std::byte> into) {
  if (refusal_ != 0) return fail(Errc::protocol_error, "the body is malformed");
  if (into.empty() || body_has_ended()) return 0;
  if (framing_ == Framing::chunked) return read_chunked(into);

  if (framing_ == Framing::sized && left_ < into.size()) into = into.first(static_cast<std::size_t>(left_));
  if (input_.buffered().empty()) POLDER_TRY(before_wait_());
  POLDER_TRY_ASSIGN(const std::size_t count, input_.read(into));
  if (framing_ == Framing::sized) {
    if (count == 0) return fail(Errc::unexpected_end, "the body is shorter than its Content-Length");
    left_ -= count;
  }
  if (framing_ == Framing::sized ? left_ == 0 : count == 0) framing_ = Framing::none;
  return count;
}

std::optional<std::uint64_t> MessageReader::body_left() const {
  if (body_has_ended()) return 0;
  return framing_ == Framing::sized ? std::optional(left_) : std::nullopt;
}

bool MessageReader::skip_body(std::uint64_t limit) {
  if (body_has_ended()) return true;
  if (body_left().value_or(0) > limit) return false;
  std::vector<std::byte> dropped(4096);
  for (std::uint64_t total = 0; !body_has_ended();) {
    const Result<std::size_t> count = read_body(dropped);
    total += count.value_or(0);
    if (!count || total > limit) return false;
  }
  return true;
}

Result<std::string> read_whole_body(const std::function<Result<std::size_t>(std::span<std::byte>)>& read,
                                    std::optional<std::uint64_t> expected, std::size_t limit) {
  const auto too_large = [limit] {
    return fail(Errc::too_large, "the body is larger than " + std::to_string(limit) + " bytes");
  };
  if (expected.value_or(0) > limit) return too_large();
  // It grows with what arrives, not with what the peer promises. One byte past the limit shows an excess.
  const std::size_t most = expected ? static_cast<std::size_t>(*expected) : std::max(limit, limit + 1);
  std::string body;
  for (std::size_t size = 0;;) {
    if (size == body.size()) body.resize(std::min(std::max<std::size_t>(2 * size, 4096), most));
    POLDER_TRY_ASSIGN(const std::size_t count, read(std::as_writable_bytes(std::span(body)).subspan(size)));
    size += count;
    if (size > limit) return too_large();
    if (count != 0) continue;
    body.resize(size);
    return body;
  }
}

}  // namespace polder::http::detail
