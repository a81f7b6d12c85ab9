// The curve operations on any 64-bit processor, one item at a time. The 64-bit multiplier bounds
// the speed.
#include "curve/field25519.h"
#include "curve/works.h"

const curve::InstructionSet curve::PORTABLE = {"portable", run_named<Field51, ScannedTable>,
                                               probe<Field51>};
