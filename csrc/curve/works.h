// Runs each Work of shared/curve (see share.h) by its name, over any of the CPU's field types.
#pragma once
#include <cstring>
#include <memory>

#include "curve/curve.h"
#include "shared/curve/base.h"
#include "shared/curve/search.h"
#include "shared/curve/sign.h"
#include "shared/curve/verify.h"

namespace curve {
namespace {

// The table is stored twice: as [window][entry][word], and then as [window][word][entry].
struct TwofoldTable : SecretTable<CPU_WINDOW_BITS> {
  static constexpr i64 WINDOW_BYTES = ENTRIES * sizeof(Addend);

  FW_INLINE bool fits() const { return entries.size == 2 * windows() * WINDOW_BYTES; }
  FW_INLINE const u8* by_entry(int window) const { return entries.data + window * WINDOW_BYTES; }
  FW_INLINE const u8* by_word(int window) const { return by_entry(windows() + window); }
};

// Reads every entry of a window, and keeps one.
struct ScannedTable : TwofoldTable {
  FW_INLINE Addend pick(int window, u32 index) const {
#ifdef __AVX2__
    using Vector = u32 __attribute__((vector_size(32)));
#else
    using Vector = u32 __attribute__((vector_size(16)));
#endif
    constexpr int VECTORS = sizeof(Addend) / sizeof(Vector);
    const u8* next = by_entry(window);
    Vector kept[VECTORS] = {};
    for (int entry = 0; entry < ENTRIES; entry++) {
      const u32 wanted = mask_if_equal(entry, index);
      for (int i = 0; i < VECTORS; i++, next += sizeof(Vector)) {
        Vector part;
        std::memcpy(&part, next, sizeof part);
        kept[i] |= part & wanted;
      }
    }
    Addend addend;
    std::memcpy(&addend, kept, sizeof addend);
    return addend;
  }
};

template <class Field, class Work>
bool run_work(const Batch& batch) {
  constexpr int LANES = Items<WordOf<Field>>::LANES,
                SHARED_INVERSION = LANES == 1 ? MOST_IN_A_SHARE : 32;
  if (batch.operand_count != Work::OPERANDS) return false;
  struct {
    Spans operands[Work::OPERANDS];
    i64 option;
  } fields = {{}, batch.option};
  std::memcpy(fields.operands, batch.operands, sizeof fields.operands);
  Work work;
  static_assert(sizeof work <= sizeof fields);
  std::memcpy(static_cast<void*>(&work), &fields, sizeof work);
  if (!work.fits()) return false;
  Pending<Field> pending[SHARED_INVERSION];
  // A search's slots, in lanes, are too large for a small stack.
  std::unique_ptr<Field[]> slots;
  if constexpr (Work::SLOT_ELEMENTS > 0) slots.reset(new Field[Work::SLOT_ELEMENTS]);
  for (i64 first = batch.first; first < batch.end; first += SHARED_INVERSION * LANES) {
    const int count = smaller<i64>(SHARED_INVERSION, divide_up(batch.end - first, LANES));
    work.run(Share<Field>{first, batch.end, count, 0, 1, pending, slots.get()});
  }
  return true;
}

template <class Field, class Table>
bool run_named(const Batch& batch) {
  static constexpr struct {
    const char* name;
    bool (*run)(const Batch&);
  } WORKS[] = {
      {"base_multiples", run_work<Field, BaseMultiples<Field, Table>>},
      {"expansion", run_work<Field, Expansion>},
      {"signing", run_work<Field, Signing<Field, Table>>},
      {"multiply_add", run_work<Field, MultiplyAdd>},
      {"verification", run_work<Field, Verification<Field>>},
      {"one_key_verification", run_work<Field, OneKeyVerification<Field>>},
      {"tabulation", run_work<Field, Tabulation<Field>>},
      {"exchange", run_work<Field, Exchange<Field>>},
      {"seed_search", run_work<Field, SeedSearch<Field>>},
      {"edwards_search", run_work<Field, StepSearch<Field, EdwardsWalk<Field>>>},
      {"montgomery_search", run_work<Field, StepSearch<Field, MontgomeryWalk<Field>>>},
  };
  for (const auto& [name, run] : WORKS)
    if (!std::strcmp(name, batch.work)) return run(batch);
  return false;
}

template <class Field>
u32 probe(i64 count) {
  // The two chains are independent of each other, as in a point addition.
  const Field factor = invert(small_element<Field>(count));
  Field a = factor, b = factor + factor;
  for (i64 i = 0; i < count; i += 2 * Items<WordOf<Field>>::LANES) a = a * factor, b = b * factor;
  u32 kept = 0;
  const auto keep = [&](i64, u32 own) { kept ^= own; };
  for_each(Items<WordOf<Field>>::at(0, count), (a * b).canonical().word[0], keep);
  return kept;
}

}  // namespace
}  // namespace curve
