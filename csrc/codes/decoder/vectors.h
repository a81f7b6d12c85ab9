// The decoder's vectors, whose width the including file sets, and arrays of them.
//
// Everything in the decoder's headers has internal linkage, and they use no container of the
// standard library, whose code the linker could take from a file built for another processor.
#pragma once
#include <cstdlib>
#include <cstring>
#include <new>

#include "codes/decoder/decoder.h"

namespace decoding {
namespace {

typedef int Ints __attribute__((vector_size(DECODER_VECTOR_BYTES)));
typedef u64 Words __attribute__((vector_size(DECODER_VECTOR_BYTES)));
constexpr int LANES = sizeof(Ints) / sizeof(int), VECTOR_WORDS = sizeof(Words) / sizeof(u64);

// An aligned array of zeros. The pages of a large one take no memory until they are written.
template <class Item>
class Zeros {
 public:
  explicit Zeros(i64 count) : memory_(std::calloc(count * sizeof(Item) + ALIGNMENT, 1)) {
    if (!memory_) throw std::bad_alloc();
    items_ = reinterpret_cast<Item*>((reinterpret_cast<size_t>(memory_) | (ALIGNMENT - 1)) + 1);
  }
  Zeros(const Zeros&) = delete;
  ~Zeros() { std::free(memory_); }

  operator Item*() const { return items_; }

 private:
  static constexpr size_t ALIGNMENT = 64;

  void* memory_;
  Item* items_;
};

}  // namespace
}  // namespace decoding
