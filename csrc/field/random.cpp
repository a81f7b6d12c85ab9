// The CPU's side of shared/random.h.
#include "shared/random.h"

#include <cstring>

#include "runtime/bindings.h"

namespace {

using namespace random_words;

// `out` is the part of the whole from byte `start` on.
void fill(const Flat<u8>& out, i64 start, std::pair<u64, u64> key, u64 bound, u64 word_bytes) {
  require(start % BLOCK == 0, "a part must start with a block");
  const Source source = {{key.first, key.second}, bound, word_bytes};
  const i64 size = out.size();
  for (i64 at = 0; at < size; at += BLOCK) {
    const Block block = source.block((start + at) / BLOCK);
    if (at + BLOCK <= size)
      std::memcpy(out.data() + at, &block, BLOCK);
    else
      std::memcpy(out.data() + at, &block, size - at);
  }
}

}  // namespace

void bind_random(nb::module_& module) {
  module.def("random_words", fill, "out"_a.noconvert(), "start"_a, "key"_a, "bound"_a,
             "word_bytes"_a, WithoutGil());
}
