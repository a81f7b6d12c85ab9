// ECB and CTR, on as many vectors at a time as keep the AES unit busy.
#pragma once
#include <algorithm>

#include "aes/counters.h"

namespace aes {
namespace {

template <class V, bool DECRYPT>
void each_block(Span out, const u8* in, Span key) {
  constexpr int STEP = V::IN_FLIGHT * V::BYTES;
  const Cipher<DECRYPT> cipher(key);
  i64 at = 0;
  for (; at + STEP <= out.size; at += STEP) {
    prefetch<STEP>(in + at), prefetch<STEP>(out.data + at);
    typename V::Vector x[V::IN_FLIGHT];
    FW_UNROLL
    for (int i = 0; i < V::IN_FLIGHT; i++) x[i] = load<V>(in + at + i * V::BYTES);
    cipher.template apply<V>(x, [](int) {});
    FW_UNROLL
    for (int i = 0; i < V::IN_FLIGHT; i++) store(out.data + at + i * V::BYTES, x[i]);
  }
  for (i64 left; (left = out.size - at) > 0; at += V::BYTES)
    V::store_part(out.data + at, left, cipher.template of<V>(V::load_part(in + at, left)));
}

template <class V>
void ecb(Span out, const u8* in, Span key, bool decrypt) {
  (decrypt ? each_block<V, true> : each_block<V, false>)(out, in, key);
}

template <class V>
void ctr(Span out, const u8* in, Span key, Counter counter, int skip) {
  const Cipher<false> cipher(key);
  i64 done = 0;
  if (skip) {
    u8 stream[BLOCK_BYTES];
    store(stream, cipher.of(reversed(load(&counter))));
    for (counter++; done < std::min<i64>(out.size, BLOCK_BYTES - skip); done++)
      out.data[done] = in[done] ^ stream[skip + done];
    wipe(stream);
  }
  // Within a run only the last 32 bits of the counter change, so that a vector can count.
  while (done < out.size) {
    const i64 blocks = (i64(1) << 32) - u32(counter);
    const Span run = {out.data + done, std::min(out.size - done, blocks * BLOCK_BYTES)};
    add_keystream<V>(cipher, run, in + done, load(&counter), true);
    done += run.size, counter += blocks;
  }
}

}  // namespace
}  // namespace aes
