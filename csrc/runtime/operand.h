// A caller's array that a kernel can take as it is: contiguous, and NumPy's, CuPy's or a buffer.
#pragma once
#include <atomic>
#include <cstring>
#include <optional>

#include "runtime/room.h"

struct Operand {
  enum Library { BUFFER, NUMPY, CUPY } library;
  // The number of its GPU, or -1.
  int gpu;
  i64 address, bytes, item_bytes;
  int axes;
  i64 first_axis, last_axis;
  bool is_uint8, is_writable;

  bool overlaps(const Operand& other) const {
    return address < other.address + other.bytes && other.address < address + bytes;
  }
};

// The table of types that an `Operand` can have.
class OperandTypes {
 public:
  OperandTypes() {
    const nb::object numpy = nb::module_::import_("numpy");
    array = numpy.attr("ndarray"), uint8 = numpy.attr("dtype")("uint8");
    from_buffer = numpy.attr("frombuffer");
  }

  std::optional<Operand> describe(nb::handle value) const {
    PyObject* object = value.ptr();
    if (PyBytes_CheckExact(object)) {
      const i64 size = PyBytes_Size(object), address = i64(PyBytes_AsString(object));
      return Operand{Operand::BUFFER, -1, address, size, 1, 1, size, size, true, false};
    }
    if (value.type().is(array) && may_be_pinned(value)) return {};
    if (value.type().is(array))
      return on_host(object, Operand::NUMPY, uint8.is(nb::getattr(value, dtype_)));
    if (PyByteArray_CheckExact(object) || PyMemoryView_Check(object))
      return on_host(object, Operand::BUFFER, false);
    if (value.type().is(cupy_array())) return on_gpu(value);
    return {};
  }

  nb::object array, uint8, from_buffer;

 private:
  // A list may hold thousands of arrays, so the names of their attributes are made once.
  static nb::object name(const char* text) { return nb::steal(PyUnicode_InternFromString(text)); }
  nb::object dtype_ = name("dtype"), base_ = name("base"), ndim_ = name("ndim"),
             size_ = name("size"), contiguous_ = name("_c_contiguous"), data_ = name("data"),
             device_id_ = name("device_id"), ptr_ = name("ptr"), obj_ = name("obj"),
             cupy_ = name("cupy");
  nb::object find_module_ = nb::module_::import_("sys").attr("modules").attr("get");

  // Returns the type of CuPy's arrays, or null until CuPy has been imported. It is kept for good.
  nb::handle cupy_array() const {
    static std::atomic<PyObject*> found{nullptr};
    if (!found)
      if (const nb::object cupy = find_module_(cupy_); !cupy.is_none())
        if (nb::object type = nb::getattr(cupy, "ndarray", nb::none()); !type.is_none())
          found = type.release().ptr();
    return found.load();
  }

  // Returns whether another library owns an array's memory, which a copy may then still be filling.
  bool may_be_pinned(nb::handle value) const {
    nb::object owner = nb::borrow(value);
    while (owner.type().is(array)) owner = nb::getattr(owner, base_);
    if (PyMemoryView_Check(owner.ptr())) owner = nb::getattr(owner, obj_, nb::none());
    const PyTypeObject* type = Py_TYPE(owner.ptr());
    return !owner.is_none() && type != &PyBytes_Type && type != &PyByteArray_Type &&
           type != Room::type;
  }

  // NumPy is slow to spell out a format, which is not needed of an array that `is_uint8`.
  static std::optional<Operand> on_host(PyObject* object, Operand::Library library, bool is_uint8) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_C_CONTIGUOUS | (is_uint8 ? 0 : PyBUF_FORMAT)))
      return PyErr_Clear(), std::nullopt;
    std::optional<Operand> operand;
    const char* format = is_uint8 ? "B" : view.format;
    if (view.ndim && std::strchr("BbHhIiLlQqefd", format[0]) && !format[1])
      operand = {library,          -1,
                 i64(view.buf),    view.len,
                 view.itemsize,    view.ndim,
                 view.shape[0],    view.shape[view.ndim - 1],
                 format[0] == 'B', !view.readonly};
    PyBuffer_Release(&view);
    return operand;
  }

  std::optional<Operand> on_gpu(nb::handle value) const {
    const auto number = [](nb::handle object, nb::handle name) {
      return nb::cast<i64>(nb::getattr(object, name));
    };
    const int axes = number(value, ndim_);
    // `flags` and `shape` make new objects, which takes several times as long as the rest.
    if (!axes || !uint8.is(nb::getattr(value, dtype_)) ||
        !nb::getattr(value, contiguous_).is(Py_True))
      return {};
    const i64 size = number(value, size_);
    i64 first = size, last = size;
    if (axes > 1) {
      const nb::tuple shape = value.attr("shape");
      first = nb::cast<i64>(shape[0]), last = nb::cast<i64>(shape[axes - 1]);
    }
    const nb::object memory = nb::getattr(value, data_);
    const int gpu = number(memory, device_id_);
    return Operand{Operand::CUPY, gpu, number(memory, ptr_), size, 1, axes, first, last,
                   true,          true};
  }
};
