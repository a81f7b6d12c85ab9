// What both processors know of a decoder: its model, the min-sum rule, and the order of the sweep.
//
// All arithmetic is on integers that cannot overflow, so the order of a sum never matters, and
// every device gives the same answer. `Ints` is an int on a GPU, where a thread has one check of
// one shot, and on the CPU a vector with a shot in each lane.
#pragma once
#include "shared/base.h"

namespace decoding {

constexpr int SCALING_BITS = 12, FULL_SCALE = 1 << SCALING_BITS;

// Where a check's columns and its state begin. Their items lie a stride apart, so that those of a
// warp's checks can be interleaved.
struct alignas(16) Check {
  int row, degree, first_member, first_state;
};

// This is `Tables` of protocols/decoder.py, which describes the fields.
struct Model {
  i64 rows, columns, iterations, scaling, limit, order, least_cost, state_size;
  const Check* checks;
  const void* members;
  const int *priors, *column_starts, *column_rows, *costs;

  // An answer has a bit for each column in so many words, and then a word for its status.
  FW_INLINE int answer_words() const { return int(divide_up(columns, 32)); }

  // Iterations count from 1. A scaling of 0 stands for 1 - 2^-iteration.
  FW_INLINE int scaling_in(int iteration) const {
    return scaling ? int(scaling) : FULL_SCALE - (FULL_SCALE >> smaller(iteration, 31));
  }
};

enum Status : u32 { SOLVED, UNSOLVED };

FW_INLINE int bit_at(const u8* bytes, int index) { return bytes[index >> 3] >> (index & 7) & 1; }

// A check's messages take two magnitudes, so its state is far smaller than they are. The message
// to the column at PLACE is SECOND, and any other is LEAST. It is negated if that column's own
// message was negative, as its bit in the words from SIGNS on says. SYNDROME is 0 or -1.
enum State { SYNDROME, LEAST, SECOND, PLACE, SIGNS };

template <class Ints, class Index, int STRIDE>
class CheckNode {
 public:
  FW_INLINE CheckNode(const Model& model, const Check& check, Ints* states)
      : members_(static_cast<const Index*>(model.members) + check.first_member),
        state_(states + check.first_state),
        degree_(check.degree) {}

  FW_INLINE Ints& operator[](int item) const { return state_[item * STRIDE]; }

  // Makes new messages from the beliefs, less the check's own share in them. Returns a negative
  // number if the beliefs' signs violate the check.
  template <class Beliefs>
  FW_INLINE Ints listen(const Beliefs& beliefs, Ints scaling, int limit) const {
    const Messages old = messages();
    Ints violated = (*this)[SYNDROME], parity = violated;
    Ints least = Ints{} + limit, second = least, place = {};
    for (int first = 0; first < degree_; first += 32) {
      Ints& stored = (*this)[SIGNS + first / 32];
      const Ints old_signs = stored;
      Ints signs = {};
      u32 bit = 1;
      for (int k = first, end = smaller(first + 32, degree_); k < end; k++, bit <<= 1) {
        const Ints belief = beliefs[members_[k * STRIDE]];
        const Ints heard = belief - old.to(k, old_signs & int(bit));
        const Ints size = heard < 0 ? -heard : heard, larger = size > least ? size : least;
        violated ^= belief;
        parity ^= heard;
        signs |= heard >> 31 & int(bit);
        place = size < least ? Ints{} + k : place;
        second = larger < second ? larger : second;
        least = size < least ? size : least;
      }
      stored = signs;
    }
    least = scaled(least, scaling), second = scaled(second, scaling);
    (*this)[LEAST] = parity < 0 ? -least : least;
    (*this)[SECOND] = parity < 0 ? -second : second;
    (*this)[PLACE] = place;
    return violated;
  }

  // Calls add(column, message) for each of the check's columns.
  template <class Add>
  FW_INLINE void speak(const Add& add) const {
    const Messages current = messages();
    for (int first = 0; first < degree_; first += 32) {
      const Ints signs = (*this)[SIGNS + first / 32];
      u32 bit = 1;
      for (int k = first, end = smaller(first + 32, degree_); k < end; k++, bit <<= 1)
        add(members_[k * STRIDE], current.to(k, signs & int(bit)));
    }
  }

 private:
  struct Messages {
    Ints least, second, place;

    FW_INLINE Ints to(int k, Ints is_negated) const {
      const Ints message = place == k ? second : least;
      return is_negated != 0 ? -message : message;
    }
  };

  FW_INLINE Messages messages() const { return {(*this)[LEAST], (*this)[SECOND], (*this)[PLACE]}; }

  // The product is taken in two parts, since it would not fit 32 bits.
  static FW_INLINE Ints scaled(Ints size, Ints scaling) {
    const Ints low = (size & (FULL_SCALE - 1)) * scaling + FULL_SCALE / 2;
    return (size >> SCALING_BITS) * scaling + (low >> SCALING_BITS);
  }

  const Index* members_;
  Ints* state_;
  int degree_;
};

// Columns are sorted by the upper halves of these entries, the likeliest error first, and ties
// keep the columns' order.
FW_INLINE u64 sorted_entry(int belief, int column) {
  return u64(u32(belief) ^ 1u << 31) << 32 | u32(column);
}

// Once a column is a pivot, its entry is replaced by this.
constexpr u64 PIVOT = ~0ull;

// The sweep's candidates are numbered: first each place in the sorted order, and then each pair of
// the leading columns without a pivot. A score joins the change in cost with that number, so the
// least score is the first of the cheapest candidates, and only a negative one is a gain.
constexpr i64 CANDIDATES = 1 << 25;

FW_INLINE i64 score(i64 change, int candidate) { return change * CANDIDATES + candidate; }
FW_INLINE int candidate_of(i64 score) { return int(score & (CANDIDATES - 1)); }

}  // namespace decoding
