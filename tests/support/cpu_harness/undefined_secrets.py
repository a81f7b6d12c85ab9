"""Calls the extension, whose path is the argument, on secrets straight from malloc.

To valgrind those are undefined, so it reports each branch and address that depends on one.
"""

import ctypes
import importlib.util
import sys

spec = importlib.util.spec_from_file_location("_native", sys.argv[1])
native = importlib.util.module_from_spec(spec)
spec.loader.exec_module(native)
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.calloc.restype = ctypes.c_void_p
# With AVX2, four items fill the lanes and the fifth goes alone.
ITEMS = 5


def flat(size, secret=False):
    address = libc.malloc(size + 1) if secret else libc.calloc(size + 1, 1)
    return memoryview((ctypes.c_uint8 * size).from_address(address))


def rows(size, secret=False, count=ITEMS):
    return memoryview((ctypes.c_uint8 * size * count).from_buffer(flat(size * count, secret))), None


out, known, secret, nothing = rows(32), rows(32), rows(32, True), rows(0)
bits = native.CURVE_WINDOW_BITS
table = rows(2 * 96 * (256 // bits + 1) << bits - 1, count=1)
for name in native.curve_instruction_sets():
    for form in range(3):
        native.run_curve(name, "base_multiples", ITEMS, out, [secret, table], form)
    native.run_curve(name, "expansion", ITEMS, rows(64), [secret], 0)
    native.run_curve(name, "signing", ITEMS, rows(64), [rows(96, True), rows(300, True), table], 0)
    native.run_curve(name, "multiply_add", ITEMS, out, [known, secret, secret], 0)
    native.run_curve(name, "exchange", ITEMS, out, [secret, known], 0)
    print(name)

key, text = bytes(flat(32, True)), rows(400, True)
native.ghash_times_power(flat(16), flat(16, True), flat(16, True), 1000)
native.uniform_integers(flat(8), flat(16, True), 8, 0, 999)
for decrypt in (False, True):
    native.aes_schedule_for_gpu(flat(240).cast("B").cast("I"), key, decrypt)
    for kernels in map(native.AesKernels, native.aes_instruction_sets()):
        kernels.gcm(rows(416), text, secret, rows(13), known, None, False)
        for nonce in bytes(12), bytes(13):
            kernels.gcm_one(flat(20_016), flat(20_000, True), b"", key, nonce, False)
        kernels.cbc(rows(400), text, secret, rows(16), decrypt)
        kernels.ecb(flat(304), flat(304, True), key, decrypt)
        kernels.ctr(flat(20_000), flat(20_000, True), key, bytes(16), 5)
        kernels.xts(flat(300), flat(300, True), key, bytes(16), 200, decrypt)

print("THE SEARCH", file=sys.stderr, flush=True)
filters = [rows(96 * 32 << 7, count=1), rows(1 << 13, count=1), nothing, nothing, nothing]
fastest = native.curve_instruction_sets()[0]
native.run_curve(fastest, "seed_search", ITEMS, rows(64), [secret, *filters], 1)
