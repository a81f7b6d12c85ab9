// A thread's share of a batch, and one inversion for all of its items.
//
// A batch is a Work: a structure of Spans, the output first, and then of integers. `run(share)`
// does the items of a share, and `fits()` tells the CPU's binding whether the sizes are right.
#pragma once
#include "shared/curve/field.h"

namespace curve {

// The items of a share, in each lane.
constexpr int MOST_IN_A_SHARE = 128;

// What a Work needs, unless it says otherwise.
struct Needs {
  static constexpr int SLOT_ELEMENTS = 0;     // The field elements that `slot` must have room for.
  static constexpr bool WHOLE_WARPS = false;  // Whether threads past the end must run too.
};

// How a Work reaches its operands. A field with lanes has its own type of item, which stands for
// one in each lane, and its own overloads of these.
template <class Word>
struct Items {
  static constexpr int LANES = 1;
  static FW_INLINE i64 at(i64 index, i64 total) { return smaller(index, total - 1); }
};

FW_INLINE Span row(const Spans& rows, i64 item) { return rows[item]; }

FW_INLINE Words256 load(Span row, int offset = 0) { return Words256::load(row.data + offset); }
FW_INLINE void store(Span row, const Words256& value, int offset = 0) {
  value.store(row.data + offset);
}

// Calls use(index, value) for each item.
template <class Value, class Use>
FW_INLINE void for_each(i64 item, const Value& value, Use use) {
  use(item, value);
}

// entry(index), for an index that may decide an address.
template <class Entry>
FW_INLINE decltype(auto) variable_time_pick(u32 index, Entry entry) {
  return entry(index);
}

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
  FW_INLINE auto item(int i) const { return Items<WordOf<Field>>::at(index(i), total); }
  FW_INLINE bool owns(int i) const { return index(i) < total; }
  FW_INLINE i64 index(int i) const {
    return first + i64(i) * threads * Items<WordOf<Field>>::LANES;
  }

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
      const WordOf<Field> is_zero = if_zero(each.z);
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
