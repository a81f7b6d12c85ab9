// The work of shared/curve on the CPU.
#pragma once
#include <string_view>
#include <vector>

#include "shared/spans.h"

namespace curve {

constexpr int CPU_WINDOW_BITS = 5;

// Does `count` items of the named work. False if there is none, or if the operands do not fit it.
bool run(std::string_view name, i64 count, const std::vector<Spans>& operands, i64 option);

// Performs `count` field multiplications, to measure the limit of the above.
u32 multiplication_probe(i64 count);

}  // namespace curve
