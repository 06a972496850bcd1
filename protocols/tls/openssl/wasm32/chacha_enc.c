// ChaCha20 of RFC 8439, four blocks at a time, in the place that OpenSSL gives each CPU's own.
#include <stdint.h>
#include <string.h>
#include <wasm_simd128.h>

enum { batch_size = 256 };

static inline v128_t rotate(v128_t words, unsigned bits) {
  if (bits == 16) return wasm_i8x16_shuffle(words, words, 2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13);
  if (bits == 8) return wasm_i8x16_shuffle(words, words, 3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14);
  return wasm_i32x4_shl(words, bits) | wasm_u32x4_shr(words, 32 - bits);
}

static inline void quarter_round(v128_t* a, v128_t* b, v128_t* c, v128_t* d) {
  *d = rotate(*d ^ (*a = wasm_i32x4_add(*a, *b)), 16);
  *b = rotate(*b ^ (*c = wasm_i32x4_add(*c, *d)), 12);
  *d = rotate(*d ^ (*a = wasm_i32x4_add(*a, *b)), 8);
  *b = rotate(*b ^ (*c = wasm_i32x4_add(*c, *d)), 7);
}

// Each lane of `start` is one block's state.
static void encrypt_batch(unsigned char* out, const unsigned char* in, const v128_t start[16]) {
  v128_t state[16];
#pragma clang loop unroll(full)
  for (int word = 0; word < 16; ++word) state[word] = start[word];
#pragma clang loop unroll(disable)
  for (int double_round = 0; double_round < 10; ++double_round) {
#pragma clang loop unroll(full)
    for (int quarter = 0; quarter < 8; ++quarter) {
      const int column = quarter % 4, slant = quarter / 4;
      quarter_round(&state[column], &state[4 + (column + slant) % 4], &state[8 + (column + 2 * slant) % 4],
                    &state[12 + (column + 3 * slant) % 4]);
    }
  }
#pragma clang loop unroll(full)
  for (int row = 0; row < 4; ++row) {
    v128_t words[4];
    for (int word = 0; word < 4; ++word) words[word] = wasm_i32x4_add(state[4 * row + word], start[4 * row + word]);
    const v128_t pairs[4] = {
        wasm_i32x4_shuffle(words[0], words[1], 0, 4, 1, 5), wasm_i32x4_shuffle(words[2], words[3], 0, 4, 1, 5),
        wasm_i32x4_shuffle(words[0], words[1], 2, 6, 3, 7), wasm_i32x4_shuffle(words[2], words[3], 2, 6, 3, 7)};
    const v128_t blocks[4] = {
        wasm_i64x2_shuffle(pairs[0], pairs[1], 0, 2), wasm_i64x2_shuffle(pairs[0], pairs[1], 1, 3),
        wasm_i64x2_shuffle(pairs[2], pairs[3], 0, 2), wasm_i64x2_shuffle(pairs[2], pairs[3], 1, 3)};
    for (int block = 0; block < 4; ++block)
      wasm_v128_store(out + 64 * block + 16 * row, wasm_v128_load(in + 64 * block + 16 * row) ^ blocks[block]);
  }
}

// The caller splits its input where the 32 bits of the block's number would wrap.
void ChaCha20_ctr32(unsigned char* out, const unsigned char* in, size_t size, const unsigned key[8],
                    const unsigned counter[4]) {
  v128_t start[16];
  for (int word = 0; word < 4; ++word) start[word] = wasm_v128_load32_splat(&"expand 32-byte k"[4 * word]);
  for (int word = 0; word < 8; ++word) start[4 + word] = wasm_u32x4_splat(key[word]);
  for (int word = 0; word < 4; ++word) start[12 + word] = wasm_u32x4_splat(counter[word]);
  start[12] = wasm_i32x4_add(start[12], wasm_u32x4_make(0, 1, 2, 3));
  for (; size >= batch_size; in += batch_size, out += batch_size, size -= batch_size) {
    encrypt_batch(out, in, start);
    start[12] = wasm_i32x4_add(start[12], wasm_u32x4_splat(4));
  }
  if (size == 0) return;
  unsigned char last[batch_size] = {0};
  memcpy(last, in, size);
  encrypt_batch(last, last, start);
  memcpy(out, last, size);
}
