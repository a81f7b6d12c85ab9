"""A pytest plugin that leaves out the tests of GPU code, and can thin out the rest."""

import math
import random
from itertools import groupby


def pytest_addoption(parser):
    text = "run one in N of each test's cases, but at least one, and always the same"
    parser.addoption("--one-in", type=int, default=1, metavar="N", help=text)


def is_for_the_cpu(item):
    # A parameter that names a device asks for its fixture only once the test runs.
    names_a_gpu = "emulated" in item.name or "cuda" in item.name
    return not names_a_gpu and {"emulator", "gpu"}.isdisjoint(item.fixturenames)


def pytest_collection_modifyitems(config, items):
    kept = set()
    for name, group in groupby(filter(is_for_the_cpu, items), lambda i: i.nodeid.split("[")[0]):
        cases = list(group)
        count = math.ceil(len(cases) / config.getoption("one_in"))
        kept.update(random.Random(name).sample(cases, count))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
