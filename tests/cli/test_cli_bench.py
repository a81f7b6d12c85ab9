import json

import numpy as np
import oracles
import pytest
import structured

import fieldwarp as fw
from fieldwarp._backends.cpu import aes, ed25519, gf256
from fieldwarp._backends.cuda import limits
from fieldwarp._bench import gf256_checks
from fieldwarp._bench.row import Row, Scale, Timing


@pytest.fixture
def short_probes(monkeypatch):
    for name, value in vars(limits).items():
        if isinstance(value, limits.Probe):
            monkeypatch.setattr(limits, name, value._replace(steps=1))


def test_every_kernel_beside_its_peer_and_limit(cli, device, short_probes, monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "1")
    rows = json.loads(cli.ok(f"bench --quick --json --device {device}"))["rows"]
    assert {row["work"].split()[0] for row in rows} == {"AES-128", "AES-256", "GF(2^8)", "Ed25519"}
    for row in rows:
        assert row["device"].startswith(device)
        assert row["figure"] > 0
        assert row["limit"]["figure"] > 0
        assert row["peers"][0]["name"].split()[0] in ("cryptography", "galois", "PyNaCl")


def test_the_table_of_one_part(cli, monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "2")
    table = cli.ok("bench ed25519 --quick --device cpu").decode()
    assert table.index("cpu, 1 thread") < table.index("PyNaCl") < table.index("cpu, 2 threads")
    assert table.count("Ed25519 public keys") == 2
    assert "AES" not in table


@pytest.mark.parametrize(
    ("part", "kernels", "name"),
    [
        ("aes", aes.CpuAes, "ctr"),
        ("gf256", gf256.CpuGf256, "multiply"),
        ("ed25519", ed25519.CpuEd25519, "base_multiples"),
    ],
)
def test_a_wrong_result_stops_it(cli, monkeypatch, part, kernels, name):
    right = getattr(kernels, name)

    def wrong(self, out, *arguments, **options):
        right(self, out, *arguments, **options)
        out.flat[-1] ^= 1

    monkeypatch.setattr(kernels, name, wrong)
    assert "gave a wrong result on cpu" in cli.refused(f"bench {part} --quick --json --device cpu")


def test_only_the_reduced_form_passes_its_check(rng):
    a = structured.low_rank(rng, 20, 30)
    A, right = fw.GF(256)(a), oracles.rref(a)
    assert gf256_checks.is_reduced_form(right, A)
    changed, unreduced, short = right.copy(), right.copy(), right.copy()
    changed[3, -1] ^= 1
    unreduced[0] ^= right[1]
    short[9] = 0
    larger = oracles.rref(np.vstack([a[:-1], structured.dense(rng, 1, 30)]))
    for wrong in (changed, unreduced, short, larger, right[[1, 0, *range(2, 20)]]):
        assert not gf256_checks.is_reduced_form(wrong, A)


def test_rates_and_times_meet_their_bars_from_opposite_sides():
    for scale, figure, bar in [(Scale("GB/s", 8e9), 4, 3), (Scale("ms"), 2000, 2500)]:
        row = Row("", "", scale, 2, Timing("", 1), {"peer": 10}, scale.seconds(bar)).report()
        assert (row["figure"], row["limit"]["share"], row["peers"][0]["speedup"]) == (
            figure,
            0.5,
            5,
        )
        assert row["bar"] == {"figure": pytest.approx(bar), "met": True}
