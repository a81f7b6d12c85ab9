// What the files of bindings share. Arrays are never converted, since a converted output would be a
// copy, and every size that a kernel relies on is checked.
#pragma once
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/gil.h"
#include "shared/spans.h"

namespace nb = nanobind;
using namespace nb::literals;

template <class T>
using Flat = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<ReleasedGil>;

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

// A batch is rows, or else flat bytes with their offsets.
template <class Byte>
using Messages = std::pair<Buffer<Byte>, std::optional<Flat<const i64>>>;
using Inputs = Messages<const u8>;

template <class Byte>
i64 count_of(const Messages<Byte>& messages) {
  const auto& [data, offsets] = messages;
  return offsets ? i64(offsets->size()) - 1 : data.rows().rows;
}

// If the batch is `sharable`, one row may serve all messages.
template <class Byte>
Spans spans(const Messages<Byte>& messages, i64 count, bool sharable = false) {
  const auto& [data, offsets] = messages;
  const bool shared = count_of(messages) == 1 && !offsets && sharable;
  require(shared || count_of(messages) == count, "the counts do not match");
  const Window rows = data.rows();
  if (!offsets) return {rows.data, nullptr, rows.columns, shared ? 0 : rows.stride};
  const i64* first = offsets->data();
  require(count >= 0 && *first >= 0 && first[count] <= data.flat().size &&
              std::is_sorted(first, first + count + 1),
          "bad offsets");
  return {rows.data, first, 0, 0};
}

void bind_aes(nb::module_& module);
void bind_curve(nb::module_& module);
void bind_decoder(nb::module_& module);
void bind_distance(nb::module_& module);
void bind_entry(nb::module_& module);
void bind_erasure(nb::module_& module);
void bind_fields(nb::module_& module);
void bind_random(nb::module_& module);
void bind_driver(nb::module_& module);
void bind_python_jobs(nb::module_& module);
