// The Python face of the decoder.
#include <atomic>
#include <chrono>
#include <memory>

#include "codes/decoder/decoder.h"
#include "field/field.h"
#include "runtime/bindings.h"
#include "runtime/team.h"

namespace decoding {

Worker::~Worker() = default;

namespace {

using Clock = std::chrono::steady_clock;
using Table = Flat<const int>;

// The decoder follows the choice among the kernels of fields. NEON is in its portable kernel.
const InstructionSet& kernels_of(const std::string& name) {
  [[maybe_unused]] const std::string chosen = named(field::instruction_sets(), name).name;
#ifdef __x86_64__
  if (chosen == GFNI.name) return GFNI;
  if (chosen == AVX2.name) return AVX2;
#endif
  return PORTABLE;
}

bool are_below(const Table& table, i64 bound) {
  return std::all_of(table.data(), table.data() + table.size(),
                     [&](int item) { return 0 <= item && item < bound; });
}

// A model whose tables have been checked, and are kept alive.
class Decoder {
 public:
  Decoder(i64 rows, i64 columns, i64 iterations, i64 scaling, i64 limit, i64 order, i64 least_cost,
          i64 state_size, Table checks, Table members, Table priors, Table starts,
          Table column_rows, Table costs)
      : tables_{checks, members, priors, starts, column_rows, costs},
        model_{rows,
               columns,
               iterations,
               scaling,
               limit,
               order,
               least_cost,
               state_size,
               reinterpret_cast<const Check*>(checks.data()),
               members.data(),
               priors.data(),
               starts.data(),
               column_rows.data(),
               costs.data()} {
    require(i64(checks.nbytes()) == rows * i64(sizeof(Check)) && i64(priors.size()) == columns &&
                i64(costs.size()) == columns && i64(starts.size()) == columns + 1 && order >= 0,
            "the tables do not fit the model");
    require(are_below(members, columns) && are_below(column_rows, rows) &&
                are_below(starts, column_rows.size() + 1) &&
                std::is_sorted(starts.data(), starts.data() + starts.size()) &&
                std::all_of(model_.checks, model_.checks + rows,
                            [&](const Check& check) { return fits(check, members.size()); }),
            "an index of the tables is out of range");
  }

  // Looks for Ctrl-C whenever it has worked for so many seconds. Parts of the batch would not do
  // for that, since most lanes would idle at the end of each while a few shots run on.
  void decode(const std::string& name, const Buffer<u8>& out, const Buffer<const u8>& given,
              int most_threads, double seconds) const {
    const Window answers = out.rows(), syndromes = given.rows();
    require(answers.rows == syndromes.rows && syndromes.columns == divide_up(model_.rows, 8) &&
                answers.columns == i64(sizeof(u32)) * (model_.answer_words() + 1) &&
                (reinterpret_cast<size_t>(answers.data) | answers.stride) % sizeof(u32) == 0,
            "the operands do not fit the model");
    const InstructionSet& set = kernels_of(name);
    Batch batch = {answers, syndromes};
    const int threads = std::clamp<i64>(most_threads, 1, answers.rows / set.lanes + 1);
    std::vector<std::unique_ptr<Worker>> workers(threads);
    for (std::atomic<bool> is_unfinished = true; is_unfinished.exchange(false);) {
      if (PyErr_CheckSignals()) throw nb::python_error();
      const ReleasedGil released;
      const auto end = Clock::now() + std::chrono::duration<double>(seconds);
      team::run(threads, threads, [&](i64 i) {
        if (!workers[i]) workers[i].reset(set.new_worker(model_, batch));
        while (workers[i]->step())
          if (Clock::now() >= end) return is_unfinished.store(true);
      });
    }
  }

 private:
  bool fits(const Check& check, i64 members) const {
    return std::min({check.row, check.degree, check.first_member, check.first_state}) >= 0 &&
           check.row < model_.rows && i64(check.first_member) + check.degree <= members &&
           i64(check.first_state) + SIGNS + divide_up(check.degree, 32) <= model_.state_size;
  }

  std::vector<Table> tables_;
  Model model_;
};

}  // namespace
}  // namespace decoding

void bind_decoder(nb::module_& module) {
  using namespace decoding;
  nb::class_<Decoder>(module, "Decoder")
      .def(nb::init<i64, i64, i64, i64, i64, i64, i64, i64, Table, Table, Table, Table, Table,
                    Table>())
      .def("decode", &Decoder::decode);
}
