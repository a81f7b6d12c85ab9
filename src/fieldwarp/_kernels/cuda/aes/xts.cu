// XTS (IEEE 1619), with a thread for each block, whatever the size of a sector.
//
// A first kernel writes the anchors, which are the tweaks of every 32nd block of each sector. A
// block's own tweak is then a shift of its anchor. Shared-memory look-ups bound the speed, as in
// ECB. `Keys` is as in raw.cu.
#include "aes/rounds.cuh"

namespace aes::xts {

constexpr int BLOCKS_PER_ANCHOR = 32, ANCHORS_PER_THREAD = 8;

template <class Keys>
__global__ void __launch_bounds__(Keys::IN_MEMORY ? 256 : 384, 1)
    anchor(Element* anchors, i64 sectors, i64 per_sector, Number first, const u32* table,
           const __grid_constant__ Keys given) {
  const Rounds<false> rounds(table);
  const Schedule& tweak_keys = given[0];
  const i64 groups = divide_up(per_sector, ANCHORS_PER_THREAD);
  for (i64 group = spread_thread(); group < sectors * groups; group += grid_threads()) {
    const i64 sector = group / groups, start = group % groups * ANCHORS_PER_THREAD;
    const auto [low, high] = first.plus(sector);
    const Block number = {{u32(low), u32(low >> 32), u32(high), u32(high >> 32)}};
    Element tweak = as_element(rounds.cipher(number, tweak_keys));
    tweak = gf128::times_power(tweak, gf128::shifted({{1}}, BLOCKS_PER_ANCHOR), start);
    for (i64 i = start; i < smaller(start + ANCHORS_PER_THREAD, per_sector); i++) {
      anchors[sector * per_sector + i] = tweak;
      tweak = gf128::shifted(tweak, BLOCKS_PER_ANCHOR);
    }
  }
}

// Exchanges the first bytes of `x` with a sector's last, partial block, from `in` and to `out`.
FW_INLINE void steal(Block& x, u8* out, const u8* in, int size) {
  FW_UNROLL
  for (int i = 0; i < Block::BYTES - 1; i++) {
    if (i >= size) break;
    const u8 stolen = x.word[i / 4] >> i % 4 * 8;
    x.word[i / 4] ^= u32(stolen ^ in[i]) << i % 4 * 8;
    out[i] = stolen;
  }
}

template <bool DECRYPT, class Keys>
__global__ void __launch_bounds__(Keys::BLOCK_SIZE, 1)
    crypt(u8* out, const u8* in, i64 size, const u32* table, const __grid_constant__ Keys given,
          const Element* anchors, i64 per_sector, i64 sector_bytes) {
  const Rounds<DECRYPT> rounds(table);
  const Schedule& keys = given[0];
  const u32 blocks = sector_bytes / Block::BYTES, stride = grid_threads();
  const i64 all_blocks = size / sector_bytes * blocks + size % sector_bytes / Block::BYTES;
  const u32 sector_step = stride / blocks, block_step = stride % blocks;
  i64 sector = u32(grid_thread()) / blocks;
  u32 block = u32(grid_thread()) % blocks;
  for (i64 turn = blockIdx.x * Keys::BLOCK_SIZE; turn < all_blocks; turn += stride) {
    const i64 start = sector * sector_bytes, at = start + block * Block::BYTES;
    const bool inside = at + Block::BYTES <= size;
    Block x = Block::load(in, size, at);
    const Element anchor = anchors[inside ? sector * per_sector + block / BLOCKS_PER_ANCHOR : 0];
    const int place = block % BLOCKS_PER_ANCHOR;
    // Before a partial block, a thread makes two passes. Decryption uses the later tweak first.
    const int rest = inside ? smaller(start + sector_bytes, size) - at - Block::BYTES : 0;
    const bool steals = 0 < rest && rest < Block::BYTES;
    const int passes = 1 + __any_sync(ALL_LANES, steals);
    FW_NO_UNROLL
    for (int pass = 0; pass < passes; pass++) {
      if (pass && steals) steal(x, out + at + Block::BYTES, in + at + Block::BYTES, rest);
      const Block tweak = as_block(gf128::shifted(anchor, place + (steals && pass != DECRYPT)));
      x = rounds.cipher(x ^ tweak, keys) ^ tweak;
      if (inside && pass == steals) x.store(out, size, at);
    }
    sector += sector_step, block += block_step;
    if (block >= blocks) block -= blocks, sector++;
  }
}

}  // namespace aes::xts
