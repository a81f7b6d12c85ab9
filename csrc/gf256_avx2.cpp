// The GF(2^8) product in AVX2. Multiplying by a constant is linear, so two 16-entry look-ups, one
// for each half of a byte, multiply 32 elements. The shuffle ports bound its speed.
#include <immintrin.h>

#include "gf256_loops.h"

namespace gf256 {
namespace {

struct Avx2 {
  static constexpr int VECTORS = STRIP / sizeof(__m256i);

  struct Row {
    __m256i low[VECTORS], high[VECTORS];
  };

  static FW_INLINE void prepare(const Field&, const u8* bytes, Row& row) {
    const __m256i nibble = _mm256_set1_epi8(0x0F);
    for (int v = 0; v < VECTORS; v++) {
      const __m256i elements = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes) + v);
      row.low[v] = elements & nibble;
      row.high[v] = _mm256_srli_epi16(elements, 4) & nibble;
    }
  }

  static FW_INLINE __m256i in_both_halves(const u8* table) {
    return _mm256_broadcastsi128_si256(_mm_load_si128(reinterpret_cast<const __m128i*>(table)));
  }

  // The empty statement fixes the order of the additions. A compiler that regroups them needs more
  // than the sixteen registers that there are.
  static FW_INLINE void add_look_up(__m256i& sum, __m256i table, __m256i nibbles) {
    sum ^= _mm256_shuffle_epi8(table, nibbles);
    asm("" : "+x"(sum));
  }

  template <int ROWS>
  static FW_INLINE void multiply(const Field& field, const u8* a, const Row* strip, int depth,
                                 u8 (&out)[ROWS][STRIP]) {
    __m256i sums[ROWS][VECTORS] = {};
    for (int k = 0; k < depth; k++) {
      FW_UNROLL
      for (int i = 0; i < ROWS; i++) {
        const Field::NibbleProducts& products = field.products[a[i * DEPTH + k]];
        const __m256i low = in_both_halves(products.low), high = in_both_halves(products.high);
        FW_UNROLL
        for (int v = 0; v < VECTORS; v++) {
          add_look_up(sums[i][v], low, strip[k].low[v]);
          add_look_up(sums[i][v], high, strip[k].high[v]);
        }
      }
    }
    FW_UNROLL
    for (int i = 0; i < ROWS * VECTORS; i++)
      _mm256_store_si256(reinterpret_cast<__m256i*>(out) + i, sums[i / VECTORS][i % VECTORS]);
  }
};

}  // namespace

const InstructionSet AVX2 = {"avx2", product<Avx2>, multiply_elements, probe<Avx2>};

}  // namespace gf256
