// The steps of Ed25519 (RFC 8032, 5.1) that need no curve point: SHA-512 and arithmetic on scalars.
// Seeds and scalars are rows of 32 bytes. SHA-512's integer instructions bound the speed.
#pragma once
#include "shared/curve/scalars.h"
#include "shared/curve/share.h"
#include "shared/sha512.h"

namespace curve {

// Returns the eight bytes at `at` as a big-endian word. A single one bit follows the message.
FW_INLINE u64 padded_word(Span message, i64 at) {
  if (at + 8 <= message.size) return reverse_bytes(load_u64(message.data + at));
  if (at > message.size) return 0;
  u64 word = 0;
  FW_NO_UNROLL
  for (i64 i = at; i < message.size; i++) word = word << 8 | message.data[i];
  return (word << 8 | 0x80) << 8 * (at + 7 - message.size);
}

constexpr int BLOCK_BYTES = sizeof(sha512::Block<>), LENGTH_BYTES = 16;

FW_INLINE bool has_block(i64 size, i64 start) { return start <= size + LENGTH_BYTES; }

// Returns the SHA-512 block at offset `start` of the padded input, which is the first 32 or all 64
// bytes of `head` and then the message.
FW_INLINE sha512::Block<> padded_block(const Words512<u32>& head, int head_bytes, Span message,
                                       i64 start) {
  const i64 size = head_bytes + message.size;
  sha512::Block<> block;
  FW_UNROLL
  for (int i = 0; i < 16; i++) {
    const i64 at = start + 8 * i - head_bytes;
    block.word[i] = i < 8 && at < 0 ? reverse_bytes((i < 4 ? head.low : head.high).pair(i % 4))
                                    : padded_word(message, at);
  }
  if (start + BLOCK_BYTES > size + LENGTH_BYTES) block.word[15] = 8 * size;
  return block;
}

template <class Word>
FW_INLINE Words512<Word> digest_in(const sha512::State<Double<Word>>& state) {
  Words512<Word> result;
  FW_UNROLL
  for (int i = 0; i < 16; i++)
    (i < 8 ? result.low : result.high).word[i % 8] =
        reverse_bytes(Word(state.word[i / 2] >> (i % 2 ? 0 : 32)));
  return result;
}

FW_INLINE Words512<u32> digest(const Words512<u32>& head, int head_bytes, Span message) {
  sha512::State<> state;
  FW_NO_UNROLL
  for (i64 start = 0; has_block(head_bytes + message.size, start); start += BLOCK_BYTES)
    sha512::compress(state, padded_block(head, head_bytes, message, start));
  return digest_in<u32>(state);
}

// Hashes a seed. The low half, once clamped, is the key's scalar, and the high half is the prefix
// of its nonces.
template <class Word>
FW_INLINE Words512<Word> digest_of_seed(const Words<Word>& seed) {
  return digest(Words512<Word>{seed, {}}, 32, Span{nullptr, 0});
}

// A GPU inlines this, since registers that outlive a call would be spilled.
template <class Word, class Message>
FW_CALLED_ON_HOST Words<Word> hash_to_scalar(Words512<Word> head, int head_bytes, Message message) {
  return reduced(digest(head, head_bytes, message));
}

// Returns the k in a signature's equation, S B = R + k A.
template <class Word, class Message>
FW_INLINE Words<Word> challenge(const Words<Word>& r, const Words<Word>& a, Message message) {
  return hash_to_scalar(Words512<Word>{r, a}, 64, message);
}

// Expands each seed into its clamped scalar and its nonce prefix.
struct Expansion : Needs {
  static constexpr int OPERANDS = 2;
  Spans out, seeds;

  bool fits() const { return out.size == 64 && seeds.size == 32; }

  template <class Field>
  FW_INLINE void run(const Share<Field>& share) const {
    for (int i = 0; i < share.count; i++) {
      const auto halves = digest_of_seed(load(row(seeds, share.item(i))));
      store(row(out, share.item(i)), clamped(halves.low));
      store(row(out, share.item(i)), halves.high, 32);
    }
  }
};

// Computes a b + c modulo L, the last step of signing. It can be run alone so that tests can give
// it extreme scalars, which no message would produce.
struct MultiplyAdd : Needs {
  static constexpr int OPERANDS = 4;
  Spans out, a, b, c;

  bool fits() const { return out.size == 32 && a.size == 32 && b.size == 32 && c.size == 32; }

  template <class Field>
  FW_INLINE void run(const Share<Field>& share) const {
    for (int i = 0; i < share.count; i++) {
      const auto value = [&](const Spans& rows) { return load(row(rows, share.item(i))); };
      store(row(out, share.item(i)), multiply_add(value(a), value(b), value(c)));
    }
  }
};

}  // namespace curve
