// Where every call of an operation enters. _calls/operation.py declares it, and lists the steps.
//
// Operands that already lie as the kernel takes them need no view, copy, wipe or other stream, and
// brief work needs no threads. The steps that are left are then taken here, from the declaration,
// since in Python they would outlast a short kernel. Any other call goes on to Python untouched.
#include "runtime/operand.h"

namespace {

// How a kernel takes an operand. `Form` in _calls/operands.py describes each.
enum class Layout { NONE, BYTES, FLAT, ROWS, HELD_ROWS, SHARDS };

// The most bytes of one message on the host that are never shared among threads.
i64 longest = 2'000'000;
// Beside a GPU's work on more bytes, Python's time is nothing.
constexpr i64 LONGEST_ON_A_GPU = i64(1) << 32;

// The state of one call.
struct Adopted {
  static constexpr size_t MOST_ARGUMENTS = 12;
  // The kernel's arguments: the call, the output, the inputs and the options.
  nb::object arguments[MOST_ARGUMENTS];
  size_t size = 2;
  std::optional<Operand> main, out;
  // The number of items, the bytes of one of the main operand, and those of all inputs.
  i64 count = 1, item_bytes = 0, bytes = 0;
  // These many of the bytes are in single rows, which are read again for every item.
  i64 shared_bytes = 0;

  void push(nb::handle argument) {
    require(size < MOST_ARGUMENTS, "too many arguments");
    arguments[size++] = nb::borrow(argument);
  }

  nb::object invoke(const nb::object& function, size_t first) const {
    PyObject* pointers[MOST_ARGUMENTS];
    for (size_t i = first; i < size; i++) pointers[i] = arguments[i].ptr();
    PyObject* result = PyObject_Vectorcall(function.ptr(), pointers + first, size - first, nullptr);
    if (!result) throw nb::python_error();
    return nb::steal(result);
  }
};

class Entry {
 public:
  Entry(nb::handle operation, nb::object spans, nb::object call_on)
      : spans_(spans), call_on_(call_on), host_call_(call_on(-1)) {
    for (nb::handle form : operation.attr("operands").attr("values")())
      forms_.emplace_back(nb::cast<Layout>(form.attr("layout")), nb::cast<i64>(form.attr("size")));
    path_ = operation.attr("take_steps"), rule_ = operation.attr("shape_if_brief");
    stays_whole_ = operation.attr("stays_whole");
    check_ = operation.attr("check"), kernel_ = operation.attr("kernel");
    if (nb::isinstance<nb::str>(kernel_)) find_method_ = operation.attr("find_method");
    growth_ = nb::cast<i64>(nb::getattr(operation.attr("result"), "growth", nb::int_(0)));
    convert_ = nb::getattr(operation.attr("result"), "convert", nb::none());
  }

  nb::object run(nb::tuple values, nb::handle out, nb::handle device, nb::tuple options) const {
    Adopted state;
    nb::object result;
    if (adopt(state, values, out)) result = run_adopted(state, values[0], out, device, options);
    return result.is_valid() ? result : path_(values, out, device, options);
  }

 private:
  bool adopt(Adopted& state, const nb::tuple& values, nb::handle out) const {
    if (!out.is_none() && !((state.out = types_.describe(out)) && state.out->is_writable))
      return false;
    for (size_t i = 0; i < forms_.size(); i++) {
      const auto [layout, size] = forms_[i];
      nb::handle value = values[i];
      if (layout == Layout::HELD_ROWS || layout == Layout::SHARDS)
        value = PyTuple_GetItem(value.ptr(), 0);
      if (layout == Layout::NONE || !adopt_one(state, layout, size, value)) return false;
    }
    return state.bytes <= LONGEST_ON_A_GPU;
  }

  bool adopt_one(Adopted& state, Layout layout, i64 size, nb::handle value) const {
    if (layout == Layout::BYTES) {
      if (!PyBytes_CheckExact(value.ptr())) return false;
      return state.push(value), state.bytes += PyBytes_Size(value.ptr()), true;
    }
    if (layout == Layout::SHARDS && PyList_CheckExact(value.ptr())) {
      for (nb::handle item : value) {
        const auto shard = admit(state, item, false);
        if (!shard || shard->axes != 1 || shard->bytes != state.main->bytes) return false;
      }
      if (!state.main) return false;
      state.push(value);
      state.count = nb::len(value);
      state.item_bytes = state.main->bytes;
      return state.item_bytes > 0;
    }
    const auto operand = admit(state, value, layout == Layout::FLAT);
    if (!operand) return false;
    if (layout == Layout::FLAT) return state.push(flat(value, *operand)), true;
    const i64 rows = operand->axes == 2 ? operand->first_axis : 1;
    if (!operand->is_uint8 || operand->axes > 2 || (size && operand->last_axis != size) ||
        (rows != 1 && state.count != 1 && rows != state.count))
      return false;
    state.count = std::max(state.count, rows);
    if (rows == 1) state.shared_bytes += operand->bytes;
    if (!state.item_bytes) state.item_bytes = operand->last_axis;
    if (layout == Layout::SHARDS)
      return state.push(value), operand->axes == 2 && operand->library != Operand::BUFFER;
    return state.push(spans_(in_rows(value, *operand, rows))), true;
  }

  // Returns the operand if it is not empty, is on the call's device, and is apart from `out`.
  std::optional<Operand> admit(Adopted& state, nb::handle value, bool may_be_out) const {
    const auto operand = types_.describe(value);
    if (!operand || !operand->bytes) return {};
    if (!state.main) state.main = operand;
    if (const auto& out = state.out) {
      const bool is_in_place = may_be_out && out->address == operand->address;
      if (out->gpu != operand->gpu || (out->overlaps(*operand) && !is_in_place)) return {};
    }
    state.bytes += operand->bytes;
    return operand->gpu == state.main->gpu ? operand : std::nullopt;
  }

  nb::object run_adopted(Adopted& state, nb::handle first, nb::handle out, nb::handle device,
                         const nb::tuple& options) const {
    const bool on_host = state.main->gpu < 0;
    const nb::object call = state.arguments[0] = on_host ? host_call_ : call_on_(state.main->gpu);
    if (!device.is_none() && !device.equal(auto_) &&
        !device.equal(call.attr("device").attr("name")))
      return {};
    for (nb::handle option : options) state.push(option);
    const nb::object shape = shape_of_result(state, first, device, options);
    if (shape.is_none()) return {};
    if (!check_.is_none()) state.invoke(check_, 2);
    if (on_host) return compute(state, shape, out);
    call.attr("__enter__")();
    nb::object result;
    try {
      result = compute(state, shape, out);
    } catch (const nb::python_error& error) {
      call.attr("__exit__")(error.type(), error.value(), error.traceback());
      throw;
    }
    return call.attr("__exit__")(nb::none(), nb::none(), nb::none()), result;
  }

  // Returns a tuple, or for a flat result a number; or None if the call is one for Python.
  nb::object shape_of_result(const Adopted& state, nb::handle first, nb::handle device,
                             const nb::tuple& options) const {
    const Operand& main = *state.main;
    if (forms_[0].first != Layout::FLAT) {
      nb::list inputs;
      for (size_t i = 0; i < forms_.size(); i++) inputs.append(state.arguments[2 + i]);
      const i64 read = state.bytes + state.shared_bytes * (state.count - 1);
      return rule_(inputs, state.count, state.item_bytes, main.gpu < 0 ? read : 0, options);
    }
    if (main.bytes + growth_ <= 0) return nb::none();
    if (main.gpu < 0 && state.bytes > longest &&
        (device.equal(auto_) || !stays_whole_(state.bytes, options).is(Py_True)))
      return nb::none();
    if (growth_ || main.axes == 1 || main.library == Operand::BUFFER)
      return nb::int_(main.bytes + growth_);
    const nb::tuple given = first.attr("shape");
    nb::list shape;
    for (int axis = 0; axis < main.axes - 1; axis++) shape.append(given[axis]);
    shape.append(main.last_axis * main.item_bytes);
    return nb::tuple(shape);
  }

  nb::object compute(Adopted& state, const nb::object& shape, nb::handle out) const {
    const Layout layout = forms_[0].first;
    const bool is_flat = PyLong_Check(shape.ptr());
    const i64 rows = is_flat ? 1 : nb::cast<i64>(shape[0]);
    i64 bytes = is_flat ? nb::cast<i64>(shape) : 1;
    if (!is_flat)
      for (nb::handle length : shape) bytes *= nb::cast<i64>(length);

    nb::object result = nb::borrow(out), target;
    if (const auto& given = state.out) {
      const bool has_rows = given->is_uint8 && given->axes == 2 && given->first_axis == rows;
      if (given->bytes != bytes || !(layout == Layout::FLAT || has_rows)) return {};
      target = layout == Layout::FLAT ? flat(out, *given) : result;
      if (layout != Layout::FLAT && given->library == Operand::BUFFER) return {};
    } else if (state.main->library == Operand::CUPY) {
      result = state.arguments[0].attr("device").attr("empty")(shape);
      target = layout == Layout::FLAT && !is_flat ? result.attr("ravel")() : result;
    } else if (state.main->library == Operand::NUMPY || !convert_.is_none()) {
      target = result = types_.array(shape, types_.uint8);
    } else if (layout == Layout::SHARDS) {
      nb::list rooms, shards;
      for (i64 i = 0; i < rows; i++) {
        const nb::object room = Room::of_size(bytes / rows);
        rooms.append(room), shards.append(Room::owner(room));
      }
      target = rooms, result = shards;
    } else {
      result = Room::owner(target = Room::of_size(bytes));
      if (layout != Layout::FLAT) target = types_.array(shape, types_.uint8, target);
    }
    const bool takes_spans = layout != Layout::FLAT && layout != Layout::SHARDS;
    state.arguments[1] = takes_spans ? spans_(target) : target;
    const bool is_named = find_method_.is_valid();
    const nb::object kernel = is_named ? find_method_(state.arguments[0]) : kernel_;
    if (state.invoke(kernel, is_named).is(Py_False)) return nb::none();
    return convert_.is_none() ? result : convert_(result);
  }

  // The CPU's kernels take any buffer for flat bytes, and a GPU's an array of one axis.
  static nb::object flat(nb::handle value, const Operand& operand) {
    return operand.gpu >= 0 && operand.axes > 1 ? value.attr("ravel")() : nb::borrow(value);
  }

  nb::object in_rows(nb::handle value, const Operand& operand, i64 rows) const {
    const nb::tuple shape = nb::make_tuple(rows, operand.last_axis);
    if (PyBytes_CheckExact(value.ptr())) return types_.array(shape, types_.uint8, value);
    // Unlike the constructor, this keeps the buffer from being resized while the array lives.
    if (operand.library == Operand::BUFFER)
      return types_.from_buffer(value, types_.uint8).attr("reshape")(shape);
    return operand.axes == 2 ? nb::borrow(value) : value.attr("reshape")(shape);
  }

  OperandTypes types_;
  std::vector<std::pair<Layout, i64>> forms_;
  nb::object spans_, call_on_, host_call_, path_, rule_, stays_whole_, check_, kernel_,
      find_method_, convert_;
  nb::str auto_{"auto"};
  i64 growth_;
};

// nanobind's dispatch is slow for arguments that may be None, so Python calls this directly.
PyObject* run(PyObject* entry, PyObject* const* arguments, Py_ssize_t count) {
  try {
    require(count == 4 && PyTuple_Check(arguments[0]) && PyTuple_Check(arguments[3]),
            "a call takes its operands, out, device and its options");
    const auto tuple = [&](int i) { return nb::borrow<nb::tuple>(arguments[i]); };
    const Entry& self = *nb::inst_ptr<Entry>(entry);
    return self.run(tuple(0), arguments[1], arguments[2], tuple(3)).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
  return nullptr;
}

PyMethodDef methods[] = {{"run", PyCFunction(reinterpret_cast<void*>(run)), METH_FASTCALL, nullptr},
                         {}};
PyType_Slot slots[] = {{Py_tp_methods, methods}, {}};

// Gives a class an attribute that `getter` computes. It is a built-in descriptor, and no property,
// so that `torch.compile` takes its value as an input. The definition lasts as long as the process.
void define_attribute(nb::type_object cls, nb::str name, nb::callable getter) {
  const auto get = [](PyObject* self, void* function) {
    return PyObject_CallFunctionObjArgs(static_cast<PyObject*>(function), self, nullptr);
  };
  auto* definition = new PyGetSetDef{name.c_str(), get, nullptr, nullptr, getter.inc_ref().ptr()};
  name.inc_ref();
  PyObject* descriptor = PyDescr_NewGetSet(reinterpret_cast<PyTypeObject*>(cls.ptr()), definition);
  if (!descriptor) throw nb::python_error();
  nb::setattr(cls, name, nb::steal(descriptor));
}

}  // namespace

void bind_entry(nb::module_& module) {
  nb::enum_<Layout>(module, "Layout")
      .value("NONE", Layout::NONE)
      .value("BYTES", Layout::BYTES)
      .value("FLAT", Layout::FLAT)
      .value("ROWS", Layout::ROWS)
      .value("HELD_ROWS", Layout::HELD_ROWS)
      .value("SHARDS", Layout::SHARDS);
  nb::class_<Entry>(module, "Entry", nb::type_slots(slots))
      .def(nb::init<nb::handle, nb::object, nb::object>())
      .def_rw_static("longest", &longest);
  module.def("define_attribute", define_attribute);
  Room::make_type();
  module.def("unfilled_bytes", [](i64 size) {
    const nb::object room = Room::of_size(size);
    return nb::make_tuple(Room::owner(room), room);
  });
}
