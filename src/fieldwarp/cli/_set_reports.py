"""What `fieldwarp check` and `list` say of a set: as lines of text, JSON and an exit status."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

import fieldwarp as fw
from fieldwarp.cli._endings import cause_of

#: The exit status of each state, with the worst state first.
STATUS = {"lost": 4, "error": 1, "repairable": 3, "whole": 0}


def described(outcome: "fw.sealed.Report | Exception") -> dict[str, Any]:
    if isinstance(outcome, Exception):
        state = "lost" if isinstance(outcome, fw.sealed.Lost) else "error"
        return {"state": state, "error": cause_of(outcome)}
    return {"state": outcome.state, **asdict(outcome)}


def verdict(description: dict[str, Any], is_spread: bool) -> str:
    """Return a one-line verdict. `is_spread` is true if several folders were searched."""
    if "error" in description:
        reason = description["error"]
    elif (margin := description["margin"]) < 0:
        reason = f"the worst stripe has {-margin} too few good blocks"
    else:
        reason = f"every stripe can lose {margin} more"
        if is_spread:
            folders = description["folder_margin"]
            reason += (
                f", and the set can lose {f'any {folders}' if folders else 'none'} of its folders"
            )
    return f"{description['state']}: {reason}"


def lines(report: "fw.sealed.Report", is_spread: bool) -> Iterator[str]:
    secrecy = "encrypted" if report.encrypted else "signed only"
    yield (
        f"set {report.set_id}: {report.size:,} bytes, {secrecy},"
        f" {report.data_shards}+{report.parity_shards} shards of {report.stripes} blocks"
    )
    for shard in report.shards:
        faults = [f"bad blocks {_ranges(shard.bad_blocks)}"] * bool(shard.bad_blocks)
        faults += ["bad header, manifest or length"] * shard.bad_frame
        state = f"{shard.path}: {'; '.join(faults) or 'good'}" if shard.path else "missing"
        yield f"{shard.number:5}  {state}"
    for path in report.ignored:
        yield f"{'':7}{path}: not of this set"
    yield from (f"{'':7}{reason}" for reason in report.unreadable)
    yield verdict(described(report), is_spread)


def content_lines(description: dict[str, Any], has_signers: bool) -> Iterator[str]:
    """Yield the lines of `fieldwarp list` for a set."""
    yield f"set {description['set_id']} in {', '.join(description['places'])}"
    if "size" not in description:
        yield f"  {description['shards']} shards, and {description.get('error', 'no manifest')}"
        return
    k, m = description["data_shards"], description["parity_shards"]
    doubt = "NOT signed by this signer" if has_signers else "signature not checked"
    yield (
        f"  {description['size']:,} bytes,"
        f" {'encrypted' if description['encrypted'] else 'signed only'},"
        f" {description['shards']} of {k}+{m} shards,"
        f" {'signature verified' if description['verified'] else doubt}"
    )
    if "error" in description:
        yield f"  cannot be read: {description['error']}"
    yield from _tensor_lines(description, indent=2)
    for file in description.get("files", ()):
        yield f"  {file['size']:15,}  {file['name']}"
        yield from _tensor_lines(file, indent=21)


def _tensor_lines(file: dict[str, Any], indent: int) -> Iterator[str]:
    for name, tensor in file.get("tensors", {}).items():
        yield f"{'':{indent}}{name}  {tensor['dtype']} {[*tensor['shape']]}"


def _ranges(numbers: tuple[int, ...]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda x: x[1] - x[0]))
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
