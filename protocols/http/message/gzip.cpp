#include "http/message/gzip.hpp"
#include "support/text.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <polder/fiber.hpp>

namespace polder::http::detail {

namespace {

constexpr int default_memory_level = 8;
constexpr std::size_t zlib_buffer_size = std::size_t{16} * 1024;

// About a millisecond of work, after which the other fibers get a turn.
constexpr std::size_t encoding_step = std::size_t{32} * 1024;
constexpr std::size_t decoding_step = std::size_t{256} * 1024;

// Limits on a body count what it decodes to, so empty members and blocks could come for ever. A member for each byte
// takes 21.
constexpr std::size_t most_input_per_byte = 32;
constexpr std::size_t most_excess_input = std::size_t{1024} * 1024;

constexpr int message_level = 4;
constexpr std::size_t smallest_compressed_message = 128;
constexpr std::string_view end_of_flush("\0\0\xFF\xFF", 4);

// zlib takes the wrapping in the same number.
int window_for(Wrapping wrapping, int bits) { return wrapping == Wrapping::gzip ? bits + 16 : -bits; }

// Ending a stream that never began is harmless.
std::shared_ptr<z_stream> new_stream(int (*end)(z_stream*)) {
  return {new z_stream{}, [end](z_stream* stream) {
            end(stream);
            delete stream;
          }};
}

void set_input(z_stream& stream, Bytes bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

void set_output(z_stream& stream, std::span<std::byte> room) {
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(room.size());
}

}  // namespace

// zlib's full tables take longer to set up than a small body takes to encode. It looks 262 bytes ahead.
Result<GzipEncoder> GzipEncoder::make(int level, std::optional<std::uint64_t> size, Wrapping wrapping,
                                      int window_bits) {
  const auto span = static_cast<std::size_t>(std::min<std::uint64_t>(size.value_or(UINT32_MAX), UINT16_MAX)) + 262;
  // It has no window of 8 bits, but with 9 it looks back only 250 bytes.
  const int bits = std::max(std::min(std::max(static_cast<int>(std::bit_width(span)), 10), window_bits), 9);
  GzipEncoder encoder;
  encoder.stream_ = new_stream(deflateEnd);
  encoder.output_.resize(std::min(span, zlib_buffer_size));
  const int status = deflateInit2(encoder.stream_.get(), level, Z_DEFLATED, window_for(wrapping, bits),
                                  default_memory_level - (MAX_WBITS - bits), Z_DEFAULT_STRATEGY);
  if (status == Z_STREAM_ERROR) return fail(Errc::invalid_argument, "gzip's level is from 1 to 9");
  if (status != Z_OK) return fail(Errc::out_of_memory);
  return encoder;
}

Result<> GzipEncoder::encode(Bytes bytes, Step step, const std::function<Result<>(Bytes)>& sink) {
  for (; bytes.size() > encoding_step; bytes = bytes.subspan(encoding_step)) {
    POLDER_TRY(encode(bytes.first(encoding_step), Step::more, sink));
  }
  if (work_ >= encoding_step) {
    work_ = 0;
    static_cast<void>(yield());  // A cancel is for the sink to report, which knows what has gone out.
  }
  work_ += bytes.size();
  set_input(*stream_, bytes);
  for (bool has_more = true; has_more;) {
    set_output(*stream_, output_);
    deflate(stream_.get(), step == Step::more ? Z_NO_FLUSH : step == Step::flush ? Z_SYNC_FLUSH : Z_FINISH);
    has_more = stream_->avail_out == 0;
    const Bytes ready = Bytes(output_).first(output_.size() - stream_->avail_out);
    if (!ready.empty()) POLDER_TRY(sink(ready));
  }
  return {};
}

Result<GzipDecoder> GzipDecoder::make(Wrapping wrapping) {
  GzipDecoder decoder;
  decoder.has_members_ = wrapping == Wrapping::gzip;
  decoder.stream_ = new_stream(inflateEnd);
  decoder.input_.resize(zlib_buffer_size);
  if (inflateInit2(decoder.stream_.get(), window_for(wrapping, widest_window)) != Z_OK)
    return fail(Errc::out_of_memory);
  return decoder;
}

Result<std::size_t> GzipDecoder::read(std::span<std::byte> into, const Source& source) {
  into = into.first(std::min(into.size(), decoding_step));
  while (!into.empty()) {
    if (work_ >= decoding_step) {
      work_ = 0;
      if (const Result<> yielded = yield(); !yielded && is_cancelled()) return fail(yielded.error());
    }
    if (excess_input_ > most_excess_input) return fail(Errc::too_large, "the gzip body has 1 MiB that holds no data");
    set_output(*stream_, into);
    const std::size_t offered = stream_->avail_in;
    is_inside_member_ |= has_members_ && offered != 0;
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    const std::size_t taken = offered - stream_->avail_in;
    const std::size_t given = into.size() - stream_->avail_out;
    work_ += taken + given;
    excess_input_ = excess_input_ + taken - std::min(excess_input_ + taken, given * most_input_per_byte);
    if (status == Z_STREAM_END) {  // Another member may follow.
      inflateReset(stream_.get());
      is_inside_member_ = false;
    } else if (status == Z_MEM_ERROR) {
      return fail(Errc::out_of_memory);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      return fail(Errc::protocol_error,
                  std::string("the gzip body is corrupt: ") + (stream_->msg ? stream_->msg : "bad data"));
    }
    if (given != 0) return given;
    if (stream_->avail_in != 0) continue;

    POLDER_TRY_ASSIGN(const std::size_t count, source(input_));
    if (count == 0 && is_inside_member_) return fail(Errc::unexpected_end, "the gzip body is cut short");
    if (count == 0) break;
    set_input(*stream_, Bytes(input_).first(count));
  }
  return 0;
}

Result<std::optional<std::string>> compress_whole(std::string_view message, Wrapping wrapping, int window_bits) {
  if (message.size() < smallest_compressed_message) return std::nullopt;
  POLDER_TRY_ASSIGN(GzipEncoder encoder, GzipEncoder::make(message_level, message.size(), wrapping, window_bits));
  std::string packed;
  const auto keep = [&](Bytes ready) { return packed += as_text(ready), Result<>(); };
  const bool is_gzip = wrapping == Wrapping::gzip;
  POLDER_TRY(encoder.encode(as_bytes(message), is_gzip ? GzipEncoder::Step::finish : GzipEncoder::Step::flush, keep));
  if (!is_gzip) packed.resize(packed.size() - end_of_flush.size());
  return packed.size() < message.size() ? std::optional(std::move(packed)) : std::nullopt;
}

Result<std::string> decompress_whole(std::string_view message, Wrapping wrapping, std::size_t limit) {
  POLDER_TRY_ASSIGN(GzipDecoder decoder, GzipDecoder::make(wrapping));
  std::string_view tail = wrapping == Wrapping::gzip ? "" : end_of_flush;
  const Source source = [&](std::span<std::byte> into) {
    return support::take_into(message.empty() ? tail : message, into);
  };
  const auto read = [&](std::span<std::byte> into) { return shielded([&] { return decoder.read(into, source); }); };
  return collect_whole(std::nullopt, limit, [&](std::size_t most) { return collect(read, std::nullopt, most); });
}

}  // namespace polder::http::detail
