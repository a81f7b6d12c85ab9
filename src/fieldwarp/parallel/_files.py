"""Sealing and checking many sets, one task for each. Workers must see the same paths."""

import os
import resource
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from fieldwarp import sealed
from fieldwarp._files.paths import FilePath
from fieldwarp._files.urls import Place, StorageOptions, Url, place_of
from fieldwarp._progress import report_progress
from fieldwarp._untraced import untraced
from fieldwarp.parallel._drafts import Sealing
from fieldwarp.parallel._tasks import Job, path_for_workers
from fieldwarp.parallel._workers import Devices, Workers, result_of
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._arguments import Paths
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._signing import AnySigningKey, SigningKey
from fieldwarp.sealed._spreading import code_for


@untraced
def seal(
    sources: Iterable[FilePath],
    paths: Iterable[Paths],
    *,
    signing_key: AnySigningKey,
    key: Any = None,
    encrypt: bool = True,
    shards: str | tuple[int, int] | None = None,
    spare_folders: int = 1,
    overwrite: bool = False,
    return_exceptions: bool = False,
    executor: Any = None,
    device: Devices = None,
    storage_options: StorageOptions = None,
) -> list[Any]:
    """Seal each source to its path as `sealed.seal` does, and return the ids of the sets.

    `key` may be a file from `keygen secret`. With an executor, both keys must be files. All sources
    are tried before the first error is raised. With `return_exceptions`, the list holds each error
    instead of its set's id.

    >>> for name in "a.bin", "b.bin":
    ...     np.arange(100).tofile(name)
    >>> signing_key = fw.ed25519.PrivateKeys.generate(1)
    >>> ids = fw.parallel.seal(
    ...     ["a.bin", "b.bin"], ["a", "b"], signing_key=signing_key, key=os.urandom(32)
    ... )
    >>> len(ids)
    2
    """
    workers = Workers(executor, device)
    keys = _keys(signing_key, _arguments.sealing_key(key, encrypt), workers)
    targets = _targets(paths, workers, storage_options)
    files = [_for(workers, place_of(x, storage_options)) for x in _listed(sources, "sources")]
    if len(files) != len(targets):
        raise ValueError(f"each source needs a path, but there are {len(files)} and {len(targets)}")
    _require_apart(files, targets)
    sealings = [
        Sealing(Destination(target, code_for(shards, target, spare_folders), overwrite))
        for target in targets
    ]
    outcomes: dict[int, Any] = {}

    def jobs() -> Iterator[tuple[int, Job]]:
        for index, (sealing, file) in enumerate(zip(sealings, files, strict=True)):
            try:
                job = unfinished.push(sealing).begin(file, *keys)
            except (OSError, ValueError) as error:
                outcomes[index] = _finished(sealing, error)
            else:
                yield index, job

    with ExitStack() as unfinished, workers:
        for index, outcome in workers.outcomes(jobs(), _most_drafted(targets)):
            outcomes[index] = _finished(sealings[index], outcome)
            report_progress(len(outcomes) / len(files))
    return _in_order(outcomes, targets, return_exceptions)


@untraced
def check(
    paths: Iterable[Paths],
    *,
    signer: Any,
    return_exceptions: bool = False,
    executor: Any = None,
    device: Devices = None,
    storage_options: StorageOptions = None,
) -> list[Any]:
    """Check the set at each path as `sealed.check` does, and return the reports.

    All sets are tried before the first error is raised. With `return_exceptions`, the list holds
    each error instead of its set's report.

    >>> np.arange(100).tofile("data.bin")
    >>> signing_key = fw.ed25519.PrivateKeys.generate(1)
    >>> ids = fw.parallel.seal(["data.bin"], ["set"], signing_key=signing_key, encrypt=False)
    >>> [report.state for report in fw.parallel.check(["set"], signer=signing_key.public_keys())]
    ['whole']
    """
    with Workers(executor, device) as workers:
        targets, signers = _targets(paths, workers, storage_options), _arguments.public_keys(signer)
        jobs = (partial(_check, target, signers) for target in targets)
        outcomes: dict[int, Any] = {}
        for index, outcome in workers.outcomes(enumerate(jobs)):
            outcomes[index] = outcome
            report_progress(len(outcomes) / len(targets))
    return _in_order(outcomes, targets, return_exceptions)


def _check(target: list[Place], signers: list[bytes], device: str) -> sealed.Report:
    return sealed.check(target, signer=signers, device=device)


def _most_drafted(targets: list[list[Place]]) -> int:
    """Return how many sets can be sealed at once within half of the limit on open files.

    A set that is being sealed keeps a lock file open in each of its folders.
    """
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return sys.maxsize
    return max(files // 2 // max(map(len, targets), default=1), 1)


def _finished(sealing: Sealing, outcome: Any) -> Any:
    try:
        with sealing:
            return sealing.finish(*result_of(outcome))
    except Exception as error:
        return error


def _in_order(
    outcomes: dict[int, Any], targets: list[list[Place]], return_exceptions: bool
) -> list[Any]:
    listed = [outcomes[index] for index in range(len(targets))]
    for index, outcome in enumerate(listed):
        if isinstance(outcome, BaseException) and not return_exceptions:
            outcome.add_note(f"Of set {index}, at {targets[index][0]}. The others were tried too.")
            raise outcome
    return listed


def _keys(signing_key: Any, key: Any, workers: Workers) -> tuple[Any, Any]:
    if not workers.is_local:
        path = None if key is None else path_for_workers(key, "key")
        return path_for_workers(signing_key, "signing_key"), path
    return SigningKey(signing_key), _arguments.secret_key(key)


def _targets(
    paths: Iterable[Paths], workers: Workers, options: StorageOptions
) -> list[list[Place]]:
    if options and not workers.is_local:
        raise ValueError(
            "storage options may hold secrets, which are never sent to an executor; configure"
            " fsspec in the environment of the caller and of the workers"
        )
    targets = (_arguments.paths_in(path, options) for path in _listed(paths, "paths"))
    return [[_for(workers, path) for path in target] for target in targets]


def _for(workers: Workers, path: Place) -> Place:
    """Return the path as the workers need it. An executor's may have another working folder."""
    return path if workers.is_local or isinstance(path, Url) else path.absolute()


def _listed(values: Iterable[Any], name: str) -> list[Any]:
    if isinstance(values, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a list, with an item for each set")
    return list(values)


def _require_apart(sources: list[Place], targets: list[list[Place]]) -> None:
    owners: dict[Place, int] = {}
    for index, target in enumerate(targets):
        for path in target:
            if owners.setdefault(path.resolve(), index) != index:
                raise ValueError(f"{path}: two sets would go there, and one replace the other")
    for index, source in enumerate(sources):
        # Unlike `resolve`, this leaves a loop of links to be reported for its own set.
        real = source if isinstance(source, Url) else Path(os.path.realpath(source))
        if owners.get(real, index) != index:
            raise ValueError(f"{source}: one set would replace it, perhaps before another reads it")
