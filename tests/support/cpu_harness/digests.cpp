// Runs every kernel of the instruction set TESTED on fixed input, and prints a digest of each
// result. Each matrix has an allocation of just its size, so that a sanitizer sees any step outside
// it.
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "field/field.h"
#include "field/windows.h"

using namespace field;

namespace {

template <class T>
void print(const char* name, u64 order, const std::vector<T>& values) {
  u64 digest = 0;
  for (const T value : values) digest = digest * 1000003 + u64(i64(value)) + 1;
  std::printf("GF(%llu) %s %llx\n", order, name, digest);
}

struct Matrix {
  std::vector<u8> bytes;
  i64 rows, row_bytes;

  operator Window() { return {bytes.data(), rows, row_bytes, row_bytes}; }
  Stack in_parts(i64 count) {
    return {{bytes.data(), rows / count, row_bytes, row_bytes}, count, rows / count * row_bytes};
  }
};

Window rows_of(std::vector<int>& values, i64 rows) {
  const i64 bytes = values.size() / rows * sizeof(int);
  return {reinterpret_cast<u8*>(values.data()), rows, bytes, bytes};
}

struct Trial {
  Trial(Family family, u64 order, u32 polynomial = 0, u32 primitive = 0, Formula formula = {})
      : order(order), field(family, order, polynomial, primitive, formula) {}

  Matrix random(i64 rows, i64 columns) {
    const i64 words = divide_up(columns, field.per_word);
    Matrix matrix{std::vector<u8>(rows * words * field.word_bytes), rows, words * field.word_bytes};
    for (i64 i = 0; i < rows * words; i++) {
      const u64 word = generator() % (order == 2 ? 256 : order);
      std::memcpy(&matrix.bytes[i * field.word_bytes], &word, field.word_bytes);
    }
    return matrix;
  }

  void product(i64 rows, i64 depth, i64 columns) {
    Matrix a = random(rows, depth), b = random(depth, columns), c = random(rows, columns);
    for (const Update update : {Update::SUBTRACT, Update::SET}) {
      kernels.product(field, c, a, b, update);
      print("product", order, c.bytes);
    }
  }

  void reduce_block(i64 count, i64 width) {
    Matrix panel = random(count, width), out = random(5 * width, width);
    std::vector<i64> chosen, rows(count), columns(count);
    std::vector<u8> leading(count * field.word_bytes);
    for (i64 row = count; row--;) chosen.push_back(row);
    const Stack five = out.in_parts(5);
    std::memset(five[3].data, 0, 2 * five.step);
    kernels.reduce_block(
        field, panel, chosen.data(), count,
        {rows.data(), columns.data(), leading.data(), five[0], five[1], five[2], five[3], five[4]});
    print("block rows", order, rows);
    print("block columns", order, columns);
    print("block leading", order, leading);
    print("block matrices", order, out.bytes);
  }

  void reduce_stack(i64 count, i64 rows, i64 columns) {
    Matrix a = random(count * rows, columns), b = random(count * rows, rows);
    Matrix forms = a, x = random(count * columns, rows);
    std::vector<int> ranks(count), pivots(count * rows), orders;
    for (i64 i = 0; i < count * columns; i++) orders.push_back(generator() % columns);
    std::vector<u8> solved(count), determinants(count * field.word_bytes);
    for (const Stack sides :
         {b.in_parts(count), Stack{{nullptr, rows, b.row_bytes, 0}, count, 0}}) {
      kernels.reduce_stack(
          field, a.in_parts(count), sides, sides.first.data ? rows_of(orders, count) : Window{},
          {forms.in_parts(count), x.in_parts(count), rows_of(pivots, count),
           reinterpret_cast<bool*>(solved.data()), ranks.data(), determinants.data()});
      print("stack", order, forms.bytes);
      print("stack solutions", order, x.bytes);
      print("stack pivots", order, pivots);
      print("stack solved", order, solved);
      print("stack ranks", order, ranks);
      print("stack determinants", order, determinants);
    }
  }

  void elements(i64 words) {
    using namespace elementwise;
    const i64 count = words * field.per_word;
    Matrix a = random(1, count), b = random(1, count), one = random(1, 1);
    for (i64 operation = 0; operation < OPERATIONS; operation++)
      for (const Operand other : {Operand{b.bytes.data(), false}, {one.bytes.data(), true}}) {
        std::vector<u8> out(operation < EQUAL ? a.row_bytes : count);
        kernels.elementwise(field, Operation(operation), out.data(), {a.bytes.data(), false}, other,
                            words);
        print("elements", order, out);
      }
    if (!kernels.power) return;
    std::vector<u64> exponents(words);
    for (u64& exponent : exponents) exponent = generator() % order;
    for (const bool is_repeated : {false, true}) {
      kernels.power(field, b.bytes.data(), {a.bytes.data(), false},
                    {reinterpret_cast<u8*>(exponents.data()), is_repeated}, words);
      print("powers", order, b.bytes);
    }
  }

  void folds(i64 count, i64 rows, i64 columns) {
    Matrix a = random(count * rows, columns), out = random(count, columns);
    for (const auto how : {elementwise::SUM, elementwise::PRODUCT}) {
      fold(field, kernels, how, out, a.in_parts(count));
      print("folds", order, out.bytes);
    }
    Matrix sums = random(1, count * rows * field.per_word);
    kernels.sum_rows(field, sums.bytes.data(), a);
    print("sums of rows", order, sums.bytes);
    std::vector<i64> of_rows(count * rows), of_columns(count * columns);
    kernels.weigh_rows(of_rows.data(), a);
    kernels.weigh_columns(of_columns.data(), a.in_parts(count));
    print("weights of rows", order, of_rows);
    print("weights of columns", order, of_columns);
  }

  template <class Real>
  void floats(const FloatKernels<Real>& conversions, bool two_limbs) {
    constexpr int ROWS = 3, COLUMNS = 37;
    Matrix a = random(ROWS, COLUMNS);
    std::vector<Real> reals(ROWS * COLUMNS << two_limbs);
    conversions.spread_left(field, reals.data(), a, two_limbs);
    print("left floats", order, reals);
    conversions.spread_right(field, reals.data(), a, two_limbs);
    print("right floats", order, reals);
    for (Real& real : reals) real *= 4097;
    conversions.gather(field, a, reals.data(), Update::SUBTRACT);
    print("gathered floats", order, a.bytes);
  }

  void take_columns(i64 width) {
    std::vector<i64> columns;
    for (i64 column = 0; column < width; column++)
      if (generator() % 5) columns.push_back(column);
    Matrix a = random(3, width), out = random(3, columns.size());
    windows::take_columns(out, a, 8 * field.word_bytes / field.per_word, columns.data(),
                          columns.size());
    print("columns", order, out.bytes);
  }

  void run() {
    const i64 word = field.per_word;
    product(1, 1, 1);
    product(19, 13, 451 * word / field.word_bytes);
    product(5, 259 * word - 1, 9);
    product(2051, 2, 3);
    product(49, 49, 49);
    reduce_block(30, 72 * word);
    reduce_block(30, 24);
    reduce_stack(35, 3, 3);
    reduce_stack(2, 9, 70 * word);
    take_columns(203);
    elements(301);
    folds(2, 3001, 3 * word);
    folds(2, 3, 601 * word);
    for (const int words : {1, 2, 7, 17, 40}) folds(1, 70, words * word);
    if (field.family == SHORT_GFP) floats(TESTED.floats, false);
    if (field.family == LONG_GFP) floats(TESTED.doubles, true);
  }

  const u64 order;
  const Field field;
  const Kernels& kernels = TESTED.kernels[field.family];
  std::mt19937_64 generator;
};

}  // namespace

void print_erasure_digests();

int main() {
  print_erasure_digests();
  Trial(GF2M, 8, 0b1011, 2).run();
  Trial(GF2M, 256, 0x11D, 2).run();
  Trial(GF2, 2).run();
  Trial(SHORT_GFP, 3, 0, 2).run();
  Trial(SHORT_GFP, 65521).run();
  Trial(LONG_GFP, 2147483647).run();
  for (const u64 prime : {(1ull << 56) - 5, -59ull}) Trial(GFP64, prime).run();
  Trial(GF2W, 1 << 12, 0x10EB, 2).run();
  Trial(GF2W, 1 << 15, 0x8003, 2).run();
  // This is Karatsuba's formula modulo x^2 + 1.
  for (const auto& [p, primitive] : {std::pair<i64, u32>{7, 9}, {251, 256}}) {
    const i64 formula[] = {1, 0, 1, p - 1, 0, 1, p - 1, p - 1, 1, 1, 0, 1};
    Trial(GFPM, p * p, p * p + 1, primitive, {formula, 3}).run();
  }
}
