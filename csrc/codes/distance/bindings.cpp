// The Python face of the distance search.
#include "runtime/bindings.h"
#include "codes/distance/distance.h"

namespace distance {
namespace {

// A tableau's axes are its tiles, the words of a vector, and the vectors of a tile.
using Tableaux = nb::ndarray<const u32, nb::shape<-1, -1, -1, TILE>, nb::c_contig, nb::device::cpu>;
using Products = std::optional<Flat<const u8>>;

struct alignas(64) CacheLine {
  u32 words[16];
};

// `name` is that of the field kernels in use, so that one variable chooses both.
const Kernels& kernels_for([[maybe_unused]] const std::string& name) {
#if defined(__x86_64__)
  if (name == "gfni" && __builtin_cpu_supports("avx512vpopcntdq")) return AVX512;
  if (name != "portable" && __builtin_cpu_supports("avx2")) return AVX2;
#elif defined(__aarch64__)
  if (name == "neon") return NEON;
#endif
  return PORTABLE;
}

Shape shape_of(const Tableaux& tableaux, int vectors, int check_words) {
  const Shape shape = {vectors, check_words, int(tableaux.shape(2))};
  require(vectors > 0 && size_t(shape.tiles()) == tableaux.shape(1) && check_words > 0 &&
              check_words <= shape.words && tableaux.shape(0) > 0,
          "the shape does not fit the tableaux");
  return shape;
}

void binary_trials(const std::string& set, Flat<u16> weights, Tableaux start, int vectors,
                   int check_words, u64 seed, u64 first, int ceiling) {
  const Shape shape = shape_of(start, vectors, check_words);
  require(WORD_BITS * i64(check_words) <= Keys::PLACE + 1, "there are too many rows");
  std::vector<CacheLine> workspace(divide_up(workspace_words(shape) * sizeof(u32), 64));
  kernels_for(set).binary_trials(weights.data(), weights.size(), start.data(), shape, seed, first,
                                 ceiling, workspace.data()->words);
}

// Each tableau gets a row of `out`, for its Candidate. Without products, the elements are bits.
void lightest_candidates(const std::string& set, Flat<int> out, Tableaux tableaux, int vectors,
                         int check_words, Products products, int ceiling) {
  const Shape shape = shape_of(tableaux, vectors, check_words);
  require(out.nbytes() == tableaux.shape(0) * sizeof(Candidate), "the counts do not match");
  require(!products || (products->ndim() == 2 && products->shape(1) == products->shape(0) + 1),
          "the products need a row for each unit");
  const Kernels& kernels = kernels_for(set);
  const Bytes bytes = products ? Bytes{products->data(), i64(products->shape(0))} : Bytes{};
  std::vector<u32> own(shape.words);
  for (size_t i = 0; i < tableaux.shape(0); i++) {
    const u32* const tableau = tableaux.data() + i * shape.size();
    reinterpret_cast<Candidate*>(out.data())[i] =
        products ? kernels.lightest_of_bytes(tableau, shape, bytes, ceiling, own.data())
                 : kernels.lightest_of_bits(tableau, shape, {}, ceiling, own.data());
  }
}

}  // namespace
}  // namespace distance

void bind_distance(nb::module_& module) {
  module.def("binary_trials", distance::binary_trials, "instruction_set"_a, "weights"_a.noconvert(),
             "start"_a.noconvert(), "vectors"_a, "check_words"_a, "seed"_a, "first"_a, "ceiling"_a,
             WithoutGil());
  module.def("lightest_candidates", distance::lightest_candidates, "instruction_set"_a,
             "out"_a.noconvert(), "tableaux"_a.noconvert(), "vectors"_a, "check_words"_a,
             "products"_a.noconvert().none(), "ceiling"_a, WithoutGil());
}
