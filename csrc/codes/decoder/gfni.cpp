// The decoder with AVX-512.
#define DECODER_VECTOR_BYTES 64
#include "codes/decoder/propagate.h"

const decoding::InstructionSet decoding::GFNI = {"gfni", LANES, new_worker};
