// XTS (IEEE 1619) on many sectors.
#pragma once
#include <algorithm>
#include <utility>

#include "aes/cipher.h"

namespace aes {
namespace {

// Returns what these bits become when they are shifted out of a tweak's top.
template <class V, int HALF>
FW_INLINE typename V::Vector wrapped(typename V::Vector carries) {
  return V::template product<HALF>(carries, V::repeat(of_words(0x87)));
}

// Returns a vector of the tweaks of consecutive blocks, the first of which is `ahead` after this.
template <class V = Narrow>
FW_INLINE typename V::Vector tweaks_from(Block tweak, int ahead) {
  static constexpr i64 FIRST[4][2] = {{0, 0}, {1, 1}, {2, 2}, {3, 3}};
  const auto all = V::repeat(tweak), bits = load<V>(FIRST) + ahead;
  const auto carries = V::halves_down(all, 64 - bits);
  return V::halves_up(all, bits) ^ V::template bytes_up<8>(carries) ^ wrapped<V, 1>(carries);
}

// Moves each tweak on by a step, which shifts it by whole bytes.
template <class V>
FW_INLINE typename V::Vector a_step_later(typename V::Vector tweaks) {
  constexpr int SHIFT = V::IN_FLIGHT * V::BYTES / BLOCK_BYTES / 8;
  const auto carries = V::template bytes_down<BLOCK_BYTES - SHIFT>(tweaks);
  return V::template bytes_up<SHIFT>(tweaks) ^ wrapped<V, 0>(carries);
}

// Does whole blocks, and returns the tweak of the next.
template <class V, bool DECRYPT>
FW_INLINE Block tweaked(const Cipher<DECRYPT>& cipher, u8* out, const u8* in, i64 size,
                        Block tweak) {
  constexpr int N = V::IN_FLIGHT, STEP = N * V::BYTES, BLOCKS = V::BYTES / BLOCK_BYTES;
  i64 at = 0;
  if (size >= STEP) {
    typename V::Vector x[N], tweaks[N], next[N];
    FW_UNROLL
    for (int i = 0; i < N; i++) next[i] = tweaks_from<V>(tweak, i * BLOCKS);
    for (; at + STEP <= size; at += STEP) {
      prefetch<STEP>(in + at), prefetch<STEP>(out + at);
      FW_UNROLL
      for (int i = 0; i < N; i++) x[i] = load<V>(in + at + i * V::BYTES) ^ (tweaks[i] = next[i]);
      cipher.template apply<V>(x, [&](int i) {
        next[i] = a_step_later<V>(tweaks[i]);
        asm volatile("" : FW_IN_VECTOR(next[i]));  // Keeps it here, beside a round.
      });
      FW_UNROLL
      for (int i = 0; i < N; i++) store(out + at + i * V::BYTES, x[i] ^ tweaks[i]);
    }
    tweak = V::first(next[0]);
  }
  for (int blocks = 0; blocks * BLOCK_BYTES < size - at; blocks += BLOCKS) {
    const i64 from = at + blocks * BLOCK_BYTES;
    const auto tweaks = tweaks_from<V>(tweak, blocks);
    const auto x = cipher.template of<V>(V::load_part(in + from, size - from) ^ tweaks);
    V::store_part(out + from, size - from, x ^ tweaks);
  }
  return tweaks_from(tweak, (size - at) / BLOCK_BYTES);
}

template <class V, bool DECRYPT>
FW_INLINE void sector(const Cipher<DECRYPT>& cipher, u8* out, const u8* in, i64 size, Block tweak) {
  const i64 rest = size % BLOCK_BYTES, end = rest ? size - rest - BLOCK_BYTES : size;
  tweak = tweaked<V>(cipher, out, in, end, tweak);
  if (!rest) return;
  // The last whole block lends bytes to the partial one. Decryption takes the later tweak first.
  Block later = tweaks_from(tweak, 1);
  if (DECRYPT) std::swap(tweak, later);
  u8 block[BLOCK_BYTES];
  store(block, cipher.of(load(in + end) ^ tweak) ^ tweak);
  for (i64 i = 0, at = end + BLOCK_BYTES; i < rest; i++, at++) {
    const u8 stolen = block[i];
    block[i] = in[at], out[at] = stolen;
  }
  store(out + end, cipher.of(load(block) ^ later) ^ later);
}

template <class V, bool DECRYPT>
void sectors(Span out, const u8* in, Span key, const u8* first, i64 sector_bytes) {
  const Cipher<DECRYPT> cipher({key.data, key.size / 2});
  const Cipher<false> tweak_cipher({key.data + key.size / 2, key.size / 2});
  unsigned __int128 number;
  std::memcpy(&number, first, sizeof number);
  const auto next_tweak = [&] {
    const Block block = of_halves(number, number >> 64);
    return number++, tweak_cipher.of(block);
  };
  // A tweak is made a sector early, so that no step waits for its rounds.
  Block tweak = next_tweak();
  for (i64 at = 0; at < out.size; at += sector_bytes)
    sector<V>(cipher, out.data + at, in + at, std::min(sector_bytes, out.size - at),
              std::exchange(tweak, next_tweak()));
}

template <class V>
void xts(Span out, const u8* in, Span key, const u8* first, i64 sector_bytes, bool decrypt) {
  (decrypt ? sectors<V, true> : sectors<V, false>)(out, in, key, first, sector_bytes);
}

}  // namespace
}  // namespace aes
