from concurrent.futures import ThreadPoolExecutor

import pytest

from fieldwarp import GF, codes, parallel
from fieldwarp._bench.codes.bicycles import bicycle
from fieldwarp.parallel import _distance

CODES = {"CSS": [*map(GF(2), bicycle((6, 6)))], "classical": [GF(5).random((20, 40), seed=1)]}


def plain(bound):
    return bound._replace(word=bound.word.tolist())[:]


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("task_seconds", [1.0, 0.0], ids=["whole tasks", "tasks cut short"])
def test_split_trials_give_the_same_bound(name, task_seconds, monkeypatch):
    monkeypatch.setattr(_distance, "_MOST_TASK_SECONDS", task_seconds)
    expected = plain(codes.distance_bound(*CODES[name], trials=150, seed=1))
    with ThreadPoolExecutor(3) as pool:
        for where in {"device": ["cpu", "cpu"]}, {"executor": pool, "device": "auto"}:
            assert (
                plain(parallel.distance_bound(*CODES[name], trials=150, seed=1, **where))
                == expected
            )


def test_a_gpu_and_the_cpu_share_a_search(emulated_gpu):
    bound = parallel.distance_bound(*CODES["CSS"], trials=9, seed=1, device=["cuda", "cpu"])
    assert plain(bound) == plain(codes.distance_bound(*CODES["CSS"], trials=9, seed=1))


def test_a_timed_search_leaves_no_gaps(monkeypatch):
    monkeypatch.setattr(_distance, "_MOST_TASK_SECONDS", 0.0)
    bound = parallel.distance_bound(*CODES["classical"], seconds=0.05, device=["cpu"] * 3)
    again = codes.distance_bound(*CODES["classical"], trials=bound.trials, seed=bound.seed)
    assert plain(bound) == plain(again)


def test_a_workers_error_is_raised():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="unknown device 'tpu'"):
        parallel.distance_bound(*CODES["CSS"], executor=pool, device="tpu")
