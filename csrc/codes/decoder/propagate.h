// Min-sum belief propagation, with a shot in each lane of a vector.
//
// There is a vector for each column's belief, and a few for each check's state. Each lane counts
// its own iterations, and takes the next shot when its own has converged or has gone to solve.h.
// The speed is bound by the vector units, at some 20 instructions for each one of H, as long as
// the beliefs fit the L2 cache.
#pragma once
#include "codes/decoder/solve.h"

namespace decoding {
namespace {

class Propagator : public Worker {
 public:
  Propagator(const Model& model, Batch& batch)
      : model_(model),
        batch_(batch),
        beliefs_(32 * model.answer_words()),
        states_(model.state_size),
        signs_(model.answer_words()),
        solver_(model) {
    for (int lane = 0; lane < LANES; lane++) start_next(lane);
  }

  bool step() override {
    if (!busy_lanes_) return false;
    gather_beliefs();
    const Ints violated = update_checks();
    bool has_signs = false;
    for (int lane = 0; lane < LANES; lane++) {
      if (shots_[lane] >= batch_.syndromes.rows) continue;
      if (violated[lane] < 0 && iterations_[lane]++ < model_.iterations) continue;
      if (violated[lane] < 0) {
        solve(lane);
      } else {
        if (!has_signs) pack_signs(), has_signs = true;
        accept(lane);
      }
      busy_lanes_--;
      start_next(lane);
    }
    return true;
  }

 private:
  using Node = CheckNode<Ints, int, 1>;

  Node node(int index) const { return Node(model_, model_.checks[index], states_); }
  u32* answer(int lane) const { return reinterpret_cast<u32*>(batch_.answers.row(shots_[lane])); }

  void start_next(int lane) {
    shots_[lane] = __atomic_fetch_add(&batch_.started, 1, __ATOMIC_RELAXED);
    iterations_[lane] = 0;
    if (shots_[lane] >= batch_.syndromes.rows) return;
    busy_lanes_++;
    const u8* syndrome = batch_.syndromes.row(shots_[lane]);
    for (int i = 0, rows = model_.rows; i < rows; i++) {
      const Node check = node(i);
      check[SYNDROME][lane] = -bit_at(syndrome, model_.checks[i].row);
      check[LEAST][lane] = check[SECOND][lane] = 0;
    }
  }

  void gather_beliefs() {
    Ints* const beliefs = beliefs_;
    const int* const priors = model_.priors;
    for (int j = 0, columns = model_.columns; j < columns; j++) beliefs[j] = Ints{} + priors[j];
    for (int i = 0, rows = model_.rows; i < rows; i++)
      node(i).speak([=](int column, Ints message) { beliefs[column] += message; });
  }

  // Returns a negative number in each lane whose beliefs violate a check.
  Ints update_checks() {
    const Ints* const beliefs = beliefs_;
    Ints violated = {}, scaling = {};
    for (int lane = 0; lane < LANES; lane++)
      scaling[lane] = model_.scaling_in(iterations_[lane] + 1);
    for (int i = 0, rows = model_.rows; i < rows; i++)
      violated |= node(i).listen(beliefs, scaling, model_.limit);
    return violated;
  }

  void pack_signs() {
    for (int w = 0; w < model_.answer_words(); w++) {
      Ints word = {};
      for (int bit = 0; bit < 32; bit++) word |= beliefs_[32 * w + bit] >> 31 & int(1u << bit);
      signs_[w] = word;
    }
  }

  void accept(int lane) {
    u32* const words = answer(lane);
    for (int w = 0; w < model_.answer_words(); w++) words[w] = signs_[w][lane];
    words[model_.answer_words()] = SOLVED;
  }

  void solve(int lane) {
    u64* const entries = solver_.entries();
    for (int j = 0, columns = model_.columns; j < columns; j++)
      entries[j] = sorted_entry(beliefs_[j][lane], j);
    solver_.solve(answer(lane), batch_.syndromes.row(shots_[lane]));
  }

  const Model model_;
  Batch& batch_;
  const Zeros<Ints> beliefs_, states_, signs_;
  Solver solver_;
  i64 shots_[LANES];
  int iterations_[LANES], busy_lanes_ = 0;
};

Worker* new_worker(const Model& model, Batch& batch) { return new Propagator(model, batch); }

}  // namespace
}  // namespace decoding
