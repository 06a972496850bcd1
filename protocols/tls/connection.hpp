#pragma once

#include <atomic>
#include <polder/gate.hpp>
#include <polder/sync.hpp>

#include "tls/handshake.hpp"

namespace polder::tls::detail {

// The engine does no I/O. The waiting happens outside it, with `engine_turn_` released, so a read and a write run
// side by side. Each can also need the other's direction: a read may have an alert to send, and a write must wait
// for the rest of a handshake message that the peer has begun.
class SecureStream final : public Connection {
 public:
  /// Its handshake is done.
  explicit SecureStream(Link link);
  ~SecureStream() override {
    close();
    calls_.drain();
  }

  Result<std::size_t> read(std::span<std::byte> into) override;
  Result<bool> wait_readable(Deadline until) override;
  Trigger when_readable() override;
  Result<HangUp> wait_for_hang_up(HangUp extent) override;
  Result<> write_vectored(std::span<const Bytes> pieces) override;
  Result<> update_keys() override;
  Result<> close_write() override;
  void close() override;
  void abort() override;
  [[nodiscard]] bool can_abort() const override { return true; }  // By leaving out the closing alert.
  void set_read_deadline(Deadline deadline) override;
  void set_write_deadline(Deadline deadline) override;

  [[nodiscard]] Result<Address> peer_address() const override { return link_.transport->peer_address(); }
  [[nodiscard]] const Security* security() const override { return &security_; }
  [[nodiscard]] Version version() const override { return version_; }
  [[nodiscard]] std::string_view cipher() const override { return cipher_; }
  [[nodiscard]] bool is_resumed() const override { return is_resumed_; }

 private:
  using Held = std::unique_lock<Mutex>;

  Result<> check(const std::atomic<Time>& deadline) const;
  Result<bool> receive(Held& engine, Deadline until);
  template <class Call>
  Result<bool> pull(Deadline until, Call call);
  Result<bool> peek(Deadline until);

  template <class Call>
  Result<> seal(Call call);
  Result<> send_sealed();
  void send_replies();
  template <class Work>
  Result<> in_write_turn(Work work);
  Result<> send_pieces(std::span<const Bytes> pieces, std::uint64_t& total);
  Result<> send_closing_alert();
  void take_tickets();

  Link link_;
  Security security_;
  Version version_;
  std::string_view cipher_;
  bool is_resumed_;

  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> has_replies_ = false;  // A read has sealed something, and nobody has tried to send it.
  std::atomic<Time> read_deadline_ = Time::max();
  std::atomic<Time> write_deadline_ = Time::max();

  Gate calls_;
  Mutex close_turn_;  // Taken before any other.

  Mutex read_turn_;  // Guards the next.
  bool may_have_tickets_;

  Mutex write_turn_;  // Guards the next two.
  ByteBuffer sending_;
  bool has_ended_ = false;

  Mutex engine_turn_;          // Guards the engine and the rest. Taken after the others, and never held across I/O.
  bool is_receiving_ = false;  // Whoever sets it has the link's input.
  Condition has_received_;
  std::optional<Error> input_failure_;
};

}  // namespace polder::tls::detail
