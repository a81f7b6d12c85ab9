// Batches of Ed25519 base-point multiples on the CPU.
#pragma once
#include "shared/ed25519.h"

namespace ed25519 {

constexpr int CPU_WINDOW_BITS = 5;
constexpr int CPU_WINDOW_ENTRIES = 1 << (CPU_WINDOW_BITS - 1);
constexpr i64 CPU_TABLE_BYTES = window_count(CPU_WINDOW_BITS) * CPU_WINDOW_ENTRIES * sizeof(Addend);

// Turns `count` scalars, or seeds, of 32 bytes into encoded points. `out` may be `in`.
void base_multiples(const u8* table, const u8* in, bool seeds, u8* out, i64 count);

// Performs `count` field multiplications, to measure the limit of the above.
u32 multiplication_probe(i64 count);

}  // namespace ed25519
