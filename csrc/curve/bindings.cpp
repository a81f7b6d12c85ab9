// The Python face of Ed25519, X25519 and the searches.
#include "runtime/bindings.h"
#include "curve/curve.h"

void bind_curve(nb::module_& module) {
  module.attr("CURVE_WINDOW_BITS") = curve::CPU_WINDOW_BITS;
  module.def("curve_instruction_sets", [] { return names(curve::instruction_sets()); });
  module.def(
      "run_curve",
      [](const std::string& set, const std::string& name, i64 count, const Messages<u8>& out,
         const std::vector<Inputs>& inputs, i64 option) {
        std::vector<Spans> operands = {spans(out, count, true)};
        for (const Inputs& input : inputs) operands.push_back(spans(input, count, true));
        const curve::Batch batch = {name.c_str(),         0,     count, operands.data(),
                                    int(operands.size()), option};
        require(curve::run(named(curve::instruction_sets(), set), batch),
                "the operands do not fit the work");
      },
      "instruction_set"_a, "name"_a, "count"_a, "out"_a.noconvert(), "inputs"_a.noconvert(),
      "option"_a, WithoutGil());
  module.def(
      "field_multiplication_probe",
      [](const std::string& set, i64 count) {
        return named(curve::instruction_sets(), set).probe(count);
      },
      WithoutGil());
}
