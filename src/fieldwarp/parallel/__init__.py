"""Independent work, split over the local GPUs, a `concurrent.futures.Executor` or a Dask cluster.

Every call takes two options. `executor` is an Executor or a `distributed.Client`; without one, each
device gets a thread. `device` is a name, a list of names, or "all" for every GPU. The default is
every local GPU, or with an executor each worker's current GPU. A machine without a GPU uses its
CPU.

With an executor, secret keys are given as paths, which the workers read.
"""

from fieldwarp.parallel._distance import distance_bound
from fieldwarp.parallel._files import check, seal
from fieldwarp.parallel._search import Search
from fieldwarp.parallel._signatures import sign, verify, verify_each
from fieldwarp.parallel._stacks import map_stack

__all__ = [
    "Search",
    "check",
    "distance_bound",
    "map_stack",
    "seal",
    "sign",
    "verify",
    "verify_each",
]
