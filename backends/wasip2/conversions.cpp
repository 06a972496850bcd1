#include "backends/wasip2/conversions.hpp"

#include <string>
#include <tuple>

namespace polder::wasi {

namespace {

std::span<std::byte> return_place;

struct Meaning {
  Errc code;
  const char* reason = "";
};

// In the order of `error-code`.
constexpr std::array<Meaning, 21> meanings{{
    {Errc::io_error},
    {Errc::permission_denied, network_denied},
    {Errc::not_supported},
    {Errc::invalid_argument},
    {Errc::out_of_memory},
    {Errc::timed_out},
    {Errc::io_error, "another operation is in progress"},
    {Errc::io_error, "no operation is in progress"},
    {Errc::would_block},
    {Errc::not_connected},
    {Errc::limit_reached},
    {Errc::address_not_available},
    {Errc::address_in_use},
    {Errc::host_unreachable},
    {Errc::connection_refused},
    {Errc::connection_reset},
    {Errc::connection_aborted},
    {Errc::too_large},
    {Errc::name_not_found},
    {Errc::io_error, "the name lookup failed for now"},
    {Errc::io_error, "the name lookup failed"},
}};

}  // namespace

Error to_error(Code code) { return Error(meanings[code].code, meanings[code].reason); }

Error to_error(const StreamError& error, Errc when_closed) {
  if (error.closed) return Error(when_closed);
  // WASI 0.2 gives only text. A transfer on a connection fails because the connection is gone.
  const Owned<drop_error> owned(error.error);
  Items<char> text{};
  error_text(owned.id(), &text);
  const auto memory = adopt(text);
  const std::string_view words(text.data, text.size);
  return Error(Errc::connection_reset, words.substr(0, words.find('\n')));
}

Address to_address(const IpAddress& ip) {
  return ip.is_ipv6 ? Address(swap_pairs<Ipv6>(ip.ipv6), 0) : Address(ip.ipv4, 0);
}

Address to_address(const SocketAddress& address) {
  if (!address.is_ipv6) return {address.ipv4.ip, address.ipv4.port};
  return {swap_pairs<Ipv6>(address.ipv6.ip), address.ipv6.port, address.ipv6.scope};
}

SocketAddress from_address(const Address& address) {
  const auto ip = address.ip();
  if (address.family() == Family::ipv4)
    return {.is_ipv6 = false, .ipv4 = {address.port(), {ip[0], ip[1], ip[2], ip[3]}}};
  return {.is_ipv6 = true,
          .ipv6 = {address.port(), 0, to_groups<std::array<std::uint16_t, 8>>(address), address.scope()}};
}

Id network() {
  static const Id instance = instance_network();
  return instance;
}

std::array<Word, 12> to_words(const Address& address) {
  const SocketAddress raw = from_address(address);
  if (!raw.is_ipv6) return {0, raw.ipv4.port, raw.ipv4.ip[0], raw.ipv4.ip[1], raw.ipv4.ip[2], raw.ipv4.ip[3]};
  const auto& ip = raw.ipv6.ip;
  return {1, raw.ipv6.port, 0, ip[0], ip[1], ip[2], ip[3], ip[4], ip[5], ip[6], ip[7], raw.ipv6.scope};
}

Result<> perform_with_address(AddressCall* function, Id socket, const Address& address) {
  return std::apply([&](auto... words) { return perform(function, socket, network(), words...); }, to_words(address));
}

ReturnInto::ReturnInto(std::span<std::byte> place) { return_place = place; }
ReturnInto::~ReturnInto() { return_place = {}; }

// The host, and the preview 1 adapter, get memory for what they return from here.
extern "C" __attribute__((export_name("cabi_realloc"))) void* cabi_realloc(void* old, std::size_t /*old_size*/,
                                                                           std::size_t alignment, std::size_t size) {
  if (size == 0) return reinterpret_cast<void*>(alignment);  // NOLINT(performance-no-int-to-ptr): never read.
  if (!old && size <= return_place.size()) return std::exchange(return_place, {}).data();
  void* memory = std::realloc(old, size);
  if (!memory) std::abort();
  return memory;
}

}  // namespace polder::wasi
