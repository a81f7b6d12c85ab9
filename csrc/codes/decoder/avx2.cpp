// The decoder with AVX2.
#define DECODER_VECTOR_BYTES 32
#include "codes/decoder/propagate.h"

const decoding::InstructionSet decoding::AVX2 = {"avx2", LANES, new_worker};
