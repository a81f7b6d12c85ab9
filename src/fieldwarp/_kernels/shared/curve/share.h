// The items of a batch that one thread handles (its Share), and Montgomery's trick for dividing all
// of them with one inversion.
//
// Each batch operation is a struct, called a Work. Its members are Spans, the output first, and
// then integers. `run(share)` computes the items of a share, and `fits()` tells the CPU's binding
// whether the operands have the right sizes.
#pragma once
#include "shared/curve/field.h"

namespace curve {

// A share has at most this many items in each lane.
constexpr int MOST_IN_A_SHARE = 128;

// The default requirements of a Work, which it may override.
struct Needs {
  static constexpr int SLOT_ELEMENTS = 0;      // `slot` needs room for this many field elements.
  static constexpr bool WHOLE_BLOCKS = false;  // If true, threads past the end must run too.
};

// A Work reaches its operands through Items and the functions below. A field with lanes overloads
// them for its own type of item, which stands for one item in each lane.
template <class Word>
struct Items {
  static constexpr int LANES = 1;
  static FW_INLINE i64 at(i64 index, i64 total) { return smaller(index, total - 1); }
};

FW_INLINE u32 index_of(i64 item) { return item; }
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

// Returns whether the word of any item is not zero.
FW_INLINE bool any(u32 word) { return word; }

// Returns entry(index). The address that is read may depend on the index.
template <class Entry>
FW_INLINE decltype(auto) variable_time_pick(u32 index, Entry entry) {
  return entry(index);
}

// The two fractions x / z and y / z.
template <class Field>
struct Fractions {
  Field x, y, z;
};

template <class Field>
struct alignas(16) alignas(Field) Pending {
  Fractions<Field> fractions;
  Field earlier;  // The product of the z before this one.
};

// Calls finish(i, x / z, y / z) with the Fractions from make(i), for each i below `count`. A z of
// zero gives zeros, and does not affect the others. Fractions wait in pending(i). They leak
// information on their scalar, so they are wiped.
template <class Field, class Place, class Make, class Finish>
FW_INLINE void divide_all(int count, Place pending, Make make, Finish finish) {
  const Field zero = small_element<Field>(0), one = small_element<Field>(1);
  Field product = one;
  FW_NO_UNROLL
  for (int i = 0; i < count; i++) {
    Fractions<Field> each = make(i);
    const WordOf<Field> is_zero = if_zero(each.z);
    each.z = Field::choose(is_zero, one, each.z);
    pending(i) = {each, Field::choose(is_zero, zero, product)};
    product = product * each.z;
  }
  Field inverse = invert(product);
  FW_NO_UNROLL
  for (int i = count - 1; i >= 0; i--) {
    const auto [each, earlier] = pending(i);
    wipe(pending(i));
    const Field scale = inverse * earlier;
    inverse = inverse * each.z;
    finish(i, each.x * scale, each.y * scale);
  }
}

// A share is the items `first`, `first + threads` and so on. Its scratch memory is interleaved with
// that of the other threads.
template <class Field>
struct Share {
  i64 first, total;
  int count, thread, threads;
  Pending<Field>* pending;
  Field* slots;

  // Returns item i of the share, or the batch's last item if that is past the end.
  FW_INLINE auto item(int i) const { return Items<WordOf<Field>>::at(index(i), total); }
  FW_INLINE bool owns(int i) const { return index(i) < total; }
  FW_INLINE i64 index(int i) const {
    return first + i64(i) * threads * Items<WordOf<Field>>::LANES;
  }

  template <class Slot>
  FW_INLINE Slot& slot(int i) const {
    return reinterpret_cast<Slot*>(slots)[i64(i) * threads + thread];
  }

  // Calls finish(item, x / z, y / z) with the Fractions from make(item), as `divide_all` does.
  template <class Make, class Finish>
  FW_INLINE void divide(Make make, Finish finish) const {
    divide_all<Field>(
        count, [&](int i) -> auto& { return pending[i * threads + thread]; },
        [&](int i) { return make(item(i)); },
        [&](int i, const Field& x, const Field& y) {
          if (owns(i)) finish(item(i), x, y);
        });
  }
};

}  // namespace curve
