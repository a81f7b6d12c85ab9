// A thread's share of a batch, and one inversion for all of its items.
//
// A batch is a Work: a structure of Spans, the output first, and then of integers. `run(share)`
// does the items of a share, and `fits()` tells the CPU's binding whether the sizes are right.
#pragma once
#include "shared/curve/field.h"

namespace curve {

// What a Work needs, unless it says otherwise.
struct Needs {
  static constexpr int SLOT_ELEMENTS = 0;     // The field elements that `slot` must have room for.
  static constexpr bool WHOLE_WARPS = false;  // Whether threads past the end must run too.
};

// Stands for x / z and y / z.
template <class Field>
struct Fractions {
  Field x, y, z;
};

template <class Field>
struct alignas(16) Pending {
  Fractions<Field> fractions;
  Field earlier;  // The product of the z before this one.
};

// The items `first`, `first + threads` and so on. Memory is interleaved with that of other threads.
template <class Field>
struct Share {
  i64 first, total;
  int count, thread, threads;
  Pending<Field>* pending;
  Field* slots;

  // Past the end it is the last item.
  FW_INLINE i64 item(int i) const { return smaller(first + i64(i) * threads, total - 1); }
  FW_INLINE bool owns(int i) const { return first + i64(i) * threads < total; }

  template <class Slot>
  FW_INLINE Slot& slot(int i) const {
    return reinterpret_cast<Slot*>(slots)[i64(i) * threads + thread];
  }

  // Calls finish(item, x / z, y / z) with the Fractions from make(item). A z of zero gives zeros,
  // and leaves the other items alone. Fractions tell something of their scalar, and are wiped.
  template <class Make, class Finish>
  FW_INLINE void divide(Make make, Finish finish) const {
    const Field zero = small_element<Field>(0), one = small_element<Field>(1);
    Field product = one;
    FW_NO_UNROLL
    for (int i = 0; i < count; i++) {
      Fractions<Field> each = make(item(i));
      const u32 is_zero = if_zero(each.z);
      each.z = Field::choose(is_zero, one, each.z);
      pending[i * threads + thread] = {each, Field::choose(is_zero, zero, product)};
      product = product * each.z;
    }
    Field inverse = invert(product);
    FW_NO_UNROLL
    for (int i = count - 1; i >= 0; i--) {
      const auto [each, earlier] = pending[i * threads + thread];
      wipe(pending[i * threads + thread]);
      const Field scale = inverse * earlier;
      inverse = inverse * each.z;
      if (owns(i)) finish(item(i), each.x * scale, each.y * scale);
    }
  }
};

}  // namespace curve
