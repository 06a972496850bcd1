// OpenSSL's constant-time AES, with a block's 16 bytes encrypted side by side. GCM never decrypts a block.
#define AES_encrypt encrypt_bit_by_bit
#include "crypto/aes/aes_core.c"
#undef AES_encrypt

#include <wasm_simd128.h>

static union {
  u64 words[32];
  v128_t rows[16];
} s_box;

// Every row is read, and a swizzle looks up within a register, so no address depends on a secret.
static inline v128_t substitute(v128_t state) {
  v128_t found = wasm_u8x16_splat(0);
#pragma clang loop unroll(full)
  for (int row = 0; row < 16; ++row)
    found |= wasm_i8x16_swizzle(s_box.rows[row], state ^ wasm_u8x16_splat((unsigned char)(16 * row)));
  return found;
}

static inline v128_t mix_columns(v128_t state) {
  const v128_t next = wasm_i8x16_shuffle(state, state, 1, 2, 3, 0, 5, 6, 7, 4, 9, 10, 11, 8, 13, 14, 15, 12);
  const v128_t pairs = state ^ next;
  const v128_t doubled =
      wasm_i8x16_add(pairs, pairs) ^ (wasm_i8x16_lt(pairs, wasm_u8x16_splat(0)) & wasm_u8x16_splat(0x1B));
  return doubled ^ next ^ wasm_i16x8_shuffle(pairs, pairs, 1, 0, 3, 2, 5, 4, 7, 6);
}

void AES_encrypt(const unsigned char* in, unsigned char* out, const AES_KEY* key) {
  if (s_box.words[0] == 0) {  // No other thread runs meanwhile.
    for (u64 index = 0; index < 32; ++index) {
      s_box.words[index] = 0x0706050403020100U + index * 0x0808080808080808U;
      SubLong(&s_box.words[index]);
    }
  }
  v128_t state = wasm_v128_load(in) ^ wasm_v128_load(key->rd_key);
  for (int round = 1; round <= key->rounds; ++round) {
    state = substitute(wasm_i8x16_shuffle(state, state, 0, 5, 10, 15, 4, 9, 14, 3, 8, 13, 2, 7, 12, 1, 6, 11));
    if (round != key->rounds) state = mix_columns(state);
    state ^= wasm_v128_load(key->rd_key + 4 * round);
  }
  wasm_v128_store(out, state);
}
