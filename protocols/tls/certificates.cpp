// Certificates and keys from PEM, as people really save it.
#include <mbedtls/asn1.h>
#include <mbedtls/base64.h>
#include <mbedtls/platform_util.h>

#include <algorithm>
#include <cstdlib>
#include <polder/file.hpp>

#include "support/host.hpp"
#include "support/text.hpp"
#include "tls/library.hpp"

namespace polder::tls {

using namespace detail;

namespace {

constexpr std::size_t largest_file = std::size_t{16} << 20U;

// Text that may hold a key, and so is wiped after use.
struct Secret {
  std::string text;

  Secret() = default;
  Secret(Secret&&) = default;
  ~Secret() { mbedtls_platform_zeroize(text.data(), text.size()); }
};

struct Block {
  std::string label;
  Secret der;
};

std::unexpected<Error> refuse(std::string_view name, const std::string& cause) {
  return fail(Error(Errc::invalid_argument, cause).during("load", name));
}

Result<Secret> read_file(std::string_view path) {
  POLDER_TRY_ASSIGN(File file, File::open(path));
  Secret content;
  // A pipe has no size, so this reads to the end.
  for (std::size_t size = 0; size <= largest_file;) {
    if (size == content.text.size()) content.text.resize(std::max<std::size_t>(size * 2, 16384));
    POLDER_TRY_ASSIGN(const std::size_t count,
                      file.read(std::as_writable_bytes(std::span(content.text)).subspan(size)));
    size += count;
    if (count != 0) continue;
    content.text.resize(size);
    return content;
  }
  return fail(Error(Errc::too_large, "it is larger than 16 MiB").during("load", path));
}

std::optional<Secret> decode_base64(std::string_view text) {
  Secret digits;
  digits.text = text;
  for (const std::string_view blank : {"\xC2\xA0", "\xA0"}) {  // No-break spaces, from web pages and mail.
    if (text.contains(blank)) std::erase_if(digits.text, [blank](char letter) { return blank.contains(letter); });
  }
  std::erase_if(digits.text, [](char letter) { return std::string_view(" \t\r\n").contains(letter); });
  Secret bytes;
  bytes.text.resize(digits.text.size());
  std::size_t size = 0;
  if (mbedtls_base64_decode(reinterpret_cast<unsigned char*>(bytes.text.data()), bytes.text.size(), &size,
                            unsigned_data(digits.text), digits.text.size()) != 0) {
    return std::nullopt;
  }
  bytes.text.resize(size);
  return bytes;
}

// The blocks whose label ends with `kind`, of which there is at least one. Anything may stand around them.
Result<std::vector<Block>> find_blocks(std::string_view pem, std::string_view kind, std::string_view name) {
  POLDER_TRY(start_library());
  constexpr std::string_view begin = "-----BEGIN ";
  Secret narrow;
  narrow.text = pem;
  std::erase(narrow.text, '\0');  // PEM is ASCII, so this undoes the UTF-16 that PowerShell writes.

  std::vector<Block> blocks;
  std::string other_label;
  for (std::string_view rest = narrow.text; rest.contains(begin);) {
    rest.remove_prefix(rest.find(begin) + begin.size());
    const std::string label(rest.substr(0, std::min<std::size_t>(rest.find("-----"), 64)));
    if (!support::is_made_of(label, " ")) continue;
    if (!label.ends_with(kind)) {
      other_label = label;
      continue;
    }
    const std::string which = label + " block " + std::to_string(blocks.size() + 1);
    rest.remove_prefix(std::min(label.size() + 5, rest.size()));
    const std::string_view body = rest.substr(0, rest.find("-----"));
    if (!rest.substr(body.size()).starts_with("-----END " + label)) return refuse(name, which + " has no END line");
    if (label.starts_with("ENCRYPTED") || body.contains("ENCRYPTED")) {
      return refuse(name, "the key is encrypted; `openssl pkey -in FILE` prints it without the passphrase");
    }
    std::optional<Secret> der = decode_base64(body);
    if (!der) return refuse(name, which + " is not valid base64");
    blocks.push_back({label, *std::move(der)});
  }
  if (!blocks.empty()) return blocks;
  std::string cause = "it has no PEM " + std::string(kind) + " block";
  if (!other_label.empty()) cause += "; it has a " + other_label;
  if (pem.starts_with("\x30\x82") || pem.starts_with("\x30\x81"))
    cause += "; it looks like DER, which openssl converts";
  return refuse(name, cause);
}

int append(Chain& chain, std::string_view der) {
  return mbedtls_x509_crt_parse_der(chain.get(), unsigned_data(der), der.size());
}

Result<> append(Chain& chain, const std::vector<Block>& blocks, std::size_t index, std::string_view name) {
  const int code = append(chain, blocks[index].der.text);
  if (code == 0) return {};
  return refuse(name, "certificate " + std::to_string(index + 1) +
                          " is damaged, or is neither RSA nor ECDSA on a NIST curve: " + describe(code));
}

// OpenSSL's TRUSTED CERTIFICATE may be followed by settings that reject it, which Mbed TLS would ignore.
bool has_trust_settings(const Block& block) {
  if (!block.label.starts_with("TRUSTED")) return false;
  auto* next = const_cast<unsigned char*>(unsigned_data(block.der.text));
  const unsigned char* end = next + block.der.text.size();
  std::size_t size = 0;
  return mbedtls_asn1_get_tag(&next, end, &size, MBEDTLS_ASN1_CONSTRUCTED | MBEDTLS_ASN1_SEQUENCE) == 0 &&
         next + size != end;
}

// Fails only if none can be used, since one bad root must not cost the user all the others.
Result<> append_roots(Chain& chain, const std::vector<Block>& blocks, std::string_view name) {
  Result<> outcome;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    Result<> added = has_trust_settings(blocks[index])
                         ? refuse(name, "certificate " + std::to_string(index + 1) +
                                            " has OpenSSL trust settings, which are not supported")
                         : append(chain, blocks, index, name);
    if (added || index == 0) outcome = std::move(added);
  }
  return outcome;
}

}  // namespace

Result<Roots> Roots::load(std::string_view path) {
  POLDER_TRY_ASSIGN(const Secret pem, read_file(path));
  return parse(pem.text, path);
}

Result<Roots> Roots::parse(std::string_view pem, std::string_view name) {
  POLDER_TRY_ASSIGN(const auto blocks, find_blocks(pem, "CERTIFICATE", name));
  auto chain = std::make_shared<Chain>();
  POLDER_TRY(append_roots(*chain, blocks, name));
  return Roots(std::move(chain));
}

Result<Roots> Roots::of_system() {
  if (const char* path = std::getenv("SSL_CERT_FILE"); path && *path != '\0') {
    Result<Roots> named = load(path);
    return named ? named : fail(named.error().during("SSL_CERT_FILE"));
  }
  POLDER_TRY(start_library());
  auto chain = std::make_shared<Chain>();
  bool has_any = false;
  for (const std::string& der : support::roots_in_store()) has_any = append(*chain, der) == 0 || has_any;
  for (const std::string_view path : support::root_bundle_paths()) {
    const Result<Secret> pem = read_file(path);
    if (!pem && pem.error() == Errc::cancelled) return fail(pem.error());
    if (!pem) continue;
    POLDER_TRY_ASSIGN(const auto blocks, find_blocks(pem->text, "CERTIFICATE", path));
    has_any = append_roots(*chain, blocks, path) || has_any;
    break;
  }
  if (!has_any) {
    return fail(Errc::not_found, "this host has no trusted roots to offer, so TLS needs to be given a bundle");
  }
  return Roots(std::move(chain));
}

Result<Identity> Identity::load(std::string_view certificates_path, std::string_view key_path) {
  POLDER_TRY_ASSIGN(const Secret certificates, read_file(certificates_path));
  if (key_path == certificates_path) return parse(certificates.text, certificates.text, key_path, key_path);
  POLDER_TRY_ASSIGN(const Secret key, read_file(key_path));
  return parse(certificates.text, key.text, certificates_path, key_path);
}

Result<Identity> Identity::parse(std::string_view certificates_pem, std::string_view key_pem,
                                 std::string_view certificates_name, std::string_view key_name) {
  POLDER_TRY_ASSIGN(const auto blocks, find_blocks(certificates_pem, "CERTIFICATE", certificates_name));
  POLDER_TRY_ASSIGN(const auto keys, find_blocks(key_pem, "PRIVATE KEY", key_name));
  auto pair = std::make_shared<KeyPair>();
  const std::string& key = keys.front().der.text;
  if (mbedtls_pk_parse_key(pair->key.get(), unsigned_data(key), key.size(), nullptr, 0, random_bytes, nullptr) != 0) {
    return refuse(key_name, "the " + keys.front().label + " is damaged, or is neither RSA nor ECDSA on a NIST curve");
  }

  // TLS wants the server's own certificate first, wherever the file has it.
  for (std::size_t own = 0; own < blocks.size(); ++own) {
    Chain candidate;
    POLDER_TRY(append(candidate, blocks, own, certificates_name));
    if (mbedtls_pk_check_pair(&candidate.get()->pk, pair->key.get(), random_bytes, nullptr) != 0) continue;
    POLDER_TRY(append(pair->chain, blocks, own, certificates_name));
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      if (index != own) POLDER_TRY(append(pair->chain, blocks, index, certificates_name));
    }
    return Identity(std::move(pair));
  }
  return refuse(key_name, "the key belongs to no certificate in " + std::string(certificates_name));
}

}  // namespace polder::tls
