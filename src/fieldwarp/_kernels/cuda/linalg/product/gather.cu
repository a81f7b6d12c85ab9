// Copies the few lines of a thin product's small factor into aligned rows that end in zeros.
// A thread makes 32 bytes, or twice as many in GF(2^m). Memory bounds the speed.
#include "linalg/product/operands.cuh"
#include "threads.cuh"

namespace product {

// A thread makes `unit` bytes of a line. Neighbours take the same bytes of neighbouring lines if
// these are columns, and else neighbouring bytes.
struct Place {
  u32 matrix, line;
  u32 at;

  FW_INLINE Place(u32 lines, i64 line_bytes, int unit, bool are_columns) {
    const u32 units = line_bytes / unit, thread = grid_thread(), own = thread % (lines * units);
    matrix = thread / (lines * units);
    line = are_columns ? own % lines : own / units;
    at = (are_columns ? own / lines : own % units) * unit;
  }
};

template <int BITS>
FW_INLINE Chunk<8> load_line(const Window& source, bool is_column, const Place& place) {
  if (!is_column) return Chunk<8>::load(source.row(place.line), source.columns, place.at);
  Chunk<8> chunk = {};
  load_from_column<BITS>(chunk.word, source, place.line, place.at / (BITS / 8));
  return chunk;
}

// Bit d of `tops` is the top bit of t^d. This returns the bits from d = 0 on for each element x of
// a word in place of 1, as convolutions.cuh explains.
FW_INLINE u32 top_bits(u32 word, int bits, u64 tops) {
  const u32 ones = bits == 8 ? Packing<8>::ONES : Packing<16>::ONES, mask = (1 << bits) - 1;
  u32 sum = 0;
  for (int first = 0; first < bits; first += 8, word >>= 8, tops >>= 8) {
    FW_UNROLL
    for (int i = 0; i < 8; i++) sum ^= (word >> i & ones) * (u32(tops >> i) & mask);
  }
  return sum;
}

// The lines are the columns of the sources, or else their rows, and an element has so many bits.
// With `tops`, each gives two lines of the targets.
FW_ON_DEMAND __global__ void __launch_bounds__(256)
    gather(Stack targets, Stack sources, i64 count, i64 are_columns, i64 bits, u64 tops) {
  const int each = tops ? 2 : 1;
  const Place place(u32(targets.first.rows) / each, targets.first.columns, 32, are_columns);
  if (place.matrix >= count) return;
  const Window source = sources[place.matrix];
  const Chunk<8> chunk = !are_columns || bits == 8 ? load_line<8>(source, are_columns, place)
                         : bits == 16              ? load_line<16>(source, true, place)
                         : bits == 32              ? load_line<32>(source, true, place)
                                                   : load_line<64>(source, true, place);
  FW_NO_UNROLL
  for (int i = 0; i < each; i++) {
    Chunk<8> made = chunk;
    if (tops) {
      FW_UNROLL
      for (u32& word : made.word) word = top_bits(word, bits, tops >> i * bits);
    }
    *reinterpret_cast<Chunk<8>*>(targets[place.matrix].row(place.line * each + i) + place.at) =
        made;
  }
}

// The lines are columns of bits, and a thread makes a word of each of eight.
FW_ON_DEMAND __global__ void __launch_bounds__(256)
    gather_bits(Stack targets, Stack sources, i64 count) {
  const Place place(sources.first.columns, targets.first.columns, 4, true);
  if (place.matrix >= count) return;
  const Window source = sources[place.matrix], target = targets[place.matrix];
  const Chunk<8> columns = load_bit_columns(source, 8 * i64(place.at), place.line);
  FW_UNROLL
  for (int i = 0; i < 8; i++)
    *reinterpret_cast<u32*>(target.row(8 * place.line + i) + place.at) = columns.word[i];
}

}  // namespace product
