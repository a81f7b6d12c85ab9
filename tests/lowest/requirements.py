"""Prints requirements for pip, with each floor of pyproject.toml turned into an exact version.

The argument is `build`, for the build requirements, or `test`, for all that the tests need. This
runs before anything is installed, so it uses only the standard library.
"""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
EXTRAS = ("cuda12", "dask", "fsspec", "qec", "s3")
# Of the frameworks, CuPy comes with the extra, and PyTorch's default build needs CUDA 13.
# transformers loads no model without PyTorch.
FRAMEWORKS = ("jax",)


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0]


def floors(requirements):
    """Returns the lowest version of each package, by name. Each requirement must state one."""
    found = {}
    for requirement in requirements:
        if not (floor := re.fullmatch(r"[\w.-]+>=([\d.]+)(,<[\d.]+)?", requirement)):
            raise ValueError(f"pyproject.toml must give {requirement!r} as name>=version")
        found[name_of(requirement)] = floor[1]
    return found


def build_floors():
    return floors(PYPROJECT["build-system"]["requires"])


def runtime_floors():
    project = PYPROJECT["project"]
    optional = [each for extra in EXTRAS for each in project["optional-dependencies"][extra]]
    return floors([*project["dependencies"], *optional])


def group(name):
    """Yields the requirements of a dependency group, and of the groups that it includes."""
    for entry in PYPROJECT["dependency-groups"][name]:
        yield from [entry] if isinstance(entry, str) else group(entry["include-group"])


def requirements(purpose):
    """Returns the lines for pip. A floor takes the place of what the test group asks for."""
    pinned, others = {
        "build": (build_floors(), []),
        "test": (runtime_floors(), [*group("test"), *FRAMEWORKS]),
    }[purpose]
    exact = [f"{name}=={version}" for name, version in pinned.items()]
    return exact + [each for each in others if name_of(each) not in pinned]


if __name__ == "__main__":
    print(*requirements(sys.argv[1]), sep="\n")
