// GCM, with the cipher and the hash interleaved, since they run on different units.
//
// GHASH is computed on blocks with their bytes reversed, as POLYVAL (RFC 8452, appendix A). Each
// block of a step is multiplied by its own power of H, so that a step needs only one reduction.
#pragma once
#include <algorithm>

#include "aes/counters.h"

namespace aes {
namespace {

// Returns the sum of each block's halves, in both of them.
template <class V>
FW_INLINE typename V::Vector folded(typename V::Vector x) {
  return x ^ V::swap_halves(x);
}

// A sum of products, not yet reduced. Each takes three multiplications, by Karatsuba's method.
template <class V>
class Products {
 public:
  using Vector = typename V::Vector;

  FW_INLINE void add(Vector a, Vector b) { add(a, b, folded<V>(b)); }
  FW_INLINE void add(Vector a, Vector b, Vector b_folded) {
    low_ ^= V::template product<0x00>(a, b), high_ ^= V::template product<0x11>(a, b);
    folded_ ^= V::template product<0x00>(folded<V>(a), b_folded);
    // The compiler would otherwise put the additions off, and run out of registers.
    asm("" : FW_IN_VECTOR(low_), FW_IN_VECTOR(folded_), FW_IN_VECTOR(high_));
  }

  // Each block is divided by x^128, modulo x^128 + x^127 + x^126 + x^121 + 1.
  FW_INLINE Vector each_reduced() const {
    const auto lowered = [](auto x) {
      const auto polynomial = V::repeat(of_halves(0xC2ULL << 56));
      return V::swap_halves(x) ^ V::template product<0x00>(x, polynomial);
    };
    return high_ ^ lowered(folded_ ^ low_ ^ high_ ^ lowered(low_));
  }

  FW_INLINE Block reduced() const { return V::sum(each_reduced()); }

 private:
  Vector low_ = {}, folded_ = {}, high_ = {};
};

template <class V>
class Gcm {
 public:
  explicit Gcm(Span key) : cipher_(key) {
    const Block h = reversed(cipher_.of(Block{}));
    const u64 low = h[0], high = h[1], carry = -(high >> 63);
    power(1) = of_halves(low << 1 ^ (carry & 1), (high << 1 | low >> 63) ^ (carry & 0xC2ULL << 56));
    double_powers<Narrow>(1, PER_VECTOR);
    double_powers<V>(PER_VECTOR, POWERS);
    store(powers_ + POWERS, Vector{});
    for (int i = 0; i < V::IN_FLIGHT; i++)
      folded_[i] = folded<V>(load<V>(powers_ + i * PER_VECTOR));
  }

  ~Gcm() {
    wipe_vectors<V>(powers_), wipe_vectors<V>(folded_);
    wipe(mask_), wipe(sum_), wipe(counter_);
  }

  // Returns the tag.
  Block encrypt(u8* out, Span in, Span nonce, Span associated) {
    start(nonce, associated);
    // The hash follows the cipher by a step.
    const i64 lead = std::min(in.size, STEP), both = (in.size - lead) / STEP * STEP;
    crypt(out, in.data, lead);
    if (both) crypt_and_hash(out + lead, in.data + lead, out, both);
    crypt(out + lead + both, in.data + lead + both, in.size - lead - both);
    hash(out + both, in.size - both);
    return tag(associated.size, in.size);
  }

  // Returns what the tag should be.
  Block decrypt_unchecked(u8* out, Span in, Span nonce, Span associated) {
    start(nonce, associated);
    const i64 both = in.size / STEP * STEP;
    if (both) crypt_and_hash(out, in.data, in.data, both);
    hash(in.data + both, in.size - both);
    crypt(out + both, in.data + both, in.size - both);
    return tag(associated.size, in.size);
  }

  // The tag follows `in`.
  bool decrypt(u8* out, Span in, Span nonce, Span associated, bool in_place) {
    const auto is_right = [&](Block tag) { return Narrow::is_zero(tag ^ load(in.data + in.size)); };
    if (!in_place) {
      if (is_right(decrypt_unchecked(out, in, nonce, associated))) return true;
      return std::fill_n(out, in.size, 0), false;
    }
    start(nonce, associated);
    hash(in.data, in.size);
    if (is_right(tag(associated.size, in.size))) return crypt(out, in.data, in.size), true;
    return std::memmove(out, in.data, in.size), false;
  }

 private:
  using Vector = typename V::Vector;
  static constexpr i64 STEP = V::IN_FLIGHT * V::BYTES;
  static constexpr int POWERS = STEP / BLOCK_BYTES, PER_VECTOR = V::BYTES / BLOCK_BYTES;

  FW_INLINE Block& power(int exponent) { return powers_[POWERS - exponent]; }

  // Extends the powers of H from the first `known` to the first `wanted`, in vectors of W.
  template <class W>
  FW_INLINE void double_powers(int known, int wanted) {
    FW_UNROLL
    for (; known < wanted; known *= 2) {
      FW_UNROLL
      for (int exponent = known; exponent; exponent -= W::BYTES / BLOCK_BYTES) {
        Products<W> product;
        product.add(load<W>(&power(exponent)), W::repeat(power(known)));
        store(&power(known + exponent), product.each_reduced());
      }
    }
  }

  FW_INLINE void start(Span nonce, Span associated) {
    sum_ = Block{};
    if (nonce.size == 12) {
      u32 words[4] = {0, 0, 0, __builtin_bswap32(1)};
      std::memcpy(words, nonce.data, 12);
      sum_ = reversed(of_words(words[0], words[1], words[2], words[3]));
    } else {
      hash(nonce.data, nonce.size);
      hash_sizes(0, nonce.size);
    }
    // The counter of any other nonce is a hash, which would tell of H.
    is_public_ = nonce.size == 12, counter_ = sum_;
    pass(BLOCK_BYTES);
    mask_ = cipher_.of(reversed(sum_));
    sum_ = Block{};
    hash(associated.data, associated.size);
  }

  FW_INLINE Block tag(i64 associated_size, i64 text_size) {
    hash_sizes(associated_size, text_size);
    return mask_ ^ reversed(sum_);
  }

  FW_INLINE void hash_sizes(i64 first, i64 second) {
    Products<Narrow> product;
    product.add(sum_ ^ of_halves(8 * second, 8 * first), power(1));
    sum_ = product.reduced();
  }

  FW_INLINE void pass(i64 size) { counter_ = plus(counter_, size / BLOCK_BYTES); }

  // Returns a function that takes the step at `text` into `sum`, when called for each of its
  // vectors.
  FW_INLINE auto absorber(const u8* text, Block& sum) const {
    return [this, text, &sum, products = Products<V>()](int i) mutable {
      const Vector x = reversed<V>(load<V>(text + i * V::BYTES));
      products.add(i ? x : x ^ V::widen(sum), load<V>(powers_ + i * PER_VECTOR), folded_[i]);
      if (i == V::IN_FLIGHT - 1) sum = products.reduced();
    };
  }

  // `size` is a whole number of steps.
  void crypt_and_hash(u8* out, const u8* in, const u8* hashed, i64 size) {
    Block sum = sum_;
    const auto beside = [&](i64 at) { return absorber(hashed + at, sum); };
    if (is_public_ && size >= CachedCounters<V>::LEAST_BYTES)
      add_steps<V, CachedCounters>(cipher_, out, in, size, counter_, beside);
    else
      add_steps<V, PlainCounters>(cipher_, out, in, size, counter_, beside);
    sum_ = sum;
    pass(size);
  }

  // Only a message's last bytes may end within a block.
  FW_INLINE void crypt(u8* out, const u8* in, i64 size) {
    if (size) add_keystream<V>(cipher_, {out, size}, in, counter_, is_public_);
    pass(size);
  }

  void hash(const u8* data, i64 size) {
    const i64 whole = size / STEP * STEP;
    Block sum = sum_;
    for (i64 at = 0; at < whole; at += STEP) {
      prefetch<STEP>(data + at);
      auto absorb = absorber(data + at, sum);
      FW_UNROLL
      for (int i = 0; i < V::IN_FLIGHT; i++) absorb(i);
    }
    sum_ = sum;
    if (whole == size) return;
    Products<V> products;
    Vector carried = V::widen(sum_);
    const Block* factors = &power(divide_up(size - whole, BLOCK_BYTES));
    for (i64 at = whole; at < size; at += V::BYTES, factors += PER_VECTOR, carried = Vector{})
      products.add(carried ^ reversed<V>(V::load_part(data + at, size - at)), load<V>(factors));
    sum_ = products.reduced();
  }

  const Cipher<false> cipher_;
  alignas(Vector) Block powers_[POWERS + PER_VECTOR];  // Descending to H, and then zeros.
  Vector folded_[V::IN_FLIGHT];
  Block counter_, mask_, sum_;
  bool is_public_;
};

template <class V>
void gcm(const Batch& batch, Spans associated, u8* verdicts, bool in_place) {
  for_each_message<Gcm<V>>(batch, [&](Gcm<V>& keyed, i64 i) {
    const Span out = batch.out[i], in = batch.in[i], nonce = batch.ivs[i];
    if (!verdicts)
      return store(out.data + in.size, keyed.encrypt(out.data, in, nonce, associated[i]));
    verdicts[i] = in.size >= BLOCK_BYTES &&
                  keyed.decrypt(out.data, {in.data, out.size}, nonce, associated[i], in_place);
  });
}

template <class V>
void gcm_part(const Batch& batch, Span associated, u8* tag, bool decrypt) {
  const auto run = decrypt ? &Gcm<V>::decrypt_unchecked : &Gcm<V>::encrypt;
  store(tag,
        (Gcm<V>(batch.keys[0]).*run)(batch.out[0].data, batch.in[0], batch.ivs[0], associated));
}

}  // namespace
}  // namespace aes
