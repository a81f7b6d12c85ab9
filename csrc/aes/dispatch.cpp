// Which AES instructions this processor has.
#include "aes/aes.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace aes {

const InstructionSet* const* instruction_sets() {
#if defined(__x86_64__)
  static const InstructionSet* const sets[] = {&VAES, &VAES256, &AESNI, nullptr};
  const bool narrow = __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul");
  if (!narrow || !__builtin_cpu_supports("avx2")) return sets + 3;
  // The built-in test of GCC 10 and Clang 18 does not know VAES.
  u32 features = 0, unused;
  __get_cpuid_count(7, 0, &unused, &unused, &features, &unused);
  const bool wide = features & bit_VAES && features & bit_VPCLMULQDQ;
  return !wide ? sets + 2 : __builtin_cpu_supports("avx512bw") ? sets : sets + 1;
#elif defined(__aarch64__)
  static const InstructionSet* const sets[] = {&ARMV8, nullptr};
#if defined(__linux__)
  const auto features = getauxval(AT_HWCAP);
  return features & HWCAP_AES && features & HWCAP_PMULL ? sets : sets + 1;
#elif defined(__APPLE__)
  return sets;
#else
  return sets + 1;
#endif
#else
  static const InstructionSet* const sets[] = {nullptr};
  return sets;
#endif
}

}  // namespace aes
