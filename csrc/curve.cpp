#include "curve.h"

#include <algorithm>
#include <cstring>

#include "field25519.h"
#include "shared/curve/search.h"
#include "shared/curve/verify.h"

namespace curve {
namespace {

constexpr int SHARED_INVERSION = 128;

// Reads every entry of a window, and keeps one.
struct ScannedTable : SecretTable<CPU_WINDOW_BITS> {
  FW_INLINE Addend pick(int window, u32 index) const {
    constexpr u32 ENTRIES = 1 << (bits() - 1);
    using Vector = u32 __attribute__((vector_size(16)));
    constexpr int VECTORS = sizeof(Addend) / sizeof(Vector);
    const u8* next = entries.data + window * ENTRIES * sizeof(Addend);
    Vector kept[VECTORS] = {};
    for (u32 entry = 0; entry < ENTRIES; entry++) {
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

template <class Work>
bool run(i64 total, const std::vector<Spans>& operands, i64 option) {
  if (operands.size() != Work::OPERANDS) return false;
  struct {
    Spans operands[Work::OPERANDS];
    i64 option;
  } fields = {{}, option};
  std::copy(operands.begin(), operands.end(), fields.operands);
  Work work;
  static_assert(sizeof work <= sizeof fields);
  std::memcpy(static_cast<void*>(&work), &fields, sizeof work);
  if (!work.fits()) return false;
  Pending<Field51> pending[SHARED_INVERSION];
  Field51 slots[Work::SLOT_ELEMENTS + 1];
  for (i64 first = 0; first < total; first += SHARED_INVERSION) {
    const int count = smaller<i64>(SHARED_INVERSION, total - first);
    work.run(Share<Field51>{first, total, count, 0, 1, pending, slots});
  }
  return true;
}

constexpr std::pair<std::string_view, decltype(&run<Expansion>)> WORKS[] = {
    {"base_multiples", run<BaseMultiples<Field51, ScannedTable>>},
    {"expansion", run<Expansion>},
    {"hash_to_scalar", run<HashToScalar>},
    {"multiply_add", run<MultiplyAdd>},
    {"verification", run<Verification<Field51>>},
    {"exchange", run<Exchange<Field51>>},
    {"seed_search", run<SeedSearch<Field51>>},
    {"edwards_search", run<StepSearch<Field51, EdwardsWalk<Field51>>>},
    {"montgomery_search", run<StepSearch<Field51, MontgomeryWalk<Field51>>>},
};

}  // namespace

bool run(std::string_view name, i64 count, const std::vector<Spans>& operands, i64 option) {
#ifdef __x86_64__
  // Some libraries leave the upper halves of the vector registers in use, which slows SSE code.
  if (__builtin_cpu_supports("avx")) asm volatile("vzeroupper");
#endif
  for (const auto& [known, work] : WORKS)
    if (known == name) return work(count, operands, option);
  return false;
}

u32 multiplication_probe(i64 count) {
  // Two chains that do not wait for each other, as in a point addition.
  const Field51 factor = invert(small_element<Field51>(count));
  Field51 a = factor, b = factor + factor;
  for (i64 i = 0; i < count; i += 2) a = a * factor, b = b * factor;
  return (a * b).canonical().word[0];
}

}  // namespace curve
