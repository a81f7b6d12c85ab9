// The decoder with the vectors of 16 bytes that every processor has.
#define DECODER_VECTOR_BYTES 16
#include "codes/decoder/propagate.h"

const decoding::InstructionSet decoding::PORTABLE = {"portable", LANES, new_worker};
