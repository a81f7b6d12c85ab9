// The extension module.
#include <cstdlib>
#include <utility>

#include "runtime/bindings.h"

namespace {

// Returns an environment variable, or "" if it is not set.
std::string setting_of(const char* variable) {
#ifdef Py_GIL_DISABLED
  // Another thread may be changing the variables, which C's library does not guard against.
  const nb::object value =
      nb::module_::import_("os").attr("getenvb")(nb::bytes(variable), nb::bytes(""));
  return nb::bytes(value).c_str();
#else
  // For a variable that is not set, `os.getenv` takes as long as a short kernel.
  const char* value = std::getenv(variable);
  return value ? value : "";
#endif
}

// The choice among a job's kernels by an environment variable, which is looked at in every call.
class Switch {
 public:
  // `choose` runs only when the variable has changed.
  Switch(std::string variable, nb::object choose) : variable_(variable), choose_(choose) {}

  nb::object operator()(nb::handle owner) {
    const std::string setting = setting_of(variable_.c_str());
    if (const nb::ft_lock_guard lock(mutex_); chosen_.is_valid() && setting_ == setting)
      return chosen_;
    const nb::object chosen = choose_(owner);
    nb::object earlier;  // Freeing it may run any code, so it outlives the lock.
    const nb::ft_lock_guard lock(mutex_);
    earlier = std::exchange(chosen_, chosen), setting_ = setting;
    return chosen;
  }

 private:
  std::string variable_, setting_;
  nb::object choose_, chosen_;
  nb::ft_mutex mutex_;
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
  module.def("getenv", setting_of);
}
