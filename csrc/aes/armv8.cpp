// Arm's AES and PMULL, on one block a vector.
#include "aes/cbc.h"
#include "aes/gcm.h"
#include "aes/raw.h"
#include "aes/xts.h"

const aes::InstructionSet aes::ARMV8 = {"armv8",          ecb<Narrow>, ctr<Narrow>, gcm<Narrow>,
                                        gcm_part<Narrow>, cbc<Narrow>, xts<Narrow>};
