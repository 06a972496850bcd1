// Multipart bodies, as RFC 2046 and 7578 and the HTML standard have them.
#include <polder/byte_buffer.hpp>
#include <polder/capabilities.hpp>
#include <polder/http/form.hpp>
#include <polder/http/url.hpp>

#include "http/message/bodies.hpp"
#include "http/message/parameters.hpp"
#include "http/server/call.hpp"
#include "support/text.hpp"

namespace polder::http {

using namespace support;

namespace {

constexpr std::size_t longest_boundary = 70;
constexpr std::size_t most_padding = 100;  // The blanks after a boundary.
constexpr std::size_t multipart_read_size = std::size_t{64} * 1024;

// Browsers escape just these three.
std::string unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const bool is_escape = is_one_of(text.substr(0, 3), {"%22", "%0D", "%0A"});
    plain += is_escape ? percent_decode(text.substr(0, 3))->front() : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

std::optional<std::string> file_name_in(std::string_view disposition) {
  std::optional<std::string> name = detail::find_parameter(disposition, "filename");
  if (name) name = unescaped(*name);
  // RFC 8187: a character set, a language and the text, with an apostrophe after the first two.
  const std::string extended = detail::find_parameter(disposition, "filename*").value_or("");
  if (std::string_view rest = extended; equals_ignoring_case(take_until(rest, '\''), "UTF-8")) {
    take_until(rest, '\'');
    if (const auto decoded = percent_decode(rest); decoded && !decoded->contains('\0')) name = decoded;
  }
  if (!name) return name;
  // Old browsers send a whole path of Windows. In any other name a backslash is a letter, except on Windows itself.
  const bool is_of_windows = this_host() == Host::windows || name->find(":\\") == 1 || name->starts_with("\\\\");
  name->erase(0, name->find_last_of(is_of_windows ? "/\\:" : "/") + 1);
  return *name == "." || *name == ".." ? "_" : name;
}

}  // namespace

class MultipartReader::State {
 public:
  State(std::string_view boundary, detail::Source source, const MultipartLimits& limits)
      : delimiter_("\n--" + std::string(boundary)), source_(std::move(source)), limits_(limits) {
    buffer_.append(as_bytes("\n"));  // So the first boundary needs no line before it.
  }

  Result<std::optional<Part>> next() {
    gathered_.clear();
    while (stage_ == Stage::content) {
      POLDER_TRY_ASSIGN(const std::size_t size, wait_for_content());
      take_content(size);
    }
    if (stage_ == Stage::ended) return std::nullopt;
    if (parts_ == limits_.max_parts) return too_large("the body has over " + std::to_string(parts_) + " parts");
    POLDER_TRY_ASSIGN(const std::size_t size, wait_for_head());
    Part part;
    for (std::string_view head = text().substr(0, size); !head.empty();) {
      std::string_view line = trim(take_until(head, '\n'), "\r");
      if (line.empty()) continue;
      if (!line.contains(':')) return refuse(Error(Errc::protocol_error, "a part's header has no colon"));
      const std::string_view name = take_until(line, ':');
      if (!part.headers.add(name, trim(line)))
        return refuse(Error(Errc::protocol_error, "a part's header is malformed"));
    }
    const std::string_view disposition = part.headers.get("Content-Disposition").value_or("");
    part.name = unescaped(detail::find_parameter(disposition, "name").value_or(""));
    part.file_name = file_name_in(disposition);
    // The head's last line break stays, since that of an empty part may also begin the delimiter.
    buffer_.consume(size - 1);
    skipped_ = 1;
    stage_ = Stage::content;
    ++parts_;
    return part;
  }

  Result<std::size_t> read(std::span<std::byte> into) {
    const bool was_gathered = !gathered_.empty();
    POLDER_TRY_ASSIGN(const std::string_view piece,
                      was_gathered || into.empty() ? Result<std::string_view>(gathered_) : next_piece());
    const std::size_t count = piece.copy(reinterpret_cast<char*>(into.data()), into.size());
    if (was_gathered) gathered_.erase(0, count);
    if (!was_gathered) take_content(count);
    return count;
  }

  Result<std::string> read_all(std::size_t limit) {
    for (;;) {
      POLDER_TRY_ASSIGN(const std::string_view piece, next_piece());
      if (gathered_.size() + piece.size() > limit)
        return too_large("a part is larger than " + std::to_string(limit) + " bytes");
      if (piece.empty()) return std::exchange(gathered_, {});
      gathered_ += piece;
      take_content(piece.size());
    }
  }

  std::unexpected<Error> refuse(Error error) const {
    return call ? call->blame_for_body(std::move(error)) : fail(std::move(error));
  }

  detail::Call* call = nullptr;

 private:
  enum class Stage : std::uint8_t { content, head, ended };

  [[nodiscard]] std::string_view text() const { return as_text(buffer_.bytes()); }
  std::unexpected<Error> too_large(const std::string& cause) const { return refuse(Error(Errc::too_large, cause)); }

  Result<> fill() {
    if (total_ > limits_.max_size)
      return too_large("the body is larger than " + std::to_string(limits_.max_size) + " bytes");
    const std::uint64_t wanted = std::min<std::uint64_t>(multipart_read_size - 1, limits_.max_size - total_) + 1;
    POLDER_TRY_ASSIGN(const std::size_t count, source_(buffer_.prepare(static_cast<std::size_t>(wanted))));
    total_ += count;
    if (total_ > limits_.max_size) return fill();
    buffer_.commit(count);
    return count != 0 ? Result<>() : refuse(Error(Errc::unexpected_end, "the multipart body is cut short"));
  }

  // The size of the delimiter's line at that place: zero if it only looks like one, and nothing if that is not known
  // yet.
  [[nodiscard]] std::optional<std::size_t> line_at(std::size_t place) const {
    const std::string_view rest = text().substr(place + delimiter_.size(), most_padding);
    if (rest.starts_with("--")) return delimiter_.size();
    const std::size_t end = rest.find_first_not_of(" \t\r");
    if (rest == "-" || (end == std::string_view::npos && rest.size() < most_padding)) return std::nullopt;
    return end != std::string_view::npos && rest[end] == '\n' ? delimiter_.size() + end + 1 : 0;
  }

  // Gives how many bytes of content are buffered. If there are none, it has passed the delimiter.
  Result<std::size_t> wait_for_content() {
    while (certain_ == 0) {
      std::size_t place = text().find(delimiter_);
      const auto is_content = [&] {
        const bool lacks_return = uses_crlf_ && place != 0 && text()[place - 1] != '\r';
        return (place == 0 && skipped_ == 0 && uses_crlf_) || lacks_return || line_at(place) == 0U;
      };
      while (place != std::string_view::npos && is_content()) place = text().find(delimiter_, place + 1);
      const bool is_found = place != std::string_view::npos;
      const std::size_t held_back = is_found ? text().size() - place + (uses_crlf_ ? 1 : 0) : delimiter_.size();
      certain_ = text().size() - std::min(text().size(), held_back + skipped_);
      if (certain_ != 0) break;
      if (const auto line = is_found ? line_at(place) : std::nullopt) {
        pass_delimiter(place + *line);
        break;
      }
      POLDER_TRY(fill());
    }
    return certain_;
  }

  // Empty at the end of the part.
  Result<std::string_view> next_piece() {
    if (stage_ != Stage::content || parts_ == 0) return std::string_view();
    POLDER_TRY_ASSIGN(const std::size_t size, wait_for_content());
    return size == 0 ? std::string_view() : text().substr(skipped_, size);
  }

  void take_content(std::size_t count) {
    if (count != 0) buffer_.consume(count + std::exchange(skipped_, 0));
    certain_ -= count;
  }

  // The first one's line ending is that of all, as for Go.
  void pass_delimiter(std::size_t end) {
    const std::string_view line = text().substr(0, end);
    stage_ = line.ends_with('\n') ? Stage::head : Stage::ended;
    if (parts_ == 0) uses_crlf_ = line.ends_with("\r\n");
    buffer_.consume(end);
  }

  // Gives its size, with the empty line.
  Result<std::size_t> wait_for_head() {
    for (std::size_t start = 0, searched = 0;;) {
      const std::string_view head = text().substr(0, limits_.max_head_size);
      const std::size_t end = head.find('\n', searched);
      if (end != std::string_view::npos) {
        if (end == start || head.substr(start, end - start) == "\r") return end + 1;
        start = searched = end + 1;
      } else if (head.size() == limits_.max_head_size) {
        return too_large("a part's head is larger than " + std::to_string(head.size()) + " bytes");
      } else {
        searched = head.size();
        POLDER_TRY(fill());
      }
    }
  }

  const std::string delimiter_;
  const detail::Source source_;
  const MultipartLimits limits_;
  std::string gathered_;  // By a `read_all` that has failed.
  ByteBuffer buffer_;
  std::size_t skipped_ = 1;  // At its start, and no part of the content.
  std::size_t certain_ = 0;  // After those, and known to be content.
  Stage stage_ = Stage::content;
  bool uses_crlf_ = false;
  std::size_t parts_ = 0;
  std::uint64_t total_ = 0;
};

MultipartReader::MultipartReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
MultipartReader::MultipartReader(MultipartReader&& other) noexcept = default;
MultipartReader& MultipartReader::operator=(MultipartReader&& other) noexcept = default;
MultipartReader::~MultipartReader() = default;

Result<MultipartReader> MultipartReader::open(std::string_view content_type, detail::Source read,
                                              const MultipartLimits& limits) {
  return allocating([&]() -> Result<MultipartReader> {
    if (!detail::without_parameters(content_type).starts_with("multipart/"))
      return fail(Errc::not_supported, "the body is not multipart");
    const std::string boundary = detail::find_parameter(content_type, "boundary").value_or("");
    if (boundary.empty() || boundary.size() > longest_boundary || std::ranges::any_of(boundary, is_control))
      return fail(Errc::protocol_error, "a multipart body needs a boundary of 1 to 70 characters");
    return MultipartReader(std::make_unique<State>(boundary, std::move(read), limits));
  });
}

Result<MultipartReader> MultipartReader::open(Request& request, const MultipartLimits& limits) {
  detail::Call& call = detail::Call::of(request);
  const auto read = [&request](std::span<std::byte> into) { return request.read(into); };
  Result<MultipartReader> reader = open(request.headers().get("Content-Type").value_or(""), read, limits);
  if (!reader) return call.blame_for_body(std::move(reader).error());
  reader->state_->call = &call;
  if (request.body_size().value_or(0) <= limits.max_size) return reader;
  return call.blame_for_body(
      Error(Errc::too_large, "the body is larger than " + std::to_string(limits.max_size) + " bytes"));
}

Result<std::optional<Part>> MultipartReader::next() {
  return allocating([this] { return state_->next(); });
}

Result<std::size_t> MultipartReader::read(std::span<std::byte> into) {
  return allocating([&] { return state_->read(into); });
}

Result<std::string> MultipartReader::read_all(std::size_t limit) {
  return allocating([&] { return state_->read_all(limit); });
}

}  // namespace polder::http
