#pragma once

#include <atomic>
#include <polder/buffered_reader.hpp>
#include <polder/sync.hpp>

#include "support/calls_under_way.hpp"
#include "tls/library.hpp"

namespace polder::tls::detail {

// Mbed TLS does no I/O here: it takes records from `input_` and leaves records in `sealed_`. The waiting
// happens outside it, with `engine_` released, so a read and a write run side by side.
class SecureStream final : public Connection {
 public:
  SecureStream(std::unique_ptr<Stream> transport, std::shared_ptr<Settings> settings)
      : settings_(std::move(settings)), transport_(std::move(transport)), input_(*transport_) {}
  ~SecureStream() override {
    close();
    calls_.wait();
  }

  /// `host` is empty on a server. Call it once, before any other fiber has the stream.
  [[nodiscard]] Result<> shake_hands(const std::string& host);

  Result<std::size_t> read(std::span<std::byte> into) override;
  Result<> write_vectored(std::span<const Bytes> pieces) override;
  Result<> close_write() override;
  void close() override;
  void set_read_deadline(Deadline deadline) override;
  void set_write_deadline(Deadline deadline) override;

  [[nodiscard]] Version version() const override { return version_; }
  [[nodiscard]] std::string_view protocol() const override { return protocol_; }
  [[nodiscard]] std::string_view server_name() const override { return server_name_; }

  /// For the SNI callback, which finds the stream in the session's user data.
  void set_server_name(std::string_view name) { server_name_ = name; }

 private:
  static int take_input(void* self, unsigned char* into, std::size_t size);
  static int give_output(void* self, const unsigned char* bytes, std::size_t size);

  Result<> exchange_handshake();
  Result<> check(const std::atomic<Time>& deadline) const;
  Result<> receive();
  Result<> seal(Bytes bytes, std::uint64_t& total);
  Result<> send_sealed();
  Result<> send_pieces(std::span<const Bytes> pieces, std::uint64_t& total);
  Result<> send_closing_alert();

  const std::shared_ptr<Settings> settings_;
  const std::unique_ptr<Stream> transport_;
  Version version_ = Version::tls_1_3;
  std::string protocol_;
  std::string server_name_;
  bool is_established_ = false;

  std::atomic<bool> is_closed_ = false;
  std::atomic<Time> read_deadline_ = Time::max();
  std::atomic<Time> write_deadline_ = Time::max();

  support::CallsUnderWay calls_;
  Mutex close_turn_;  // Taken before any other.

  Mutex read_turn_;  // Guards the next two.
  BufferedReader input_;
  bool peer_has_ended_ = false;

  Mutex write_turn_;  // Guards the next three.
  std::string gathered_;
  std::string sending_;
  bool has_ended_ = false;

  Mutex engine_;  // Guards the rest. Taken after a turn, and never held across I/O.
  Owned<mbedtls_ssl_context, mbedtls_ssl_init, mbedtls_ssl_free> session_;
  std::string sealed_;
  int failure_ = 0;  // Mbed TLS may not be called again after an error.
};

}  // namespace polder::tls::detail
