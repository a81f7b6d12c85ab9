// AES on one message or on many, without the time that OpenSSL takes to set up each.
#pragma once
#include "shared/spans.h"

namespace aes {

constexpr int BLOCK_BYTES = 16;
using Counter = __uint128_t;

// `keys` has a stride of zero if one serves all messages. `out` may be the same memory as `in`.
struct Batch {
  Spans out, in, keys, ivs;
  i64 count;
};

struct InstructionSet {
  const char* name;
  void (*ecb)(Span out, const u8* in, Span key, bool decrypt);
  // Adds the keystream that starts `skip` bytes into the block of that counter.
  void (*ctr)(Span out, const u8* in, Span key, Counter counter, int skip);
  // A tag follows each cipher text. With `verdicts` this decrypts. A refused message's output is
  // zeros, or with `in_place` its cipher text.
  void (*gcm)(const Batch& batch, Spans associated, u8* verdicts, bool in_place);
  // One message of a batch, with its tag apart, which is written and not checked.
  void (*gcm_part)(const Batch& batch, Span associated, u8* tag, bool decrypt);
  void (*cbc)(const Batch& batch, bool decrypt);
  // `first` is a sector's number, as 16 little-endian bytes.
  void (*xts)(Span out, const u8* in, Span key, const u8* first, i64 sector_bytes, bool decrypt);
};

extern const InstructionSet VAES, VAES256, AESNI, ARMV8;

// Those of this processor, the fastest first, up to a null pointer.
const InstructionSet* const* instruction_sets();

}  // namespace aes
