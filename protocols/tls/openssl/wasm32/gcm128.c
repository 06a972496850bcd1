// OpenSSL's GCM, with a hash that takes constant time. Its portable one looks up tables by secret values, which
// leaks the authentication key through the cache. OPENSSL_AES_CONST_TIME covers only the cipher.
#define CRYPTO_gcm128_init init_with_tables
#include "crypto/modes/gcm128.c"
#undef CRYPTO_gcm128_init

#include <wasm_simd128.h>

// The carry-less products of two pairs of 32-bit lanes. Each factor is split into four, with every fourth bit in each
// part. An ordinary product of two parts sums at most eight bits in a column, so no carry reaches the next that counts.
static inline v128_t multiply_lanes(v128_t left, v128_t right) {
  v128_t sums[4] = {};
#pragma clang loop unroll(full)
  for (unsigned pair = 0; pair < 16; ++pair) {
    const unsigned first = pair / 4, second = pair % 4;
    sums[(first + second) % 4] ^= wasm_u64x2_extmul_low_u32x4(left & wasm_u32x4_splat(0x11111111U << first),
                                                              right & wasm_u32x4_splat(0x11111111U << second));
  }
  const u64 fourths = 0x1111111111111111U;
  return (sums[0] & wasm_u64x2_splat(fourths)) | (sums[1] & wasm_u64x2_splat(fourths << 1)) |
         (sums[2] & wasm_u64x2_splat(fourths << 2)) | (sums[3] & wasm_u64x2_splat(fourths << 3));
}

// Two products of 64 bits by 64, in Karatsuba's way.
static inline void multiply_pair(v128_t left, v128_t right, v128_t* high, v128_t* low) {
  const v128_t left_low = wasm_i32x4_shuffle(left, left, 0, 2, 0, 2),
               left_high = wasm_i32x4_shuffle(left, left, 1, 3, 1, 3);
  const v128_t right_low = wasm_i32x4_shuffle(right, right, 0, 2, 0, 2),
               right_high = wasm_i32x4_shuffle(right, right, 1, 3, 1, 3);
  const v128_t lows = multiply_lanes(left_low, right_low), highs = multiply_lanes(left_high, right_high);
  const v128_t middles = multiply_lanes(left_low ^ left_high, right_low ^ right_high) ^ lows ^ highs;
  *low = lows ^ wasm_i64x2_shl(middles, 32);
  *high = highs ^ wasm_u64x2_shr(middles, 32);
}

// `sum` is big-endian, and `table[8]` is the key. GCM's bits run backwards, so the product is shifted by one, and its
// lower half is what gets reduced, by x^128 + x^7 + x^2 + x + 1.
static void multiply(u64 sum[2], const u128 table[16]) {
  const u64 top = __builtin_bswap64(sum[0]), bottom = __builtin_bswap64(sum[1]);
  v128_t high, low, middle_high, middle_low;
  multiply_pair(wasm_u64x2_make(bottom, top), wasm_u64x2_make(table[8].lo, table[8].hi), &high, &low);
  multiply_pair(wasm_u64x2_splat(bottom ^ top), wasm_u64x2_splat(table[8].lo ^ table[8].hi), &middle_high, &middle_low);
  u64 words[4] = {wasm_u64x2_extract_lane(low, 0), wasm_u64x2_extract_lane(high, 0), wasm_u64x2_extract_lane(low, 1),
                  wasm_u64x2_extract_lane(high, 1)};
  const u64 shared = words[1] ^ words[2];
  words[1] = shared ^ words[0] ^ wasm_u64x2_extract_lane(middle_low, 0);
  words[2] = shared ^ words[3] ^ wasm_u64x2_extract_lane(middle_high, 0);

  for (int index = 3; index >= 0; --index) words[index] = words[index] << 1 | (index > 0 ? words[index - 1] >> 63 : 0);
  for (int index = 0; index < 2; ++index) {
    const u64 word = words[index];
    words[index + 2] ^= word ^ word >> 1 ^ word >> 2 ^ word >> 7;
    words[index + 1] ^= word << 63 ^ word << 62 ^ word << 57;
  }
  sum[0] = __builtin_bswap64(words[3]);
  sum[1] = __builtin_bswap64(words[2]);
}

static void hash(u64 sum[2], const u128 table[16], const u8* input, size_t size) {
  for (; size >= 16; input += 16, size -= 16) {
    wasm_v128_store(sum, wasm_v128_load(sum) ^ wasm_v128_load(input));
    multiply(sum, table);
  }
}

void CRYPTO_gcm128_init(GCM128_CONTEXT* context, void* key, block128_f block) {
  init_with_tables(context, key, block);
  context->funcs.gmult = multiply;
  context->funcs.ghash = hash;
}
