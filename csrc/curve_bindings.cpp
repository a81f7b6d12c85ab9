// The Python face of Ed25519, X25519 and the searches.
#include "bindings.h"
#include "curve.h"

void bind_curve(nb::module_& module) {
  module.attr("CURVE_WINDOW_BITS") = curve::CPU_WINDOW_BITS;
  module.def(
      "run_curve",
      [](const std::string& name, i64 count, const Messages<u8>& out,
         const std::vector<Inputs>& inputs, i64 option) {
        std::vector<Spans> operands = {spans(out, count, true)};
        for (const Inputs& input : inputs) operands.push_back(spans(input, count, true));
        require(curve::run(name, count, operands, option), "the operands do not fit the work");
      },
      "name"_a, "count"_a, "out"_a.noconvert(), "inputs"_a.noconvert(), "option"_a, WithoutGil());
  module.def("field_multiplication_probe", curve::multiplication_probe, WithoutGil());
}
