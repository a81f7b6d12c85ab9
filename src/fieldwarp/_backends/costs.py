"""Rough timings, in seconds, by which a device, a kernel or a number of threads is chosen.

They change speed, and never a result. A CPU figure is one thread's, and a GPU figure an H100's.
"""

from typing import NamedTuple

from fieldwarp import _native

# The host's memory and files, for each byte

MEMORY_BYTE = 0.1e-9
#: This is a copy to or from a pinned buffer.
STAGED_BYTE = 0.2e-9
WRITTEN_BYTE = 0.5e-9

# Sharing work among threads

#: A share of a Python job must be worth several times the cost of handing a thread the GIL.
LEAST_SHARE = 250e-6
#: A share of a kernel needs no GIL, so it is worth handing out from this length on.
LEAST_TEAM_SHARE = 20e-6
#: Python sees Ctrl-C only between calls of a kernel, so long work goes in parts about this long.
LONGEST_PART = 0.1

# Taking host data to a GPU

#: The first use of a GPU imports CuPy and creates a context.
COLD_GPU = 2.0
#: Each later use costs its transfers and launches.
WARM_GPU = 0.002
#: A byte goes through a GPU and back in this time, if it is in pinned memory.
PINNED_BYTE = 1 / 30e9
#: Otherwise each CPU thread copies it through a pinned buffer in this time.
PAGEABLE_BYTE = 1 / 1e9
#: The host's memory lets all threads together turn one buffer into another no faster than this.
SHARED_MEMORY_BYTE = 1 / 20e9

# AES and hashes on the CPU

#: This holds for every mode but CBC encryption, whose blocks wait for each other.
AES_BYTE = 0.25e-9
CBC_ENCRYPTION_BYTE = 1e-9
#: Each message of a batch costs this much besides its bytes.
MESSAGE = 32e-9
NONCE_CHECK = 15e-9
BLAKE3_BYTE = 0.3e-9
SHA512_BYTE = 3e-9

# The curve on the CPU

_LANES = {"ifma": 4, "avx2": 2, "portable": 1}[_native.curve_instruction_sets()[0]]
#: A public key or a signature takes a multiple of the base point.
BASE_POINT = 12e-6 / _LANES
#: A verification or an exchange takes a multiple of another point.
OTHER_POINT = 50e-6 / _LANES
SEARCH_SEED = 8e-6 / _LANES
SEARCH_STEP = 0.12e-6 / _LANES

# Fields on the CPU

ROW = 3e-9
ELEMENT = 0.5e-9
RANDOM_BYTE = 0.5e-9
#: A pivot of a small matrix takes this for each byte of the matrix.
ELIMINATED_BYTE = 25e-12
#: A multiply-add of a large product takes this, in each family of the extension's kernels.
MULTIPLY_ADD = {
    "GF2": {"gfni": 0.06e-12, "avx2": 0.3e-12, "neon": 0.5e-12, "portable": 0.5e-12},
    "GF2M": {"gfni": 3e-12, "avx2": 13e-12, "neon": 25e-12, "portable": 30e-12},
    "SHORT_GFP": {"gfni": 15e-12, "avx2": 30e-12, "neon": 50e-12, "portable": 50e-12},
    "LONG_GFP": {"gfni": 80e-12, "avx2": 100e-12, "neon": 100e-12, "portable": 100e-12},
    "GF2W": {"gfni": 10e-12, "avx2": 40e-12, "neon": 80e-12, "portable": 100e-12},
    "GFP64": {"gfni": 70e-12, "avx2": 150e-12, "neon": 500e-12, "portable": 1000e-12},
    # This is for each term of the field's formula.
    "GFPM": {"gfni": 5e-12, "avx2": 10e-12, "neon": 40e-12, "portable": 40e-12},
}
#: A shorter product of a stack does not repay the calls of BLAS from Python.
LEAST_BLAS_PRODUCT = 100e-6

# Erasure codes on the CPU, for each byte of a shard


class ShardSteps(NamedTuple):
    """The steps from which an instruction set makes shards."""

    #: A weighted sum takes this for each weight.
    weight: float
    #: The additive FFT takes these for each shard that it reads or writes, for each butterfly, and
    #: for each term that it adds between its two transforms.
    row: float
    butterfly: float
    term: float


SHARD_STEPS = {
    "gfni": ShardSteps(3e-12, 25e-12, 6e-12, 6e-12),
    "avx2": ShardSteps(10e-12, 35e-12, 20e-12, 18e-12),
    "neon": ShardSteps(25e-12, 60e-12, 50e-12, 45e-12),
    "portable": ShardSteps(90e-12, 150e-12, 160e-12, 150e-12),
}

# Decoding on the CPU

#: An iteration of belief propagation takes this for each one of H.
BELIEF_MESSAGE = {"gfni": 0.15e-9, "avx2": 0.3e-9}.get(_native.instruction_sets()[0], 1e-9)
#: A candidate of the combination sweep takes this for each row of H.
SWEPT_BIT = 0.1e-9

# The distance search on the CPU

#: A binary trial takes this for each column, and this for each bit of its tableau and each column.
BINARY_TRIAL_COLUMN = 20e-9
BINARY_TRIAL_BIT = {"gfni": 0.4e-12, "avx2": 1e-12}.get(_native.instruction_sets()[0], 3e-12)
#: In other fields, it takes this for each element, and this for each element and each column.
TRIAL_ELEMENT, TRIAL_PRODUCT = 10e-9, 50e-12

# Fields on a GPU

LAUNCH = 10e-6
#: One multiprocessor's tensor cores multiply two slabs in this time.
SLAB_PRODUCT = 190e-9
#: A byte of the tiled product's workspace is written and read again in this time.
WORKSPACE_BYTE = 0.8e-12
#: The direct product multiplies a 32-bit word of B by an element of A in this time.
DIRECT_WORD = 0.5e-12
DIRECT_BINARY_WORD = 0.12e-12

# Eliminations on a GPU


class EliminationSeconds(NamedTuple):
    """What a pivot takes in each way of eliminating, in one family of fields."""

    #: The kernel for whole matrices waits this long, and a warp takes this for each word of a row.
    whole_pivot: float
    whole_word: float
    batched_pivot: float
    blocked_pivot: float


ELIMINATION = {
    "Gf2": EliminationSeconds(0.3e-6, 1.6e-9, 0.5e-6, 1e-6),
    "Gf2m": EliminationSeconds(0.4e-6, 2.5e-9, 0.8e-6, 1.5e-6),
    "Gf2w": EliminationSeconds(1e-6, 7e-9, 1.8e-6, 4e-6),
    "Gfp": EliminationSeconds(0.6e-6, 4.5e-9, 1.7e-6, 2.9e-6),
    "Gfp64": EliminationSeconds(2.1e-6, 17e-9, 2.3e-6, 5.5e-6),
    "Gfpm": EliminationSeconds(0.5e-6, 12e-9, 0.8e-6, 3e-6),
}
#: A warp that has no others to fill its waits takes so many times as long for a word.
LONE_WARP_SLOWDOWN = 3.6
#: A thread of the kernel for whole matrices loads and stores a word in this time.
WHOLE_LOAD = 0.8e-6
#: The other two ways copy, search and sort a byte in this time.
ELIMINATED_GPU_BYTE = 6e-12
#: The host takes this for a batched elimination, and this for each of its steps.
BATCHED_CALL, BATCHED_STEP = 520e-6, 220e-6
#: A step's choices take this for each matrix, and this for each row of one.
BATCHED_MATRIX, BATCHED_ROW = 45e-9, 3e-9
#: The host takes this for the blocked elimination of one matrix, and this for each column.
BLOCKED_CALL, BLOCKED_COLUMN = 930e-6, 50e-9
#: Sparse input slows that down more than the other ways, so it must promise to be this much faster.
BLOCKED_RISK = 1.25

# Erasure codes on a GPU, for each byte of a shard unless it says otherwise

#: A byte is read from the card's memory, or written to it, in this time.
SHARD_TRAFFIC = 0.4e-12
#: The direct kernel takes this for each weight. A pass over the sources counts as one more target.
DIRECT_SHARD_PRODUCT = 0.1e-12
#: However short the shards are, each pass waits this long for each source.
DIRECT_SHARD_LATENCY = 0.3e-6
#: The tensor cores take this for each weight, and this for each target.
TENSOR_SHARD_PRODUCT = 0.014e-12
TENSOR_SHARD_TARGET = 0.8e-12
#: The additive FFT takes this for each shard that it reads or writes, and this for each product.
GPU_FFT_SHARD = 0.2e-12
GPU_FFT_PRODUCT = 0.25e-12
#: However short the shards are, it waits this long for each block of sources.
GPU_FFT_BLOCK_LATENCY = 3e-6
#: Making and uploading the tables of either takes this for a call.
SHARD_TABLES = 40e-6
