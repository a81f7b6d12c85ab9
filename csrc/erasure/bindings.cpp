// A recipe for shards, bound to the kernels of one instruction set.
#include "runtime/bindings.h"

#include <nanobind/stl/tuple.h>

#include <cstring>
#include <memory>

#include "erasure/erasure.h"

namespace {

const erasure::InstructionSet* const SETS[] = {
#if defined(__x86_64__)
    &erasure::GFNI, &erasure::AVX2,
#elif defined(__aarch64__)
    &erasure::NEON,
#endif
    &erasure::PORTABLE, nullptr};

template <class T>
std::vector<T> copy_of(const Flat<const T>& array) {
  return {array.data(), array.data() + array.size()};
}

bool are_within(const std::vector<int>& values, i64 least, i64 end) {
  return std::all_of(values.begin(), values.end(), [=](int x) { return least <= x && x < end; });
}

// The shards of a call, whose buffers it holds.
class HeldShards {
 public:
  ~HeldShards() {
    std::for_each_n(views_.get(), held_, [](auto& view) { PyBuffer_Release(&view); });
  }

  // Each side is a list of shards, or an array whose first axis counts them.
  void hold(nb::handle sources, i64 source_count, nb::handle targets, i64 target_count) {
    const auto buffers = [](nb::handle side, i64 count) {
      return PyList_Check(side.ptr()) ? count : 1;
    };
    views_.reset(new Py_buffer[buffers(sources, source_count) + buffers(targets, target_count)]);
    all.reserve(source_count + target_count);
    hold(sources, PyBUF_STRIDES, source_count), hold(targets, PyBUF_STRIDED, target_count);
    for (const Window& shard : all)
      require(shard.rows == all[0].rows && shard.columns == all[0].columns,
              "the shapes do not match");
  }

  // The sources come first.
  std::vector<Window> all;

 private:
  void hold(nb::handle side, int flags, i64 count) {
    const i64 before = all.size();
    if (!PyList_Check(side.ptr()))
      hold_buffer(side, flags, true);
    else if (const nb::tuple shards(side); i64(shards.size()) == count)  // The list could change.
      for (nb::handle shard : shards) hold_buffer(shard, flags, false);
    require(i64(all.size()) == before + count, "the recipe does not match the shards");
  }

  void hold_buffer(nb::handle buffer, int flags, bool is_stack) {
    Py_buffer& view = views_[held_];
    if (PyObject_GetBuffer(buffer.ptr(), &view, flags)) throw nb::python_error();
    held_++;
    const int last = view.ndim - 1, axes = view.ndim - is_stack;
    require(
        (axes == 1 || axes == 2) && (view.shape[last] < 2 || view.strides[last] == view.itemsize),
        "a shard must be rows of adjacent bytes");
    for (i64 i = 0; i < (is_stack ? view.shape[0] : 1); i++)
      all.push_back({static_cast<u8*>(view.buf) + i * view.strides[0],
                     axes == 2 ? view.shape[last - 1] : 1, view.shape[last] * view.itemsize,
                     axes == 2 ? view.strides[last - 1] : 0});
  }

  std::unique_ptr<Py_buffer[]> views_;
  size_t held_ = 0;
};

// The starts, the shards and the factors of `Blocks` in _backends/additive_fft.py.
using GivenBlocks = std::tuple<Flat<const int>, Flat<const int>, Flat<const u16>>;

struct OwnedBlocks {
  OwnedBlocks() = default;
  OwnedBlocks(const GivenBlocks& given, int levels, i64 shard_count, i64 points)
      : starts(copy_of(std::get<0>(given))),
        shards(copy_of(std::get<1>(given))),
        filled_before(1),
        factors(copy_of(std::get<2>(given))) {
    require(shards.size() == starts.size() << levels && factors.size() == shards.size() &&
                are_within(starts, 0, points - (i64(1) << levels) + 1) &&
                are_within(shards, -1, shard_count),
            "the blocks do not match the shards");
    for (const int shard : shards) filled_before.push_back(filled_before.back() + (shard >= 0));
  }

  operator erasure::Blocks() const {
    return {i64(starts.size()), starts.data(), shards.data(), factors.data(), filled_before.data()};
  }

  std::vector<int> starts, shards, filled_before;
  std::vector<u16> factors;
};

// The members are those of `Recipe` in _backends/protocols/shards.py.
class ShardRecipe {
 public:
  ShardRecipe(const std::string& set, i64 sources, i64 targets, const Flat<const int>& sums,
              const Flat<const int>& addends, const Flat<const int>& copies)
      : set_(named(SETS, set)),
        sources_(sources),
        targets_(targets),
        sums_(copy_of(sums)),
        addends_(copy_of(addends)),
        copies_(copy_of(copies)) {
    require(sources > 0 && are_within(sums_, 0, targets) && are_within(addends_, 0, sources) &&
                (addends_.empty() || addends_.size() == sums_.size()) && copies_.size() % 2 == 0,
            "the recipe does not match the shards");
    for (size_t i = 0; i < copies_.size(); i += 2)
      require(0 <= copies_[i] && copies_[i] < targets && 0 <= copies_[i + 1] &&
                  copies_[i + 1] < sources + targets,
              "a copy is outside the shards");
  }

  void use_weights(const Flat<const u8>& weights) {
    require(weights.ndim() == 2 && weights.shape(0) == sums_.size() && weights.shape(1) > 0 &&
                i64(weights.shape(1)) <= smaller<i64>(sources_, erasure::MOST_WEIGHTED_SOURCES),
            "the weights do not match the shards");
    weights_.clear();
    for (const u8 weight : copy_of(weights)) weights_.push_back(erasure::PRODUCTS + weight);
  }

  void use_transform(bool is_wide, int levels, const GivenBlocks& sources,
                     const GivenBlocks& targets, const Flat<const u16>& twiddles,
                     const Flat<const u16>& slopes, const Flat<const u16>& couplings) {
    require(0 <= levels && levels <= 16 && levels <= i64(slopes.size()) &&
                couplings.size() == std::get<0>(sources).size() * std::get<0>(targets).size(),
            "the transform's tables do not match");
    source_blocks_ = {sources, levels, sources_, i64(twiddles.size())};
    target_blocks_ = {targets, levels, i64(sums_.size()), i64(twiddles.size())};
    twiddles_ = copy_of(twiddles), slopes_ = copy_of(slopes);
    const auto are_bytes = [](const std::vector<u16>& factors) {
      return std::all_of(factors.begin(), factors.end(), [](u16 x) { return x < 256; });
    };
    require(is_wide || (source_blocks_.starts.size() <= erasure::MOST_WEIGHTED_SOURCES &&
                        are_bytes(source_blocks_.factors) && are_bytes(target_blocks_.factors) &&
                        are_bytes(copy_of(couplings))),
            "the transform is not one of GF(2^8)");
    couplings_ = copy_of(couplings), levels_ = levels, is_wide_ = is_wide;
  }

  void hold(HeldShards& held, nb::handle targets, nb::handle sources) const {
    require(sums_.empty() || !weights_.empty() || !couplings_.empty(), "the recipe is incomplete");
    held.hold(sources, sources_, targets, targets_);
  }

  // The sources come first.
  void make(const std::vector<Window>& all) const {
    if (!sums_.empty()) sum(all);
    for (size_t i = 0; i < copies_.size(); i += 2) {
      const Window to = all[sources_ + copies_[i]], from = all[copies_[i + 1]];
      for (i64 row = 0; row < to.rows; row++)
        if (to.row(row) != from.row(row)) std::memcpy(to.row(row), from.row(row), to.columns);
    }
  }

 private:
  void sum(const std::vector<Window>& all) const {
    std::vector<Window> picked;
    picked.reserve(sums_.size() + addends_.size());
    for (const int target : sums_) picked.push_back(all[sources_ + target]);
    for (const int source : addends_) picked.push_back(all[source]);
    const i64 count = sums_.size(), terms = weights_.size() / count;
    const erasure::Shards shards = {picked.data(), all.data(),
                                    addends_.empty() ? nullptr : picked.data() + count};
    if (terms) return set_.combine(shards, {weights_.data(), count, terms});

    const erasure::Transform transform = {is_wide_,         levels_,          source_blocks_,
                                          target_blocks_,   twiddles_.data(), slopes_.data(),
                                          couplings_.data()};
    Window room = erasure::room_for(transform, all[0]);
    const std::unique_ptr<u8[]> memory(new u8[room.rows * room.stride + erasure::LARGEST_VECTOR]);
    room.data = memory.get() + -u64(memory.get()) % erasure::LARGEST_VECTOR;
    set_.transform(shards, transform, room);
  }

  const erasure::InstructionSet& set_;
  const i64 sources_, targets_;
  const std::vector<int> sums_, addends_, copies_;
  std::vector<const erasure::ByteMap*> weights_;
  bool is_wide_ = false;
  int levels_ = 0;
  OwnedBlocks source_blocks_, target_blocks_;
  std::vector<u16> twiddles_, slopes_, couplings_;
};

// A recipe with the shards of one call. Threads may run different parts of it at once.
class ShardJob {
 public:
  ShardJob(const ShardRecipe& recipe, nb::handle targets, nb::handle sources) : recipe_(recipe) {
    recipe.hold(held_, targets, sources);
  }

  std::pair<i64, i64> shape() const { return {held_.all[0].rows, held_.all[0].columns}; }

  void run(i64 top, i64 bottom, i64 left, i64 right) const {
    require(0 <= top && bottom <= shape().first && 0 <= left && right <= shape().second,
            "the part is outside the shards");
    if (top >= bottom || left >= right) return;
    std::vector<Window> parts = held_.all;
    for (Window& part : parts)
      part = {part.row(top) + left, bottom - top, right - left, part.stride};
    recipe_.make(parts);
  }

 private:
  const ShardRecipe& recipe_;
  HeldShards held_;
};

}  // namespace

void bind_erasure(nb::module_& module) {
  constexpr erasure::SymbolMap BASIS = erasure::cantor_basis();
  module.attr("CANTOR_BASIS") = std::vector<int>(BASIS.images, std::end(BASIS.images));
  module.attr("LEOPARD_ROOT") = erasure::LEOPARD_ROOT;
  module.attr("U_SQUARED_POWER") = erasure::U_SQUARED_POWER;
  nb::class_<ShardRecipe>(module, "ShardRecipe")
      .def(nb::init<const std::string&, i64, i64, const Flat<const int>&, const Flat<const int>&,
                    const Flat<const int>&>())
      .def("use_weights", &ShardRecipe::use_weights)
      .def("use_transform", &ShardRecipe::use_transform)
      .def(
          "job",
          [](const ShardRecipe& self, nb::handle targets, nb::handle sources) {
            return new ShardJob(self, targets, sources);
          },
          nb::keep_alive<0, 1>());
  nb::class_<ShardJob>(module, "ShardJob")
      .def_prop_ro("shape", &ShardJob::shape)
      .def("run", &ShardJob::run, WithoutGil());
}
