// AES key schedules for the GPU kernels, expanded without any table look-up.
#pragma once
#include "shared/base.h"

namespace aes {

constexpr int SCHEDULE_WORDS = 60;

// Writes the round keys of a 16-, 24- or 32-byte key as little-endian columns, in order of use.
// With `decrypt` they are those of the equivalent inverse cipher (FIPS 197, 5.3.5).
void expand_key(const u8* key, int key_bytes, bool decrypt, u32* schedule);

}  // namespace aes
