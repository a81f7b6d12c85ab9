// What the files of bindings share. Arrays are never converted, since a converted output would be a
// copy, and every size that a kernel relies on is checked.
#pragma once
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <vector>

namespace nb = nanobind;
using namespace nb::literals;

template <class T>
using Flat = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

inline void require(bool condition, const char* message) {
  if (!condition) throw nb::value_error(message);
}

// `sets` are a processor's instruction sets, up to a null pointer.
template <class Set>
std::vector<std::string> names(const Set* const* sets) {
  std::vector<std::string> all;
  for (; *sets; sets++) all.push_back((*sets)->name);
  return all;
}

template <class Set>
const Set& named(const Set* const* sets, const std::string& name) {
  for (; *sets; sets++)
    if (name == (*sets)->name) return **sets;
  throw nb::value_error("this processor lacks that instruction set");
}

void bind_aes(nb::module_& module);
