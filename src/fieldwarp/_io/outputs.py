"""Outputs as a command line names them: a path, or "-" for standard output."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from fieldwarp._io.inputs import input_size
from fieldwarp._outputs import Output, create


@contextmanager
def open_output(
    name: str, *, force: bool = False, binary: bool = False, private: bool = False
) -> Iterator[Output]:
    """As `create`. Every refusal comes before the caller's work."""
    opened: AbstractContextManager[Output]
    if name not in ("-", "/dev/stdout"):
        opened = create(name, replace=force, how_to_replace="--force", private=private)
    elif sys.stdout is None:
        raise ValueError("standard output is closed")
    else:
        opened = nullcontext(Output(sys.stdout.buffer, "standard output"))
    with opened as output:
        if binary and output.stream.isatty():
            raise ValueError("the output is binary and would go to a terminal; name a file with -o")
        yield output


def require_other_than(output: str, *key_files: str) -> None:
    for key_file in key_files:
        exist = input_size(output) is not None and input_size(key_file) is not None
        if exist and Path(output).samefile(key_file):
            raise ValueError(f"{output}: the output would replace the key file")
