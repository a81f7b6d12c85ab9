// The address searches, which look for public keys that pass a filter. Each secret is a row of 32
// bytes, and the hits are appended to one list. Field multiplications bound the speed. The tables
// are indexed by secret digits, so the searches are not constant-time.
#pragma once
#include "shared/curve/hashes.h"
#include "shared/curve/tables.h"
#include "shared/curve/walks.h"

namespace curve {

// Returns the index of the first of the ascending values that is not below `wanted`.
template <class T>
FW_INLINE int lower_bound(const T* values, int count, T wanted) {
  int first = 0;
  while (first < count) {
    const int middle = (first + count) / 2;
    if (values[middle] < wanted)
      first = middle + 1;
    else
      count = middle;
  }
  return first;
}

// The operands and the filter that all searches share. Every operand but `secrets` is a single row,
// laid out as in Python's KeyFilter.
struct Search : Needs {
  // `hits` holds the number of hits, a spare word, and then (item, step) for each hit that fits.
  Spans hits, secrets, table, bitmap, heads, residues, steps;
  i64 modulus;

  static constexpr int OPERANDS = 7;

  bool fits() const {
    const bool aligned =
        (u64(hits.data) | u64(heads.data) | u64(residues.data) | u64(steps.data)) % 4 == 0;
    return hits.size >= 16 && secrets.size == 32 && VariableTimeTable{table[0]}.fits() &&
           bitmap.size == 1 << 13 && 0 < modulus && modulus >> 32 == 0 && aligned;
  }

  template <class Word, class Item>
  FW_INLINE void offer(const Words<Word>& keys, Item item, i64 step) const {
    for_each(item, keys, [&](i64 index, const Words256& key) { offer_one(key, index, step); });
  }

  FW_INLINE void offer_one(const Words256& key, i64 item, i64 step) const {
    const u32 first_bytes = reverse_bytes(key.word[0]) >> 16;
    if (!(bitmap.data[first_bytes / 8] >> first_bytes % 8 & 1) || !passes(key)) return;
    u64* words = reinterpret_cast<u64*>(hits.data);
#ifdef __CUDA_ARCH__
    const u64 at = 2 + 2 * atomicAdd(words, 1ULL);
#else
    const u64 at = 2 + 2 * words[0]++;
#endif
    if (at + 2 <= hits.size / sizeof(u64)) words[at] = item, words[at + 1] = step;
  }

  FW_INLINE bool passes(Words256 key) const {
    const u64 *bounds = reinterpret_cast<const u64*>(heads.data), head = reverse_bytes(key.pair(0));
    const int bound_count = heads.size / sizeof(u64), at = lower_bound(bounds, bound_count, head);
    if (at == bound_count || (at % 2 == 0 && bounds[at] != head)) return false;
    u64 residue = reverse_bytes(key.word[7]) & (modulus - 1);
    if (modulus & (modulus - 1)) {
      residue = 0;
      FW_NO_UNROLL
      for (int i = 0; i < 16; i++)
        residue = (residue << 16 | reverse_bytes(key.take_low(16)) >> 16) % modulus;
    }
    const u32* wanted = reinterpret_cast<const u32*>(residues.data);
    const int count = residues.size / sizeof(u32), found = lower_bound<u32>(wanted, count, residue);
    return found < count && wanted[found] == residue;
  }
};

// Tries the public key of each secret, which is an Ed25519 seed.
template <class Field>
struct SeedSearch : Search {
  FW_INLINE void run(const Share<Field>& share) const {
    const auto make = [&](auto item) -> Fractions<Field> {
      const WordsOf<Field> scalar = clamped(digest_of_seed(load(row(secrets, item))).low);
      const Extended<Field> p = multiple<Field>(VariableTimeTable{table[0]}, scalar);
      return {p.x, p.y, p.z};
    };
    share.divide(make,
                 [&](auto item, const Field& x, const Field& y) { offer(encode(x, y), item, 0); });
  }
};

// Clamps each secret to a scalar s, and tries the keys of s + 8 j and s - 8 j for j from 1 to the
// number of `steps`. The two keys of a pair share a denominator, and RUN pairs share an inversion.
template <class Field, class Walk>
struct StepSearch : Search {
  static constexpr int RUN = 512, SLOT_ELEMENTS = RUN;

  bool fits() const { return Search::fits() && u64(steps.data) % alignof(Words256) == 0; }

  FW_INLINE void run(const Share<Field>& share) const {
    using Step = typename Walk::Step;
    const Step* all = reinterpret_cast<const Step*>(steps.data);
    const int reach = steps.size / sizeof(Step);
    for (int i = 0; i < share.count; i++) {
      const auto item = share.item(i);
      const WordsOf<Field> scalar = clamped(load(row(secrets, item)));
      const Walk walk(multiple<Field>(VariableTimeTable{table[0]}, scalar));
      for (int first = 0; first < reach; first += RUN) {
        const int count = smaller(+RUN, reach - first);
        Field product = small_element<Field>(1);
        FW_NO_UNROLL
        for (int j = 0; j < count; j++) {
          share.template slot<Field>(j) = product;
          product = product * walk.denominator(all[first + j]);
        }
        Field inverse = invert(product) * walk.scale;
        FW_NO_UNROLL
        for (int j = count - 1; j >= 0; j--) {
          const Step& step = all[first + j];
          const Pair<Field> pair = walk.pair(step, inverse * share.template slot<Field>(j));
          inverse = inverse * walk.denominator(step);
          offer(pair.ahead.canonical(), item, first + j + 1);
          offer(pair.behind.canonical(), item, -(first + j + 1));
        }
      }
    }
  }
};

}  // namespace curve
