"""Plot logical against physical error rate: python examples/logical_error_rates.py [--device cuda]

sinter samples stim's surface codes under circuit noise, and BP+OSD decodes the shots. Below the
threshold, where the curves cross, a larger code fails less often. It needs the `qec` extra.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import sinter
import stim
from matplotlib.figure import Figure

import fieldwarp as fw

PHYSICAL_RATES = 0.002, 0.003, 0.005, 0.007, 0.01, 0.014
ENOUGH_ERRORS = 200


def tasks(distances: Sequence[int]) -> Iterator[sinter.Task]:
    """Yield a memory experiment of d rounds for each distance d and each physical error rate."""
    for d in distances:
        for p in PHYSICAL_RATES:
            circuit = stim.Circuit.generated(
                "surface_code:rotated_memory_z",
                distance=d,
                rounds=d,
                after_clifford_depolarization=p,
                after_reset_flip_probability=p,
                before_measure_flip_probability=p,
                before_round_data_depolarization=p,
            )
            yield sinter.Task(circuit=circuit, json_metadata={"d": d, "p": p})


def plot(statistics: Sequence[sinter.TaskStats], path: Path) -> None:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    sinter.plot_error_rate(
        ax=axes,
        stats=statistics,
        x_func=lambda each: each.json_metadata["p"],
        group_func=lambda each: f"distance {each.json_metadata['d']}",
    )
    axes.set(xscale="log", yscale="log", title="Rotated surface codes, BP+OSD of order 7")
    axes.set(xlabel="physical error rate", ylabel="logical error rate in d rounds")
    axes.grid(which="both", alpha=0.3)
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Plot the logical error rates of surface codes.")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--distances", type=int, nargs="+", default=[3, 5, 7])
    parser.add_argument("--shots", type=int, default=20_000, help="the most for one point")
    parser.add_argument("--workers", type=int, help="by default one a core, or two for a GPU")
    parser.add_argument("-o", "--output", type=Path, default="logical_error_rates.png")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    statistics = sinter.collect(
        num_workers=options.workers or (2 if on_gpu else os.cpu_count()),
        tasks=tasks(options.distances),
        decoders=["fieldwarp-osd7-cuda" if on_gpu else "fieldwarp-osd7"],
        custom_decoders=fw.codes.sinter_decoders(),
        max_shots=options.shots,
        max_errors=ENOUGH_ERRORS,
        max_batch_size=16_384 if on_gpu else None,
    )
    for each in sorted(statistics, key=lambda x: (x.json_metadata["d"], x.json_metadata["p"])):
        d, p = each.json_metadata["d"], each.json_metadata["p"]
        print(f"distance {d}, p = {p}: {each.errors} logical errors in {each.shots} shots")
    plot(statistics, options.output)
    print(f"wrote {options.output}")


if __name__ == "__main__":
    main()
