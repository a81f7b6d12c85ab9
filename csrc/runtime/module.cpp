// The extension module.
#include <cstdlib>

#include "runtime/bindings.h"

namespace {

// The choice among a job's kernels by an environment variable, which is looked at in every call.
class Switch {
 public:
  // `choose` runs only when the variable has changed.
  Switch(std::string variable, nb::object choose) : variable_(variable), choose_(choose) {}

  nb::object operator()(nb::handle owner) {
    const char* setting = std::getenv(variable_.c_str());
    if (!setting) setting = "";
    if (!chosen_.is_valid() || setting_ != setting) {
      const std::string now = setting;
      chosen_ = choose_(owner), setting_ = now;
    }
    return chosen_;
  }

 private:
  std::string variable_, setting_;
  nb::object choose_, chosen_;
};

}  // namespace

NB_MODULE(_native, module) {
  // Fields are cached for the life of the process, and other libraries can outlive its clean-up.
  nb::set_leak_warnings(false);
  bind_aes(module);
  bind_curve(module);
  bind_decoder(module);
  bind_distance(module);
  bind_entry(module);
  bind_erasure(module);
  bind_fields(module);
  bind_random(module);
  bind_driver(module);
  bind_python_jobs(module);
  nb::class_<Switch>(module, "Switch")
      .def(nb::init<std::string, nb::object>())
      .def("choose", &Switch::operator());
  // For a variable that is not set, `os.environ.get` takes as long as a short kernel.
  module.def("getenv", [](const char* name) -> const char* { return std::getenv(name); });
}
