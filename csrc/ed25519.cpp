#include "ed25519.h"

#include <cstring>

#include "field25519.h"

namespace ed25519 {
namespace {

constexpr int SHARED_INVERSION = 128;

// Reads every entry of a window, and keeps one.
struct ScannedTable {
  static constexpr int WINDOW_BITS = CPU_WINDOW_BITS;
  const u8* bytes;

  FW_INLINE Addend pick(int window, u32 index) const {
    using Vector = u32 __attribute__((vector_size(16)));
    constexpr int VECTORS = sizeof(Addend) / sizeof(Vector);
    const u8* next = bytes + window * CPU_WINDOW_ENTRIES * sizeof(Addend);
    Vector kept[VECTORS] = {};
    for (u32 entry = 0; entry < CPU_WINDOW_ENTRIES; entry++) {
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

}  // namespace

void base_multiples(const u8* table, const u8* in, bool seeds, u8* out, i64 count) {
  Pending<Field51> pending[SHARED_INVERSION];
  for (i64 first = 0; first < count; first += SHARED_INVERSION) {
    const auto scalar = [&](int i) {
      Words256 value;
      std::memcpy(&value, in + (first + i) * sizeof value, sizeof value);
      return seeds ? secret_scalar(value) : value;
    };
    const auto store = [&](int i, const Words256& point) {
      std::memcpy(out + (first + i) * sizeof point, &point, sizeof point);
    };
    encode_base_multiples(ScannedTable{table}, smaller<i64>(SHARED_INVERSION, count - first),
                          pending, scalar, store);
  }
}

u32 multiplication_probe(i64 count) {
  // Two chains that do not wait for each other, as in a point addition.
  const Field51 factor = invert(small_element<Field51>(count));
  Field51 a = factor, b = factor + factor;
  for (i64 i = 0; i < count; i += 2) a = a * factor, b = b * factor;
  return (a * b).canonical().word[0];
}

}  // namespace ed25519
