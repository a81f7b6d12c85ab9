// The GF(2^8) product for any processor. Each row of a strip is multiplied once by every value of
// a low and of a high half-byte; an entry of A then adds two of those rows. Loads bound its speed.
#include "gf256_loops.h"

namespace gf256 {
namespace {

struct Portable {
  static constexpr int WORDS = STRIP / sizeof(u32);

  struct alignas(STRIP) Row {
    u32 multiples[2][16][WORDS];
  };

  static FW_INLINE void prepare(const Field& field, const u8* bytes, Row& row) {
    const u32 polynomial = field.polynomial;
    u32 power[WORDS];
    std::memcpy(power, bytes, STRIP);
    for (auto& multiples : row.multiples) {
      std::memset(multiples[0], 0, STRIP);
      for (int bit = 1; bit < 16; bit *= 2) {
        for (int rest = 0; rest < bit; rest++)
          for (int w = 0; w < WORDS; w++) multiples[bit + rest][w] = multiples[rest][w] ^ power[w];
        for (u32& word : power) word = times_x(word, polynomial);
      }
    }
  }

  template <int ROWS>
  static FW_INLINE void multiply(const Field&, const u8* a, const Row* strip, int depth,
                                 u8 (&out)[ROWS][STRIP]) {
    for (int i = 0; i < ROWS; i++) {
      u32 sum[WORDS] = {};
      for (int k = 0; k < depth; k++) {
        const u8 factor = a[i * DEPTH + k];
        const u32* low = strip[k].multiples[0][factor % 16];
        const u32* high = strip[k].multiples[1][factor / 16];
        for (int w = 0; w < WORDS; w++) sum[w] ^= low[w] ^ high[w];
      }
      std::memcpy(out[i], sum, STRIP);
    }
  }
};

}  // namespace

const InstructionSet PORTABLE = {"portable", product<Portable>, multiply_elements, probe<Portable>};

}  // namespace gf256
