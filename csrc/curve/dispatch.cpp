// Picks the curve kernels that this processor can run.
#include "curve/curve.h"

namespace curve {

const InstructionSet* const* instruction_sets() {
#if defined(__x86_64__)
  static const InstructionSet* const sets[] = {&IFMA, &AVX2, &PORTABLE, nullptr};
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return sets + 2;
  return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512ifma") ? sets
                                                                                    : sets + 1;
#else
  static const InstructionSet* const sets[] = {&PORTABLE, nullptr};
  return sets;
#endif
}

bool run(const InstructionSet& set, const Batch& batch) {
#ifdef __x86_64__
  // Some libraries leave the upper halves of the vector registers in use, which slows SSE code.
  if (__builtin_cpu_supports("avx")) asm volatile("vzeroupper");
  if (const i64 rest = batch.end % set.lanes; rest && rest <= set.most_alone) {
    Batch groups = batch, alone = batch;
    groups.end = alone.first = batch.end - rest;
    return (!groups.end || set.run(groups)) && MULX.run(alone);
  }
#endif
  return set.run(batch);
}

}  // namespace curve
