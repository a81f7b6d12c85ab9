// The Python face of the field kernels.
#include "runtime/bindings.h"

#include <algorithm>

#include "field/field.h"
#include "field/windows.h"
#include "runtime/team.h"

namespace {

// Field kernels take arrays of their own field's words, whose dtype is checked at run time.
using Output = nb::ndarray<nb::device::cpu>;
using Input = nb::ndarray<nb::ro, nb::device::cpu>;
using Words = nb::ndarray<nb::c_contig, nb::device::cpu>;
using Operand = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Indices = nb::ndarray<const i64, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Orders = nb::ndarray<const int, nb::ndim<2>, nb::device::cpu>;
using Exponents = nb::ndarray<const u64, nb::c_contig, nb::device::cpu>;

bool same_shape(Window a, Window b) { return a.rows == b.rows && a.columns == b.columns; }

void require_rows(Window matrix, const Indices& chosen) {
  for (size_t i = 0; i < chosen.size(); i++)
    require(0 <= chosen(i) && chosen(i) < matrix.rows, "no such row");
}

// Returns the number of chosen rows, or of all rows if none are listed.
i64 count_rows(Window matrix, const std::optional<Indices>& chosen) {
  if (!chosen) return matrix.rows;
  require_rows(matrix, *chosen);
  return chosen->size();
}

// Returns the column orders of so many matrices, or an empty window if there are none.
Window checked_orders(const std::optional<Orders>& orders, i64 count, i64 width) {
  if (!orders) return {};
  const i64 length = orders->shape(1), stride = orders->stride(0);
  require(i64(orders->shape(0)) == count && length && (length == 1 || orders->stride(1) == 1),
          "each matrix needs a contiguous order");
  bool exist = true;
  for (i64 i = 0; i < (stride ? count : 1); i++)
    for (i64 j = 0; j < length; j++) exist &= u32(orders->data()[i * stride + j]) < width;
  require(exist, "no such column");
  return {reinterpret_cast<u8*>(const_cast<int*>(orders->data())), count, length * i64(sizeof(int)),
          stride * i64(sizeof(int))};
}

field::Formula checked_formula(const Flat<const i64>& formula, u64 order) {
  if (!formula.size()) return {};
  u64 p = 2, digits = 0;
  while (p < 256 && order % p) p++;
  for (; order > 1; order /= p) digits++;
  require(formula.ndim() == 2 && formula.shape(1) == 2 * digits,
          "each term needs a form and a weight");
  return {formula.data(), i64(formula.shape(0))};
}

// Returns an operand of so many words, or of one that is repeated.
template <class Array>
elementwise::Operand operand(const Array& array, size_t words) {
  require(array.size() == words || array.size() == 1, "the shapes do not match");
  return {reinterpret_cast<const u8*>(array.data()), array.size() != words};
}

// An array of fewer than three axes is one matrix, or one row.
template <class Array>
field::Stack stack_of(const Array& array) {
  const int axes = array.ndim(), word = array.itemsize();
  require(1 <= axes && axes <= 3, "the array has too many axes");
  const auto size = [&](int back) { return back > axes ? 1 : i64(array.shape(axes - back)); };
  const auto step = [&](int back) { return back > axes ? 0 : array.stride(axes - back) * word; };
  require(size(1) <= 1 || step(1) == word, "the words of a row must be adjacent");
  u8* const data = static_cast<u8*>(const_cast<void*>(array.data()));
  return {{data, size(2), size(1) * word, step(2)}, size(3), step(3)};
}

void transpose_bits(const Output& out, const Input& matrices, const std::string& set) {
  require(out.itemsize() == 1 && matrices.itemsize() == 1, "the arrays must hold bytes");
  const field::Stack to = stack_of(out), from = stack_of(matrices);
  require(to.count == from.count && to.first.columns == divide_up(from.first.rows, 8) &&
              from.first.columns == divide_up(to.first.rows, 8),
          "the shapes do not match");
  const auto transpose = named(field::instruction_sets(), set).transpose_bits;
  for (i64 i = 0; i < to.count; i++) transpose(to[i], from[i]);
}

// This holds one field's kernels in one instruction set, and checks the arguments of each.
class Kernels {
 public:
  Kernels(field::Family family, u64 order, u64 polynomial, u32 generator,
          const Flat<const i64>& formula, const std::string& set)
      : field_(family, order, polynomial, generator, checked_formula(formula, order)),
        set_(named(field::instruction_sets(), set)),
        kernels_(set_.kernels[field_.family]) {}

  void product(const Output& c, const Input& a, const Input& b, field::Update update) const {
    const field::Stack cs = stack(c), as = stack(a), bs = stack(b);
    require(cs.count == as.count && cs.count == bs.count && is_product(cs[0], as[0], bs[0]),
            "the shapes do not match");
    for (i64 i = 0; i < cs.count; i++) kernels_.product(field_, cs[i], as[i], bs[i], update);
  }

  // Each part has `share` of the output's rows, or else of the words of each row.
  void product_in_parts(const Output& c, const Input& a, const Input& b, field::Update update,
                        bool by_rows, i64 share, int threads) const {
    const Window out = window(c), left = window(a), right = window(b);
    require(is_product(out, left, right) && share > 0, "the shapes do not match");
    const i64 height = by_rows ? share : out.rows;
    const i64 bytes = by_rows ? out.columns : share * field_.word_bytes;
    const i64 parts = by_rows ? divide_up(out.rows, height) : divide_up(out.columns, bytes);
    team::run(parts, threads, [&](i64 index) {
      const i64 top = by_rows ? index * height : 0, start = by_rows ? 0 : index * bytes;
      kernels_.product(field_, field::part(out, top, start, height, bytes),
                       field::part(left, top, 0, height, left.columns),
                       field::part(right, 0, start, right.rows, bytes), update);
    });
  }

  // `matrices` holds the three transforms, and may hold the two triangular factors after them.
  i64 reduce_block(const Input& panel, const Indices& chosen, const Flat<i64>& rows,
                   const Flat<i64>& columns, const Words& leading, const Output& matrices) const {
    const Window from = window(panel);
    const field::Stack out = stack(matrices);
    const size_t count = chosen.size();
    const bool factors = out.count == 5;
    require(count * field::padded_bytes(from.columns, factors * from.columns) <= field::BLOCK_BYTES,
            "the block is too large");
    require(rows.size() == count && columns.size() == count && holds_words(leading) &&
                leading.size() == count && (factors || out.count == 3) &&
                same_shape(out.first, {nullptr, width(from), from.columns, 0}),
            "the shapes do not match");
    require_rows(from, chosen);
    return kernels_.reduce_block(
        field_, from, chosen.data(), count,
        {rows.data(), columns.data(), leading.data(), out[0], out[1], out[2],
         factors ? out[3] : Window{}, factors ? out[4] : Window{}});
  }

  void reduce_each(const Output& out, const std::optional<Flat<int>>& pivots, const Input& a,
                   const std::optional<Orders>& orders) const {
    const field::Stack outs = stack(out), as = stack(a);
    require(outs.count == as.count && same_shape(outs.first, as.first), "the shapes do not match");
    require_blocks(as, {}, !orders);
    Window found = {};
    if (pivots) {
      require(pivots->ndim() &&
                  i64(pivots->size()) == as.count * i64(pivots->shape(pivots->ndim() - 1)),
              "the shapes do not match");
      const i64 bytes = pivots->nbytes() / as.count;
      found = {reinterpret_cast<u8*>(pivots->data()), as.count, bytes, bytes};
    }
    field::reduce_in_pieces(field_, kernels_, as, {},
                            checked_orders(orders, as.count, width(as.first)),
                            {outs, {}, found, nullptr, nullptr, nullptr});
  }

  void measure_each(const Flat<int>& ranks, const Words& determinants, const Input& a) const {
    const field::Stack as = stack(a);
    require(i64(ranks.size()) == as.count && determinants.size() == ranks.size() &&
                holds_words(determinants),
            "the shapes do not match");
    require_blocks(as, {}, true);
    field::reduce_in_pieces(field_, kernels_, as, {}, {},
                            {{}, {}, {}, nullptr, ranks.data(), determinants.data()});
  }

  // Without `b`, each right side is the identity. Each system gets a bool and an int32.
  void solve_each(const Output& x, const Buffer<u8>& verdicts, const Buffer<u8>& integers,
                  const Input& a, const std::optional<Input>& b,
                  const std::optional<Orders>& orders) const {
    const Span solved = verdicts.flat(), ranks = integers.flat();
    const field::Stack xs = stack(x), as = stack(a);
    const i64 rows = as.first.rows;
    const field::Stack bs =
        b ? stack(*b) : field::Stack{{nullptr, rows, bytes_of(rows), 0}, as.count, 0};
    require(xs.count == as.count && bs.count == as.count && solved.size == as.count &&
                ranks.size == as.count * i64(sizeof(int)) && is_product(bs[0], as[0], xs[0]),
            "the shapes do not match");
    require_blocks(as, bs, !orders);
    field::reduce_in_pieces(field_, kernels_, as, bs,
                            checked_orders(orders, as.count, xs.first.rows),
                            {{},
                             xs,
                             {},
                             reinterpret_cast<bool*>(solved.data),
                             reinterpret_cast<int*>(ranks.data),
                             nullptr});
  }

  i64 factor(const Output& lower, const Output& upper, const Flat<i64>& order,
             const Input& a) const {
    const Window from = window(a);
    const Window pivots = {nullptr, from.rows, bytes_of(smaller(from.rows, width(from))), 0};
    require(same_shape(window(lower), pivots) && same_shape(window(upper), from) &&
                i64(order.size()) == from.rows,
            "the shapes do not match");
    require_blocks(stack(a), {}, false);
    return present(kernels_.factor)(field_, from, window(lower), window(upper), order.data());
  }

  void apply_elementwise(i64 operation, const Words& out, const Operand& a,
                         const Operand& b) const {
    require(0 <= operation && operation < elementwise::OPERATIONS, "no such operation");
    const bool compares = operation >= elementwise::EQUAL;
    require(compares ? out.dtype() == nb::dtype<bool>() : holds_words(out), "the dtype is wrong");
    const size_t words = compares ? out.size() / field_.per_word : out.size();
    require(holds_words(a) && holds_words(b), "the dtype is wrong");
    kernels_.elementwise(field_, elementwise::Operation(operation), static_cast<u8*>(out.data()),
                         operand(a, words), operand(b, words), words);
  }

  // This takes matrices of one shape, whose rows have any strides, and does not compare.
  void elementwise_by_rows(i64 operation, const Output& out, const Input& a, const Input& b) const {
    require(0 <= operation && operation < elementwise::EQUAL, "no such operation");
    const Window to = window(out), x = window(a), y = window(b);
    require(same_shape(to, x) && same_shape(to, y), "the shapes do not match");
    for (i64 row = 0; row < to.rows; row++)
      kernels_.elementwise(field_, elementwise::Operation(operation), to.row(row),
                           {x.row(row), false}, {y.row(row), false},
                           to.columns / field_.word_bytes);
  }

  void power(const Words& out, const Operand& bases, const Exponents& exponents) const {
    require(holds_words(out) && holds_words(bases), "the dtype is wrong");
    require(field_.degree == 1 || field_.tables.period, "the field has no tables");
    present(kernels_.power)(field_, static_cast<u8*>(out.data()), operand(bases, out.size()),
                            operand(exponents, out.size()), out.size());
  }

  // Folds the rows of each contiguous matrix of a stack into a row of `out`.
  void fold(i64 how, const Output& out, const Input& matrices) const {
    require(how == elementwise::SUM || how == elementwise::PRODUCT, "no such fold");
    const field::Stack from = contiguous_matrices(matrices);
    const Window to = window(out);
    require(to.rows == from.count && to.columns == from.first.columns, "the shapes do not match");
    field::fold(field_, kernels_, elementwise::Fold(how), to, from);
  }

  void sum_rows(const Words& out, const Input& matrix) const {
    const Window from = window(matrix);
    require(holds_words(out) && i64(out.size()) == from.rows && from.columns,
            "each row needs a word and a place");
    kernels_.sum_rows(field_, static_cast<u8*>(out.data()), from);
  }

  void weigh_rows(const Flat<i64>& out, const Input& matrix) const {
    const Window from = window(matrix);
    require(i64(out.size()) == from.rows && from.columns, "each row needs a word and a place");
    kernels_.weigh_rows(out.data(), from);
  }

  void weigh_columns(const Flat<i64>& out, const Input& matrices) const {
    const field::Stack from = contiguous_matrices(matrices);
    require(i64(out.size()) == from.count * width(from.first), "each column needs a place");
    kernels_.weigh_columns(out.data(), from);
  }

  template <class Real>
  void spread(const Flat<Real>& out, const Input& matrix, bool left) const {
    const bool two_limbs = out.size() == 2 * matrix.size();
    require(two_limbs || out.size() == matrix.size(), "the sizes do not match");
    const auto kernel = left ? floats<Real>().spread_left : floats<Real>().spread_right;
    kernel(field_, out.data(), window(matrix), two_limbs);
  }

  template <class Real>
  void gather(const Output& c, const Flat<const Real>& sums, field::Update update) const {
    require(c.size() == sums.size(), "the sizes do not match");
    floats<Real>().gather(field_, window(c), sums.data(), update);
  }

  bool has_probe() const { return kernels_.probe; }
  i64 probe(int repeats) const { return present(kernels_.probe)(field_, repeats); }

  void copy_rows(const Output& out, const std::optional<Indices>& targets, const Input& matrix,
                 const std::optional<Indices>& sources, int threads) const {
    const Window to = window(out), from = window(matrix);
    const i64 count = count_rows(to, targets), parts = smaller<i64>(threads, count);
    require(to.columns == from.columns && count == count_rows(from, sources) && threads > 0,
            "the shapes do not match");
    team::run(parts, threads, [&](i64 part) {
      windows::copy_rows(to, targets ? targets->data() : nullptr, from,
                         sources ? sources->data() : nullptr, count * part / parts,
                         count * (part + 1) / parts);
    });
  }

  void take_columns(const Output& out, const Input& matrix, const Indices& columns) const {
    const Window to = window(out), from = window(matrix);
    const i64 count = columns.size();
    require(to.rows == from.rows && to.columns == bytes_of(count), "the shapes do not match");
    for (i64 i = 0; i < count; i++)
      require((i ? columns(i - 1) : -1) < columns(i) && columns(i) < width(from),
              "the columns must exist and ascend");
    windows::take_columns(to, from, element_bits(), columns.data(), count);
  }

  void leading_columns(const Flat<i64>& columns, const Input& matrix) const {
    require(i64(columns.size()) == window(matrix).rows, "each row needs a place");
    windows::leading_columns(columns.data(), window(matrix), element_bits());
  }

  i64 leading_zero_words(const Input& matrix) const {
    return windows::leading_zero_bytes(window(matrix)) / field_.word_bytes;
  }

 private:
  bool is_product(Window c, Window a, Window b) const {
    return c.rows == a.rows && c.columns == b.columns && a.columns == bytes_of(b.rows);
  }

  int element_bits() const { return 8 * field_.word_bytes / field_.per_word; }

  template <class Array>
  bool holds_words(const Array& array) const {
    const auto code = nb::dlpack::dtype_code(array.dtype().code);
    return array.itemsize() == size_t(field_.word_bytes) &&
           (code == nb::dlpack::dtype_code::Int || code == nb::dlpack::dtype_code::UInt);
  }

  template <class Function>
  static Function present(Function kernel) {
    require(kernel, "this field has no such kernel");
    return kernel;
  }

  template <class Real>
  const field::FloatKernels<Real>& floats() const {
    require(field_.prime.p, "this field has no such kernel");
    if constexpr (std::is_same_v<Real, float>)
      return set_.floats;
    else
      return set_.doubles;
  }

  void require_blocks(field::Stack a, field::Stack b, bool in_pieces) const {
    const i64 rows = in_pieces ? field::rows_of_a_piece(field_, a.first, b.first) : a.first.rows;
    require(
        a.count && rows && a.first.columns &&
            rows * field::padded_bytes(a.first.columns, b.first.columns) < field::MATRIX_BYTES &&
            (field_.family == field::GF2 || smaller(rows, width(a.first)) <= field::MOST_PIVOTS),
        "the matrices are empty or too large");
  }

  i64 bytes_of(i64 elements) const {
    return divide_up(elements, field_.per_word) * field_.word_bytes;
  }

  i64 width(Window matrix) const { return matrix.columns / field_.word_bytes * field_.per_word; }

  template <class Array>
  field::Stack stack(const Array& array) const {
    require(holds_words(array), "the array does not hold this field's words");
    return stack_of(array);
  }

  template <class Array>
  Window window(const Array& array) const {
    require(array.ndim() <= 2, "the array has too many axes");
    return stack(array).first;
  }

  field::Stack contiguous_matrices(const Input& array) const {
    field::Stack matrices = stack(array);
    Window& first = matrices.first;
    require(array.size() && (first.rows == 1 || first.stride == first.columns),
            "the matrices are empty or not contiguous");
    first.stride = first.columns;
    return matrices;
  }

  const field::Field field_;
  const field::InstructionSet& set_;
  const field::Kernels& kernels_;
};

// Defines a method that releases the GIL, and converts none of the named arguments.
template <class Method, class... Names>
void def_kernel(nb::class_<Kernels>& kernels, const char* name, Method method, Names... arguments) {
  kernels.def(name, method, nb::arg(arguments).noconvert()..., WithoutGil());
}

}  // namespace

void bind_fields(nb::module_& module) {
  module.attr("LIMB_BITS") = field::LIMB_BITS;
  module.attr("MATRIX_BYTES") = field::MATRIX_BYTES;
  module.def("instruction_sets", [] { return names(field::instruction_sets()); });
  module.def("transpose_bits", &transpose_bits, "out"_a.noconvert(), "matrices"_a.noconvert(),
             "instruction_set"_a, WithoutGil());
  nb::enum_<field::Update>(module, "Update")
      .value("SET", field::Update::SET)
      .value("ADD", field::Update::ADD)
      .value("SUBTRACT", field::Update::SUBTRACT);
  nb::enum_<field::Family>(module, "Family")
      .value("GF2", field::GF2)
      .value("GF2M", field::GF2M)
      .value("SHORT_GFP", field::SHORT_GFP)
      .value("LONG_GFP", field::LONG_GFP)
      .value("GF2W", field::GF2W)
      .value("GFP64", field::GFP64)
      .value("GFPM", field::GFPM);

  nb::class_<Kernels> kernels(module, "Kernels");
  kernels.def(nb::init<field::Family, u64, u64, u32, const Flat<const i64>&, const std::string&>());
  kernels.def_prop_ro("has_probe", &Kernels::has_probe);
  def_kernel(kernels, "product", &Kernels::product, "c", "a", "b", "update");
  def_kernel(kernels, "product_in_parts", &Kernels::product_in_parts, "c", "a", "b", "update",
             "by_rows", "share", "threads");
  def_kernel(kernels, "reduce_block", &Kernels::reduce_block, "panel", "chosen", "rows", "columns",
             "leading", "matrices");
  kernels.def("reduce_each", &Kernels::reduce_each, "out"_a.noconvert(),
              "pivots"_a.noconvert().none(), "a"_a.noconvert(), "orders"_a.noconvert().none(),
              WithoutGil());
  def_kernel(kernels, "measure_each", &Kernels::measure_each, "ranks", "determinants", "a");
  kernels.def("solve_each", &Kernels::solve_each, "x"_a.noconvert(), "solved"_a.noconvert(),
              "ranks"_a.noconvert(), "a"_a.noconvert(), "b"_a.noconvert().none(),
              "orders"_a.noconvert().none(), WithoutGil());
  def_kernel(kernels, "factor", &Kernels::factor, "lower", "upper", "order", "a");
  def_kernel(kernels, "elementwise", &Kernels::apply_elementwise, "operation", "out", "a", "b");
  def_kernel(kernels, "elementwise_by_rows", &Kernels::elementwise_by_rows, "operation", "out", "a",
             "b");
  def_kernel(kernels, "power", &Kernels::power, "out", "bases", "exponents");
  def_kernel(kernels, "fold", &Kernels::fold, "how", "out", "matrices");
  def_kernel(kernels, "sum_rows", &Kernels::sum_rows, "out", "matrix");
  def_kernel(kernels, "weigh_rows", &Kernels::weigh_rows, "out", "matrix");
  def_kernel(kernels, "weigh_columns", &Kernels::weigh_columns, "out", "matrices");
  def_kernel(kernels, "spread", &Kernels::spread<double>, "out", "matrix", "left");
  def_kernel(kernels, "spread", &Kernels::spread<float>, "out", "matrix", "left");
  def_kernel(kernels, "gather", &Kernels::gather<double>, "c", "sums", "update");
  def_kernel(kernels, "gather", &Kernels::gather<float>, "c", "sums", "update");
  def_kernel(kernels, "probe", &Kernels::probe, "repeats");
  kernels.def("copy_rows", &Kernels::copy_rows, "out"_a.noconvert(), "targets"_a.none(),
              "matrix"_a.noconvert(), "sources"_a.none(), "threads"_a, WithoutGil());
  def_kernel(kernels, "take_columns", &Kernels::take_columns, "out", "matrix", "columns");
  def_kernel(kernels, "leading_columns", &Kernels::leading_columns, "columns", "matrix");
  def_kernel(kernels, "leading_zero_words", &Kernels::leading_zero_words, "matrix");
}
