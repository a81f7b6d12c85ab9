// The kernels of erasure codes in AVX2, on 32-byte vectors.
#include <immintrin.h>

#include "erasure/kernels.h"

namespace erasure {
namespace {

struct Avx2 : field::Vectors<32> {
  static constexpr int VECTORS_AT_ONCE = 2;

  static FW_INLINE Vector table(const u8* entries) {
    return Vector(_mm256_broadcastsi128_si256(*reinterpret_cast<const __m128i*>(entries)));
  }

  static FW_INLINE Vector look_up(Vector table, Vector indices) {
    return Vector(_mm256_shuffle_epi8(__m256i(table), __m256i(indices)));
  }
};

}  // namespace

const InstructionSet AVX2 = instruction_set<ByShuffles<Avx2>>("avx2");

}  // namespace erasure
