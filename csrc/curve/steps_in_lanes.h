// Operand access, table look-ups and hashing with one item in each vector lane, for shared/curve.
//
// These functions overload those for a single item, and are found by argument-dependent lookup.
#pragma once
#include "curve/field25519_lanes.h"
#include "curve/works.h"

namespace lanes {
namespace {

// A group of consecutive items. Lanes past `count` repeat the last, and their results are dropped.
struct Group {
  i64 first;
  int count;

  FW_INLINE i64 item(int lane) const { return first + smaller(lane, count - 1); }
};

// The rows of one operand for a Group. One Span, such as an empty message, may stand for all.
struct Rows {
  Span lane[LANES];
  int count = LANES;

  FW_INLINE Rows(Span for_all = {}) {
    for (Span& each : lane) each = for_all;
  }
};

FW_INLINE Word index_of(Group group) {
  Word indices = 0;
  for (int lane = 0; lane < LANES; lane++) indices.lane[lane] = group.item(lane);
  return indices;
}

FW_CALLED Rows row(const Spans& all, Group group) {
  Rows rows;
  rows.count = group.count;
  for (int lane = 0; lane < LANES; lane++) rows.lane[lane] = all[group.item(lane)];
  return rows;
}

FW_CALLED Words<Word> load(const Rows& rows, int offset = 0) {
  return joined([&](int lane) { return rows.lane[lane].data + offset; });
}

FW_CALLED void store(const Rows& rows, const Words<Word>& values, int offset = 0) {
  const Apart apart(values);
  for (int lane = 0; lane < rows.count; lane++)
    apart.lane[lane].store(rows.lane[lane].data + offset);
}

template <class Use>
FW_INLINE void for_each(Group group, Word values, Use use) {
  _Pragma("GCC unroll 1") for (int lane = 0; lane < group.count; lane++)
      use(group.first + lane, values.lane[lane]);
}

template <class Use>
FW_INLINE void for_each(Group group, const Words<Word>& values, Use use) {
  const Apart apart(values);
  _Pragma("GCC unroll 1") for (int lane = 0; lane < group.count; lane++)
      use(group.first + lane, apart.lane[lane]);
}

FW_INLINE Word magnitude(Word x) { return choose(mask_of(x >> 31), -x, x); }
FW_INLINE Word is_negative(Word x) { return x >> 31; }

FW_INLINE bool any(Word word) {
  u32 all = 0;
  for (int lane = 0; lane < LANES; lane++) all |= word.lane[lane];
  return all;
}

// Euclid's algorithm takes other steps in each lane, so the lanes take turns.
FW_CALLED curve::Words512<Word> short_ratio(const Words<Word>& k) {
  const Apart apart(k);
  curve::Words512<u32> ratios[LANES];
  for (int lane = 0; lane < LANES; lane++) ratios[lane] = curve::short_ratio(apart.lane[lane]);
  return {joined([&](int lane) { return &ratios[lane].low; }),
          joined([&](int lane) { return &ratios[lane].high; })};
}

// Gathers one plain table entry into each lane.
FW_INLINE curve::AddendOf<Word> merged(const curve::Addend* const (&entries)[LANES]) {
  return {joined([&](int lane) { return &entries[lane]->sum; }),
          joined([&](int lane) { return &entries[lane]->difference; }),
          joined([&](int lane) { return &entries[lane]->product; })};
}

// Takes lane i of entry i, from entries that have lanes themselves.
template <class Field>
FW_INLINE curve::Cached<Field> merged(const curve::Cached<Field>* const (&entries)[LANES]) {
  curve::Cached<Field> kept = *entries[0];
  for (int lane = 1; lane < LANES; lane++) {
    Word own = 0;
    own.lane[lane] = ~0u;
    const curve::Cached<Field>& entry = *entries[lane];
    kept = {Field::choose(own, entry.sum, kept.sum),
            Field::choose(own, entry.difference, kept.difference),
            Field::choose(own, entry.product, kept.product),
            Field::choose(own, entry.twice_z, kept.twice_z)};
  }
  return kept;
}

template <class Entry>
FW_INLINE auto variable_time_pick(Word index, Entry entry) {
  const std::remove_reference_t<decltype(entry(0))>* entries[LANES];
  for (int lane = 0; lane < LANES; lane++) entries[lane] = &entry(index.lane[lane]);
  return merged(entries);
}

// Reads every entry of a window, and permutes each word's sixteen values into the lanes.
struct PermutedTable : curve::TwofoldTable {
  static_assert(ENTRIES == 16);

  FW_INLINE curve::AddendOf<Word> pick(int window, Word index) const {
    Words<Word> kept[3];
    FW_UNROLL
    for (int i = 0; i < 24; i++)
      kept[i / 8].word[i % 8] = one_of_sixteen(by_word(window) + i * ENTRIES * sizeof(u32), index);
    return {kept[0], kept[1], kept[2]};
  }
};

// Hashes one message in each lane. Lanes drop out as their messages end, and the last one continues
// in scalar code. The lengths are not secret.
FW_CALLED curve::Words512<Word> digest(const curve::Words512<Word>& heads, int head_bytes,
                                       const Rows& messages) {
  const Apart low(heads.low), high(heads.high);
  sha512::State<Limb> states;
  sha512::Block<Limb> blocks = {};
  for (i64 start = 0;; start += curve::BLOCK_BYTES) {
    sha512::Block<> block;
    Word running = 0;
    int count = 0, last = 0;
    _Pragma("GCC unroll 1") for (int lane = 0; lane < messages.count; lane++) {
      if (!curve::has_block(head_bytes + messages.lane[lane].size, start)) continue;
      block = curve::padded_block({low.lane[lane], high.lane[lane]}, head_bytes,
                                  messages.lane[lane], start);
      for (int i = 0; i < 16; i++) blocks.word[i].lane[lane] = block.word[i];
      running.lane[lane] = ~0u, count++, last = lane;
    }
    if (count == 0) return curve::digest_in<Word>(states);
    if (count == 1) {
      sha512::State<> state;
      for (int i = 0; i < 8; i++) state.word[i] = states.word[i].lane[last];
      sha512::compress(state, block);
      for (int i = 0; i < 8; i++) states.word[i].lane[last] = state.word[i];
    } else {
      sha512::State<Limb> next = states;
      sha512::compress(next, blocks);
      for (int i = 0; i < 8; i++) states.word[i] = choose(running, next.word[i], states.word[i]);
    }
  }
}

template <class Column>
constexpr curve::InstructionSet instruction_set(const char* name, int most_alone) {
  using Field = typename Multiplier<Column>::Field;
  return {name, curve::run_named<Field, PermutedTable>, curve::probe<Field>, LANES, most_alone};
}

}  // namespace
}  // namespace lanes

template <>
struct curve::Items<lanes::Word> {
  static constexpr int LANES = lanes::LANES;

  static FW_INLINE lanes::Group at(i64 index, i64 total) {
    return {index, int(smaller<i64>(LANES, total - index))};
  }
};
