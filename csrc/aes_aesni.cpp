// AES-NI and PCLMULQDQ, on one block a vector.
#include "aes_cbc.h"
#include "aes_gcm.h"
#include "aes_xts.h"

const aes::InstructionSet aes::AESNI = {"aesni", gcm<Narrow>, gcm_part<Narrow>, cbc<Narrow>,
                                        xts<Narrow>};
