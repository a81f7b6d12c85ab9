// The field kernels in AVX-512 with GFNI, on 64-byte vectors.
//
// The affine instruction multiplies each byte by an 8 x 8 matrix of bits. In GF(2^m) that matrix is
// multiplication by an element of A, under any polynomial; in GF(2) it is a block of B. That one
// instruction bounds both products. Modulo a short prime, VNNI's sum of 16-bit pairs does.

#include "runtime/intrinsics.h"

#include "field/kernels.h"

namespace field {
namespace {

struct Gfni : Vectors<64> {
  static constexpr bool MASKS_BYTES = true;
  static constexpr int REGISTERS = 32;
  static constexpr bool MULTIPLIES_PAIRS = true, SUMS_WHOLE_QUADS = true;

  static FW_INLINE __mmask64 first_bytes(i64 count) { return ~0ull >> (BYTES - count); }

  static FW_INLINE Vector load(const u8* from, i64 count) {
    return Vector(count == BYTES ? _mm512_loadu_si512(from)
                                 : _mm512_maskz_loadu_epi8(first_bytes(count), from));
  }

  static FW_INLINE void store(u8* to, Vector vector, i64 count) {
    if (count == BYTES) return _mm512_storeu_si512(to, __m512i(vector));
    _mm512_mask_storeu_epi8(to, first_bytes(count), __m512i(vector));
  }

  static FW_INLINE Vector load_sections(const u8* from, i64 step) {
    const auto section = [&](int i) {
      return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i * step));
    };
    const __m512i two = _mm512_inserti32x4(_mm512_castsi128_si512(section(0)), section(1), 1);
    return Vector(_mm512_inserti32x4(_mm512_inserti32x4(two, section(2), 2), section(3), 3));
  }

  static FW_INLINE Vector look_up(Vector table, Vector indices) {
    return Vector(_mm512_shuffle_epi8(__m512i(table), __m512i(indices)));
  }

  static FW_INLINE Vector ones_in_bytes(Vector bits) {
    const Vector ones = Vector(_mm512_set4_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100));
    return look_up(ones, bits & 0x0F0F0F0F) + look_up(ones, bits >> 4 & 0x0F0F0F0F);
  }

  static FW_INLINE Longs sums_of_bytes(Vector bytes) {
    return Longs(_mm512_sad_epu8(__m512i(bytes), __m512i{}));
  }

  static FW_INLINE Vector multiply_high(Vector a, Vector b) {
    const __m512i even = _mm512_mul_epu32(__m512i(a), __m512i(b));
    const __m512i odd = _mm512_mul_epu32(odd_lanes(__m512i(a)), odd_lanes(__m512i(b)));
    return Vector(_mm512_mask_blend_epi32(0xAAAA, odd_lanes(even), odd));
  }

  static FW_INLINE __m512i odd_lanes(__m512i lanes) { return _mm512_srli_epi64(lanes, 32); }

  static FW_INLINE Shorts multiply_high(Shorts a, Shorts b) {
    return Shorts(_mm512_mulhi_epu16(__m512i(a), __m512i(b)));
  }

  static FW_INLINE Longs multiply_halves(Longs a, Longs b) {
    return Longs(_mm512_mul_epu32(__m512i(a), __m512i(b)));
  }

  static FW_INLINE Longs multiply_signed_halves(Longs a, Longs b) {
    return Longs(_mm512_mul_epi32(__m512i(a), __m512i(b)));
  }

  static FW_INLINE Vector add_pair_products(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
  }

  static FW_INLINE Vector add_quad_products(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
  }

  static FW_INLINE Vector total(Vector sums) { return sums; }

  static FW_INLINE Vector broadcast(u64 bytes) { return Vector(_mm512_set1_epi64(bytes)); }

  // Each group of eight bytes has its own matrix, whose byte 7 - i selects the terms of bit i.
  static FW_INLINE Vector affine(Vector bytes, Vector matrices) {
    return Vector(_mm512_gf2p8affine_epi64_epi8(__m512i(bytes), __m512i(matrices), 0));
  }

  static FW_INLINE Vector add_two(Vector sum, Vector a, Vector b) {
    constexpr int ODD_PARITY = 0x96;
    return held(
        Vector(_mm512_ternarylogic_epi32(__m512i(sum), __m512i(a), __m512i(b), ODD_PARITY)));
  }

  static FW_INLINE Vector bound(Vector a, const Vector& b) { return affine(a, b); }
};

struct Gf2mByMatrices : Gf2m<Gfni> {
  using Operand = Vector;
  using Gf2m::Gf2m;
  // One instruction adds two terms.
  static constexpr int TILE_ROWS = 4, TILE_VECTORS = 4, STEP = 2, QUARTER_CYCLES = 3;

  static FW_INLINE void prepare(Operand& operand, Vector vector) { operand = vector; }
  FW_INLINE Vector factor(u32 element) const { return broadcast(field.bit_matrices[element]); }
  static FW_INLINE Vector add_product(Vector sum, Vector matrix, Operand operand) {
    return sum ^ affine(operand, matrix);
  }
};

// In a product over GF(2), all three matrices are taken in blocks of eight rows by one byte.
class BandOfBlocks : public Characteristic2<Gfni> {
 public:
  static constexpr int WORDS = 128, ROWS = BAND_BYTES / WORDS, FEW_BYTES = BYTES / 2;
  static constexpr int MACS_PER_BOUND = BYTES * 8 * 8;

  // Returns roughly the cycles of a product whose rows of B have so many vectors.
  static FW_INLINE i64 cycles(i64 rows, i64 depth, i64 vectors) {
    const i64 tiles = divide_up(rows, TILE_ROWS), strips = divide_up(depth, 8 * DEPTH);
    return vectors * (tiles * (depth + 100 * strips) + 4 * depth) + 100 * tiles * strips + 100;
  }

  FW_INLINE void pack(const Field&, Window a) {
    for (i64 top = 0; top < a.rows; top += 8)
      for (i64 left = 0; left < a.columns; left += BYTES) {
        prefetch(part(a, top + ROWS_AHEAD, left, 8, BYTES));
        Vector rows[8];
        FW_UNROLL
        for (int i = 0; i < 8; i++) rows[i] = row_or_zeros(part(a, top, left, 8, BYTES), i);
        into_blocks(rows);
        std::memcpy(blocks_[left / BYTES][top / 8], rows, sizeof rows);
      }
  }

  FW_INLINE void multiply(const Field&, Window c, Window b, Update update) {
    for (i64 left = 0; left < c.columns; left += BYTES)
      for (i64 top = 0; top < b.rows; top += 8 * DEPTH)
        multiply_strip(part(c, 0, left, c.rows, BYTES), blocks_[top / (8 * DEPTH)],
                       part(b, top, left, 8 * DEPTH, BYTES), from_term(top, update));
  }

 private:
  static constexpr int DEPTH = BYTES, TILE_BLOCKS = 2, TILE_ROWS = 8 * TILE_BLOCKS;

  static FW_INLINE Vector row_or_zeros(Window window, i64 row) {
    return row < window.rows ? load(window.row(row), window.columns) : Vector{};
  }

  static FW_INLINE void into_blocks(Vector (&rows)[8]) { rotate_places<3>(rows); }
  static FW_INLINE void into_rows(Vector (&blocks)[8]) { rotate_places<4>(blocks); }
  // Returns where into_blocks leaves the block of an even byte. That of the next byte follows it.
  static FW_INLINE u64 place_of(u64 byte) { return byte % 16 * 4 + byte / 16 * 2; }

  // The instruction wants each block mirrored in its other diagonal, and can itself do that.
  FW_INLINE void prepare_strip(Window b, i64 depth) {
    constexpr u64 EACH_BIT_DOWNWARDS = 0x0102040810204080;
    for (i64 k = 0; k < depth; k++) {
      Vector rows[8];
      FW_UNROLL
      for (int i = 0; i < 8; i++) rows[7 - i] = row_or_zeros(b, 8 * k + i);
      into_blocks(rows);
      FW_UNROLL
      for (int v = 0; v < 8; v++) strip_[k][v] = affine(broadcast(EACH_BIT_DOWNWARDS), rows[v]);
    }
  }

  void multiply_strip(Window c, const u64 (*a)[DEPTH], Window b, Update update) {
    const i64 depth = divide_up(b.rows, 2 * 8) * 2;
    prepare_strip(b, depth);
    for (i64 top = 0; top < c.rows; top += TILE_ROWS, a += TILE_BLOCKS) {
      prefetch(part(c, top + ROWS_AHEAD, 0, TILE_ROWS, BYTES));
      Vector sums[TILE_BLOCKS][8] = {};
      for (i64 k = 0; k < depth; k += 2) {
        FW_UNROLL
        for (int v = 0; v < 8; v++) {
          const Vector even = held(strip_[k][v]), odd = held(strip_[k + 1][v]);
          FW_UNROLL
          for (int i = 0; i < TILE_BLOCKS; i++)
            sums[i][v] = add_two(sums[i][v], affine(broadcast(a[i][place_of(k)]), even),
                                 affine(broadcast(a[i][place_of(k) + 1]), odd));
        }
      }
      hold<Gfni>(sums);
      FW_UNROLL
      for (int i = 0; i < TILE_ROWS; i++) {
        if (top + i == c.rows) break;
        if (i % 8 == 0) into_rows(sums[i / 8]);
        update_vector(*this, c.row(top + i), c.columns, sums[i / 8][i % 8], update);
      }
    }
  }

  Vector strip_[DEPTH][8];
  u64 blocks_[WORDS / DEPTH][ROWS / 8][DEPTH];
};

}  // namespace

const InstructionSet GFNI = instruction_set<Gfni, Gf2mByMatrices, BandOfBlocks>("gfni");

}  // namespace field
