// The tables and the sizes that all instruction sets share.
#include "erasure/erasure.h"

#include <algorithm>

namespace erasure {
namespace {

// A transform's rows should stay in the second-level cache. But shorter pieces of a shard than this
// are slow to fetch, and longer ones let too few rows into the first level.
constexpr i64 ROOM_BYTES = 256 << 10, SHORTEST_ROW = 512, LONGEST_ROW = 1024;

struct Products {
  Products() {
    for (int factor = 0; factor < 256; factor++) {
      u8 images[8] = {u8(factor)};
      for (int bit = 1; bit < 8; bit++)
        images[bit] = images[bit - 1] << 1 ^ (images[bit - 1] >> 7) * POLYNOMIAL;
      maps[factor] = ByteMap(images);
    }
  }

  ByteMap maps[256];
} const products;

struct Conversion {
  explicit Conversion(const SymbolMap& map) {
    for (int i = 0; i < 4; i++) {
      u8 images[8];
      for (int bit = 0; bit < 8; bit++) images[bit] = map.images[i % 2 * 8 + bit] >> i / 2 * 8;
      parts[i] = ByteMap(images);
    }
  }

  operator WideMap() const { return {{{parts, parts + 1}, {parts + 2, parts + 3}}}; }

  ByteMap parts[4];
} const to_elements(cantor_basis()), to_symbols(cantor_basis().inverse());

}  // namespace

const ByteMap* const PRODUCTS = products.maps;
const WideMap TO_ELEMENTS = to_elements, TO_SYMBOLS = to_symbols;

ByteMap::ByteMap(const u8* images_of_bits) : low(), high(), matrix() {
  for (int bit = 0; bit < 8; bit++) {
    const u8 image = images_of_bits[bit];
    std::fill_n(repeated[bit], 16, image);
    for (int half = 0; half < 16; half++)
      if (half >> bit % 4 & 1) (bit < 4 ? low : high)[half] ^= image;
    for (int i = 0; i < 8; i++) matrix |= u64(image >> i & 1) << (8 * (7 - i) + bit);
  }
}

Window room_for(const Transform& transform, Window shard) {
  constexpr i64 PAIR = 2 * LARGEST_VECTOR;
  const i64 wanted = std::clamp(ROOM_BYTES / transform.rows(), SHORTEST_ROW, LONGEST_ROW);
  // The pieces of a stripe are about equally long. Short stripes lie side by side in a row.
  const i64 length = shard.columns;
  const i64 bytes = length > wanted ? divide_up(length, divide_up(length, wanted))
                                    : length * std::min(wanted / length, shard.rows);
  const i64 columns = divide_up(bytes, PAIR) * PAIR;
  // A gap spreads the rows of a weighted sum over the sets of the cache.
  const i64 gap = transform.couples_by_weights() ? LARGEST_VECTOR : 0;
  return {nullptr, transform.rows(), columns, columns + gap};
}

}  // namespace erasure
