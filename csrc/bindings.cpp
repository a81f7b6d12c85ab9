// The Python face of the CPU kernels. Arrays are never converted, since a converted output would be
// a copy, and every size that a kernel relies on is checked here.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <string>

#include "aes_schedule.h"
#include "ed25519.h"
#include "gf256.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace {

template <class T>
using Flat = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
template <class T>
using Rows = nb::ndarray<T, nb::ndim<2>, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void require(bool condition, const char* message) {
  if (!condition) throw nb::value_error(message);
}

template <class T>
Window window(const Rows<T>& array) {
  require(array.shape(1) <= 1 || array.stride(1) == 1, "the elements of a row must be adjacent");
  return {const_cast<u8*>(array.data()), i64(array.shape(0)), i64(array.shape(1)), array.stride(0)};
}

const gf256::InstructionSet& instruction_set(const std::string& name) {
  static const auto available = gf256::instruction_sets();
  for (const auto* set : available)
    if (name == set->name) return *set;
  throw nb::value_error("this processor lacks that instruction set");
}

void bind_gf256(nb::module_& module) {
  using gf256::Field;
  module.def("instruction_sets", [] {
    nb::list names;
    for (const auto* set : gf256::instruction_sets()) names.append(set->name);
    return names;
  });
  nb::class_<Field>(module, "Gf256")
      .def(nb::init<u32>())
      .def(
          "product",
          [](const Field& field, const std::string& set, const Rows<u8>& c, const Rows<const u8>& a,
             const Rows<const u8>& b, bool accumulate) {
            require(
                c.shape(0) == a.shape(0) && a.shape(1) == b.shape(0) && b.shape(1) == c.shape(1),
                "the shapes do not match");
            instruction_set(set).product(field, window(c), window(a), window(b), accumulate);
          },
          "set"_a, "c"_a.noconvert(), "a"_a.noconvert(), "b"_a.noconvert(), "accumulate"_a,
          WithoutGil())
      .def(
          "multiply_elements",
          [](const Field& field, const std::string& set, const Flat<u8>& out,
             const Flat<const u8>& a, const Flat<const u8>& b) {
            require(a.size() == out.size() && b.size() == out.size(), "the sizes do not match");
            instruction_set(set).multiply_elements(field, a.data(), b.data(), out.data(), a.size());
          },
          "set"_a, "out"_a.noconvert(), "a"_a.noconvert(), "b"_a.noconvert(), WithoutGil())
      .def(
          "probe",
          [](const Field& field, const std::string& set, int repeats) {
            return instruction_set(set).probe(field, repeats);
          },
          WithoutGil())
      .def(
          "invert_elements",
          [](const Field& field, const Flat<u8>& out, const Flat<const u8>& a) {
            require(a.size() == out.size(), "the sizes do not match");
            gf256::invert_elements(field, a.data(), out.data(), a.size());
          },
          "out"_a.noconvert(), "a"_a.noconvert(), WithoutGil())
      .def(
          "reduce_block",
          [](const Field& field, const std::string& set, const Rows<u8>& block,
             const Flat<int>& pivot_rows) {
            require(pivot_rows.size() == block.shape(1), "each column needs a place for its pivot");
            gf256::reduce_block(instruction_set(set), field, window(block), pivot_rows.data());
          },
          "set"_a, "block"_a.noconvert(), "pivot_rows"_a.noconvert(), WithoutGil());
}

void bind_aes(nb::module_& module) {
  module.def(
      "expand_aes_key",
      [](const Flat<u32>& schedule, const nb::bytes& key, bool decrypt) {
        require(key.size() == 16 || key.size() == 24 || key.size() == 32, "not an AES key size");
        require(schedule.size() == aes::SCHEDULE_WORDS, "not the size of a schedule");
        aes::expand_key(static_cast<const u8*>(key.data()), key.size(), decrypt, schedule.data());
      },
      "schedule"_a.noconvert(), "key"_a, "decrypt"_a);
}

void bind_ed25519(nb::module_& module) {
  module.attr("ED25519_WINDOW_BITS") = ed25519::CPU_WINDOW_BITS;
  module.def(
      "base_multiples",
      [](const Flat<const u8>& table, const Flat<u8>& out, const Flat<const u8>& in, bool seeds) {
        require(table.size() == ed25519::CPU_TABLE_BYTES, "not the size of the table");
        require(in.size() == out.size() && in.size() % 32 == 0, "the sizes do not match");
        ed25519::base_multiples(table.data(), in.data(), seeds, out.data(), in.size() / 32);
      },
      "table"_a.noconvert(), "out"_a.noconvert(), "values"_a.noconvert(), "seeds"_a, WithoutGil());
  module.def("field_multiplication_probe", ed25519::multiplication_probe, WithoutGil());
}

// A new `bytes` object and a writable view of it, so that a result is made where it will stay.
nb::tuple unfilled_bytes(size_t size) {
  const nb::object bytes = nb::steal(PyBytes_FromStringAndSize(nullptr, size));
  if (!bytes.is_valid()) throw nb::python_error();
  return nb::make_tuple(bytes,
                        nb::ndarray<nb::numpy, u8>(PyBytes_AsString(bytes.ptr()), {size}, bytes));
}

}  // namespace

NB_MODULE(_native, module) {
  // Fields are cached for the life of the process, and other libraries can outlive its clean-up.
  nb::set_leak_warnings(false);
  bind_aes(module);
  bind_ed25519(module);
  bind_gf256(module);
  module.def("unfilled_bytes", unfilled_bytes);
}
