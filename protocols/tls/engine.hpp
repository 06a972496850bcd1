#pragma once

#include <polder/byte_buffer.hpp>
#include "tls/library.hpp"
#include "tls/system_trust/system_trust.hpp"

namespace polder::tls::detail {

/// From a full handshake, however often its session is resumed: RFC 8446, 4.6.1.
inline constexpr std::chrono::days longest_resumption(7);

/// What OpenSSL's callbacks need to know of one connection, and what they find out.
struct Negotiation {
  std::shared_ptr<const void> owner;  ///< Keeps alive what they share with other connections.
  std::string host;                   ///< On a client, the name or address that the certificate must be for.
  std::string server_name;
  std::string protocols;  ///< As ALPN sends them.
  bool must_share_a_protocol = false;
  Date resumable_until = today() + longest_resumption;
  std::optional<Error> refusal;  ///< Why a callback failed the handshake.
  Chain shown;                   ///< What the system is to be asked about.
  std::optional<Result<Chain>> systems_answer;
};

enum class Step : std::uint8_t {
  done,
  needs_input,   ///< It has taken all that it was fed. Call again, the same way, after feeding it more.
  needs_system,  ///< Only in a client's handshake. Call again after `ask_system`.
  failed,
};

/// One connection's TLS, from memory to memory. It never waits, and is for one caller at a time.
class Engine {
 public:
  static constexpr std::size_t record_size = 16384;

  [[nodiscard]] static Result<std::unique_ptr<Engine>> make(SSL_CTX* context, Negotiation negotiation);
  [[nodiscard]] static Negotiation& negotiation_of(const SSL* ssl);

  /// For the body of a callback, since no exception may pass through OpenSSL. Gives `failure` for want of memory.
  template <class Body>
  [[nodiscard]] static int in_callback(const SSL* ssl, int failure, Body body) {
    const Result<int> outcome = allocating([&]() -> Result<int> { return body(); });
    if (!outcome) negotiation_of(ssl).refusal = outcome.error();
    return outcome.value_or(failure);
  }

  [[nodiscard]] SSL* ssl() const { return ssl_.get(); }

  /// The bytes must stay until a call needs input.
  void feed(Bytes input) { input_ = input; }
  /// What is to be sent. The caller removes it.
  [[nodiscard]] ByteBuffer& output() { return output_; }

  Step shake_hands();
  /// `count` stays zero at the end of the stream.
  Step read(std::span<std::byte> into, std::size_t& count);
  /// Done once `read` would be.
  Step peek();
  /// Whether `read` is sure to need more input.
  [[nodiscard]] bool needs_input() const;
  /// Seals all of up to a record, or nothing.
  Step write(Bytes bytes);
  Step update_keys(bool asks_peer);
  Step end_writing();

  /// Once a call has failed, all do, with this.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  static int take_input(BIO* bio, char* into, std::size_t size, std::size_t* count);
  static int give_output(BIO* bio, const char* bytes, std::size_t size, std::size_t* count);

  template <class Call>
  Step attempt(Call call);
  template <class Call>
  Step attempt_reading(Call call);
  Error explain_failure();

  Negotiation negotiation_;
  Owned<SSL> ssl_;
  Bytes input_;
  ByteBuffer output_;
  std::uint32_t records_under_key_ = 0;
  bool peer_has_ended_ = false;
  std::optional<Error> failure_;
};

}  // namespace polder::tls::detail
