// The codecs and ciphers that Polder brings itself, against published vectors.
#include <openssl/evp.h>

#include "support/base64.hpp"
#include "support/utf8.hpp"
#include "tests/protocols/support.hpp"
#include "websocket/sha1.hpp"

namespace polder::testing {
namespace {

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (; !digits.empty(); digits.remove_prefix(2))
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(0, 2)), nullptr, 16));
  return bytes;
}

TEST(Codecs, Base64OfRfc4648) {
  const std::array<std::string_view, 7> prefixes{"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
  for (std::size_t size = 0; size < prefixes.size(); ++size)
    EXPECT_EQ(support::to_base64(as_bytes("foobar").first(size)), prefixes[size]);
  EXPECT_EQ(support::to_base64(as_bytes("\xFB\xFF\xBF")), "+/+/");
}

TEST(Codecs, Sha1OfFips180) {
  const auto digest = [](std::string text) { return std::string(as_text(websocket::detail::sha1(std::move(text)))); };
  EXPECT_EQ(digest("abc"), from_hex("a9993e364706816aba3e25717850c26c9cd0d89d"));
  EXPECT_EQ(digest("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            from_hex("84983e441c3bd26ebaae4aa1f95129e5e54670f1"));
  EXPECT_EQ(digest(std::string(1'000'000, 'a')), from_hex("34aa973cd4c4daa4f61eeb2bdbad27316534016f"));
}

// By the code points that the bytes spell, where the validator goes by a table of bytes.
bool decodes(std::string_view text) {
  while (!text.empty()) {
    const auto lead = static_cast<std::uint8_t>(text[0]);
    const auto ones = static_cast<std::size_t>(std::countl_one(lead));
    const std::size_t size = std::max<std::size_t>(ones, 1);
    if (ones == 1 || ones > 4 || text.size() < size) return false;
    unsigned point = lead & (0x7FU >> ones);
    for (const char next : text.substr(1, size - 1)) {
      if ((next & 0xC0) != 0x80) return false;
      point = point << 6U | (static_cast<unsigned>(next) & 0x3FU);
    }
    constexpr std::array least{0U, 0U, 0x80U, 0x800U, 0x10000U};
    if (point < least[size] || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) return false;
    text.remove_prefix(size);
  }
  return true;
}

TEST(Codecs, Utf8AtEveryBorderOfTheTableAndOfTheBlocks) {
  const std::string borders = from_hex("007f808f909fa0bfc0c1c2dfe0e1ecedeeeff0f1f3f4f5ff");
  const std::array<std::size_t, 12> places{0, 1, 17, 255, 257, 258, 1024, 1025, 1026, 1281, 1297, 1300};
  std::size_t turn = 0;
  std::string text(1304, 'a');
  for (std::size_t index = 0; index < std::size_t{24} * 24 * 24 * 24; index += index % 24 == 23 ? 1 : 1 + turn % 2) {
    const std::string four{borders[index / 13824], borders[index / 576 % 24], borders[index / 24 % 24],
                           borders[index % 24]};
    const std::size_t place = places[turn++ / 2 % places.size()];
    text.replace(place, 4, four);
    ASSERT_EQ(support::is_utf8(text), decodes(four)) << index << " at " << place;
    ASSERT_EQ(support::is_utf8(four), decodes(four)) << index;
    text.replace(place, 4, "aaaa");
  }
}

// The ciphertext, and then the tag. The input goes in pieces of `step` bytes.
std::string seal(const EVP_CIPHER* cipher, const std::string& key, const std::string& nonce, const std::string& header,
                 const std::string& plain, std::size_t step = SIZE_MAX) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  const auto raw = [](const std::string& text) { return reinterpret_cast<const unsigned char*>(text.data()); };
  std::string sealed(plain.size() + 16, '\0');
  auto* const out = reinterpret_cast<unsigned char*>(sealed.data());
  int count = 0;
  EXPECT_EQ(EVP_EncryptInit_ex(context.get(), cipher, nullptr, raw(key), raw(nonce)), 1);
  EXPECT_EQ(EVP_EncryptUpdate(context.get(), nullptr, &count, raw(header), static_cast<int>(header.size())), 1);
  for (std::size_t done = 0; done < plain.size(); done += static_cast<std::size_t>(count)) {
    const auto size = static_cast<int>(std::min(step, plain.size() - done));
    if (EVP_EncryptUpdate(context.get(), out + done, &count, raw(plain) + done, size) != 1) return {};
  }
  EXPECT_EQ(EVP_EncryptFinal_ex(context.get(), out + plain.size(), &count), 1);
  EXPECT_EQ(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG, 16, out + plain.size()), 1);
  return sealed;
}

TEST(Ciphers, ChaCha20Poly1305OfRfc8439) {
  const std::string sealed =
      seal(EVP_chacha20_poly1305(), from_hex("808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9f"),
           from_hex("070000004041424344454647"), from_hex("50515253c0c1c2c3c4c5c6c7"),
           "Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the future, sunscreen "
           "would be it.");
  EXPECT_EQ(sealed.substr(0, 16), from_hex("d31a8d34648e60db7b86afbc53ef7ec2"));
  EXPECT_EQ(sealed.substr(114), from_hex("1ae10b594f09e26a7e902ecbd0600691"));
}

// Cases 4 and 16 of McGrew and Viega's specification.
TEST(Ciphers, AesGcmOfItsSpecification) {
  const std::string key = from_hex("feffe9928665731c6d6a8f9467308308");
  const std::string nonce = from_hex("cafebabefacedbaddecaf888");
  const std::string header = from_hex("feedfacedeadbeeffeedfacedeadbeefabaddad2");
  const std::string plain = from_hex(
      "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a721c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657"
      "ba637b39");
  EXPECT_EQ(seal(EVP_aes_128_gcm(), key, nonce, header, plain).substr(60),
            from_hex("5bc94fbc3221a5db94fae95ae7121a47"));
  EXPECT_EQ(seal(EVP_aes_256_gcm(), key + key, nonce, header, plain).substr(60),
            from_hex("76fc6ece0f4e1768cddf8853bb2d551b"));
}

// The vectors are too short for whole batches of blocks, which must agree with one block at a time.
TEST(Ciphers, LongInputGivesTheSameInAnyPieces) {
  for (const EVP_CIPHER* cipher : {EVP_chacha20_poly1305(), EVP_aes_256_gcm()}) {
    const auto in_pieces = [&](std::size_t step) {
      return seal(cipher, pattern(32), pattern(12), "header", pattern(5000), step);
    };
    for (const std::size_t step : {64U, 255U, 257U, 5000U}) EXPECT_TRUE(in_pieces(step) == in_pieces(1)) << step;
  }
}

}  // namespace
}  // namespace polder::testing
