// A new `bytes` object's memory as a writable buffer, so that a result is made where it will stay.
#pragma once
#include "runtime/bindings.h"

struct Room {
  PyObject ob_base;
  PyObject* bytes;

  // The module calls this once, as it is imported.
  static void make_type() {
    static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(lend)},
                                  {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                  {}};
    static PyType_Spec spec = {"fieldwarp._native.Room", sizeof(Room), 0,
                               Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    if (!type) throw nb::python_error();
  }

  static nb::object of_size(i64 size) {
    nb::object bytes = nb::steal(PyBytes_FromStringAndSize(nullptr, size));
    Room* room = bytes.is_valid() ? PyObject_New(Room, type) : nullptr;
    if (!room) throw nb::python_error();
    return room->bytes = bytes.release().ptr(), nb::steal(&room->ob_base);
  }

  static nb::object owner(nb::handle room) {
    return nb::borrow(reinterpret_cast<Room*>(room.ptr())->bytes);
  }

  static inline PyTypeObject* type = nullptr;

 private:
  static int lend(Room* self, Py_buffer* view, int flags) {
    return PyBuffer_FillInfo(view, &self->ob_base, PyBytes_AsString(self->bytes),
                             PyBytes_Size(self->bytes), false, flags);
  }

  static void destroy(Room* self) {
    Py_DECREF(self->bytes);
    PyObject_Free(self);
    Py_DECREF(type);
  }
};
