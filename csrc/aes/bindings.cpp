// The Python face of the AES kernels, and of the little that the host does for the GPU's.
#include <algorithm>
#include <cstring>

#include "aes/aes.h"
#include "runtime/bindings.h"
#include "shared/aes_schedule.h"
#include "shared/constant_time.h"
#include "shared/gf128.h"
#include "shared/repeats.h"
#include "shared/uniform.h"

namespace aes {
namespace {

using Input = Buffer<const u8>;
using Output = Buffer<u8>;

// Releases the GIL for work on so many bytes, unless that would take as long as the work.
std::optional<ReleasedGil> without_gil(i64 size) {
  constexpr i64 LONGEST_WITH_GIL = 4096;
  if (size <= LONGEST_WITH_GIL) return {};
  return std::optional<ReleasedGil>(std::in_place);
}

bool is_key_size(i64 size) { return size == 16 || size == 24 || size == 32; }

Span span(const nb::bytes& bytes) {
  return {static_cast<u8*>(const_cast<void*>(bytes.data())), i64(bytes.size())};
}

Span checked_key(const nb::bytes& key) {
  require(is_key_size(key.size()), "not an AES key size");
  return span(key);
}

Spans one(Span message) { return {message.data, nullptr, message.size, 0}; }

// `fits(out, in, iv)` says whether a message's sizes suit the mode.
template <class Fits>
Batch checked(const Messages<u8>& out, const Inputs& in, const Inputs& keys, const Inputs& ivs,
              Fits fits) {
  const i64 count = count_of(in);
  const Batch batch = {spans(out, count), spans(in, count), spans(keys, count, true),
                       spans(ivs, count), count};
  require(is_key_size(batch.keys.size), "not an AES key size");
  for (i64 i = 0; i < count; i++)
    require(fits(batch.out[i].size, batch.in[i].size, batch.ivs[i].size), "the sizes do not match");
  return batch;
}

void gcm(const InstructionSet& set, const Messages<u8>& out, const Inputs& in, const Inputs& keys,
         const Inputs& nonces, const Inputs& associated, const std::optional<Output>& verdicts,
         bool in_place) {
  const Batch batch = checked(out, in, keys, nonces, [&](i64 to, i64 from, i64) {
    return to == (verdicts ? std::max<i64>(from - BLOCK_BYTES, 0) : from + BLOCK_BYTES);
  });
  require(!verdicts || verdicts->flat().size == batch.count, "the counts do not match");
  set.gcm(batch, spans(associated, batch.count, true), verdicts ? verdicts->flat().data : nullptr,
          in_place);
}

void gcm_part(const InstructionSet& set, const Messages<u8>& out, const Inputs& in,
              const Inputs& key, const Inputs& nonce, const Inputs& associated, const Flat<u8>& tag,
              bool decrypt) {
  const Batch batch =
      checked(out, in, key, nonce, [](i64 to, i64 from, i64) { return to == from; });
  require(batch.count == 1 && tag.size() == BLOCK_BYTES, "not one message");
  set.gcm_part(batch, spans(associated, 1)[0], tag.data(), decrypt);
}

void cbc(const InstructionSet& set, const Messages<u8>& out, const Inputs& in, const Inputs& keys,
         const Inputs& ivs, bool decrypt) {
  const auto fits = [](i64 to, i64 from, i64 iv) {
    return to == from && from % BLOCK_BYTES == 0 && iv == BLOCK_BYTES;
  };
  set.cbc(checked(out, in, keys, ivs, fits), decrypt);
}

// Returns whether the tag is right, if this decrypts.
bool gcm_one(const InstructionSet& set, const Output& target, const Input& source,
             const Input& associated, const nb::bytes& key, const nb::bytes& nonce, bool decrypt) {
  const Span out = target.flat(), in = source.flat(), extra = associated.flat();
  require(out.size == std::max<i64>(in.size + (decrypt ? -BLOCK_BYTES : BLOCK_BYTES), 0),
          "the sizes do not match");
  const Batch batch = {one(out), one(in), one(checked_key(key)), one(span(nonce)), 1};
  u8 verdict = true;
  const auto released = without_gil(in.size + extra.size);
  set.gcm(batch, one(extra), decrypt ? &verdict : nullptr, out.data == in.data);
  return verdict;
}

void cbc_one(const InstructionSet& set, const Output& target, const Input& source,
             const nb::bytes& key, const nb::bytes& iv, bool decrypt) {
  const Span out = target.flat(), in = source.flat();
  require(out.size == in.size && in.size % BLOCK_BYTES == 0 && iv.size() == BLOCK_BYTES,
          "the sizes do not match");
  const Batch batch = {one(out), one(in), one(checked_key(key)), one(span(iv)), 1};
  const auto released = without_gil(in.size);
  set.cbc(batch, decrypt);
}

void ecb(const InstructionSet& set, const Output& target, const Input& source, const nb::bytes& key,
         bool decrypt) {
  const Span out = target.flat(), in = source.flat(), secret = checked_key(key);
  require(out.size == in.size && in.size % BLOCK_BYTES == 0, "the sizes do not match");
  const auto released = without_gil(in.size);
  set.ecb(out, in.data, secret, decrypt);
}

// `first` is the first counter, as 16 little-endian bytes.
void ctr(const InstructionSet& set, const Output& target, const Input& source, const nb::bytes& key,
         const nb::bytes& first, u32 skip) {
  const Span out = target.flat(), in = source.flat(), secret = checked_key(key);
  require(out.size == in.size && first.size() == BLOCK_BYTES && skip < BLOCK_BYTES,
          "the sizes do not match");
  Counter counter;
  std::memcpy(&counter, first.data(), sizeof counter);
  const auto released = without_gil(in.size);
  set.ctr(out, in.data, secret, counter, skip);
}

void xts(const InstructionSet& set, const Output& target, const Input& source, const nb::bytes& key,
         const nb::bytes& first, i64 sector_bytes, bool decrypt) {
  const Span out = target.flat(), in = source.flat(), keys = span(key), number = span(first);
  require((keys.size == 32 || keys.size == 64) && number.size == BLOCK_BYTES, "not a key");
  require(out.size == in.size && sector_bytes >= BLOCK_BYTES &&
              (in.size - 1) % sector_bytes >= BLOCK_BYTES - 1,
          "the sizes do not match");
  const auto released = without_gil(in.size);
  set.xts(out, in.data, keys, number.data, sector_bytes, decrypt);
}

// The S-box on four bytes, without a table. Its linear part is a product modulo x^8 + 1.
u32 substitute(u32 column) {
  using gf2m::EACH_BYTE;
  const u32 inverse = field().invert(column);
  return gf2m::Modulus{0x101, 8}.multiply(inverse, 0x1F * EACH_BYTE) ^ 0x63 * EACH_BYTE;
}

void schedule_for_gpu(const Flat<u32>& schedule, const nb::bytes& key, bool decrypt) {
  require(is_key_size(key.size()), "not an AES key size");
  require(schedule.size() == SCHEDULE_WORDS, "not the size of a schedule");
  const auto column = [&](int i) -> u32& { return schedule.data()[i]; };
  expand_key(column, span(key).data, key.size(), substitute);
  arrange_for_gpu(column, rounds_for(key.size()), decrypt);
}

// Multiplies a block by a power of another, in GCM's field.
void times_power(const Flat<u8>& out, const Flat<const u8>& a, const Flat<const u8>& base,
                 u64 exponent) {
  gf128::Element x, y;
  require(out.size() == sizeof x && a.size() == sizeof x && base.size() == sizeof x, "not a block");
  std::memcpy(&x, a.data(), sizeof x), std::memcpy(&y, base.data(), sizeof y);
  x = reflected(gf128::times_power(reflected(x), reflected(y), exponent));
  std::memcpy(out.data(), &x, sizeof x);
}

void integers(const Flat<u8>& out, const Flat<const u8>& draws, int width, u64 low, u64 most) {
  u32 draw[uniform::DRAW_WORDS];
  const size_t count = draws.size() / sizeof draw;
  require(0 < width && width <= 8 && out.size() == count * width, "the sizes do not match");
  for (size_t i = 0; i < count; i++) {
    std::memcpy(draw, draws.data() + i * sizeof draw, sizeof draw);
    uniform::store(out.data() + i * width, width, draw, low, most);
  }
}

struct Atomic {
  // Stores the value if the word still is `seen`, which otherwise becomes what the word is.
  static bool replace(u64* word, u64& seen, u64 value) {
    return __atomic_compare_exchange_n(word, &seen, value, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
  }

  static u64 claim(u64* word, u64 value) {
    u64 seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    if (!seen) replace(word, seen, value);
    return seen;
  }

  static u64 raise(u64* word, u64 value) {
    u64 seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (seen < value && !replace(word, seen, value)) continue;
    return seen;
  }
};

// Enters the nonces from `start` to `stop`. Other threads may enter theirs at the same time.
void find_repeat(const Flat<uint64_t>& table, const Inputs& nonces, const Inputs& labels, u64 seed,
                 i64 start, i64 stop) {
  const i64 count = count_of(nonces), slots = table.size() - 1;
  require(count < slots && !(slots & (slots - 1)), "not the size of a table");
  require(0 <= start && stop <= count, "not a part of the batch");
  const repeats::Search search = {spans(nonces, count),
                                  spans(labels, count, true),
                                  count,
                                  reinterpret_cast<u64*>(table.data()),
                                  u64(slots),
                                  seed};
  constexpr i64 AHEAD = 32;
  for (u64 hashes[AHEAD]; start < stop; start += AHEAD) {
    const i64 some = std::min(AHEAD, stop - start);
    for (i64 i = 0; i < some; i++) {
      hashes[i] = search.hash(start + i);
      __builtin_prefetch(search.table + (hashes[i] & (slots - 1)), 1);
    }
    for (i64 i = 0; i < some; i++) search.insert<Atomic>(start + i, hashes[i]);
  }
}

}  // namespace
}  // namespace aes

void bind_aes(nb::module_& module) {
  using namespace aes;
  const auto array = [](const char* name) { return nb::arg(name).noconvert(); };
  module.def("aes_instruction_sets", [] { return names(instruction_sets()); });
  nb::class_<InstructionSet>(module, "AesKernels")
      .def("__init__", [](InstructionSet* self,
                          const std::string& name) { *self = named(instruction_sets(), name); })
      .def("gcm", gcm, array("out"), array("data"), array("keys"), array("nonces"),
           array("associated"), array("verdicts").none(), "in_place"_a, WithoutGil())
      .def("gcm_part", gcm_part, array("out"), array("data"), array("key"), array("nonce"),
           array("associated"), array("tag"), "decrypt"_a, WithoutGil())
      .def("cbc", cbc, array("out"), array("data"), array("keys"), array("ivs"), "decrypt"_a,
           WithoutGil())
      .def("gcm_one", gcm_one)
      .def("cbc_one", cbc_one)
      .def("ecb", ecb)
      .def("ctr", ctr)
      .def("xts", xts);
  module.def("aes_schedule_for_gpu", schedule_for_gpu, array("schedule"), "key"_a, "decrypt"_a);
  module.def("ghash_times_power", aes::times_power, array("out"), array("a"), array("base"),
             "exponent"_a);
  module.def("find_repeat", find_repeat, array("table"), array("nonces"), array("labels"), "seed"_a,
             "start"_a, "stop"_a, WithoutGil());
  module.def("uniform_integers", integers, array("out"), array("draws"), "width"_a, "low"_a,
             "most"_a, WithoutGil());
}
