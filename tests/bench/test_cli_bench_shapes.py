import numpy as np
import pytest

from fieldwarp import GF, _backends
from fieldwarp._bench import inputs, stack_checks
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.shapes import jobs
from fieldwarp._bench.shapes.search import Search


class Modelled:
    """A job whose time is a formula of its sizes, and the rig that reads that time."""

    title, quick = "{} of {} x {}", False
    choose, require = Rig.choose, Rig.require
    is_cpu, name = True, "a model"

    def __init__(self, slowdown):
        self.slowdown = slowdown

    def fits(self, sizes, most_bytes):
        return np.prod(sizes) <= most_bytes

    def prepare(self, rig, sizes):
        return jobs.Case(lambda: 1e-9 * np.prod(sizes) * self.slowdown(sizes), bool)

    def time(self, call, pace):
        return call(), call()


def worst_steps(slowdown):
    model = Modelled(slowdown)
    steps = [Search(model, model, rng).worst_step() for rng in np.random.default_rng(1).spawn(60)]
    return sorted(filter(None, steps), key=lambda step: -step.slowdown())


def test_smooth_work_has_no_step_above_a_tenth():
    steps = worst_steps(lambda sizes: 1)
    assert len(steps) > 50
    assert all(1 < step.slowdown() < 1.101 and step.after >= 1e-3 for step in steps)


@pytest.mark.parametrize(("axis", "edge"), [(0, 100), (1, 1024), (2, 777)])
def test_the_search_finds_a_planted_cliff(axis, edge):
    worst = worst_steps(lambda sizes: 1 + 1.2 * (sizes[axis] > edge))[0]
    before, after = map(int, worst.title.split()[2 * axis].split(".."))
    assert before <= edge < after <= 1.1 * before
    assert worst.slowdown() > 2.2


def test_the_luck_of_an_input_is_no_cliff():
    class Lucky(Modelled):
        def prepare(self, rig, sizes):
            luck = rig.rng.choice([1, 3])
            return jobs.Case(lambda: 1e-9 * np.prod(sizes) * luck, bool)

    model = Lucky(None)
    steps = [Search(model, model, rng).worst_step() for rng in np.random.default_rng(1).spawn(9)]
    assert max(step.slowdown() for step in filter(None, steps)) < 1.101


def test_the_worst_steps_come_first_and_a_seed_chooses_the_shapes(report):
    def jobs_of(seed):
        rows = report(f"shapes --device cpu --seed {seed}")
        figures = [row["figure"] for row in rows]
        assert figures == sorted(figures, reverse=True)
        return {row["work"].partition(",")[0] for row in rows}

    assert set() != jobs_of(1) == jobs_of(1) != jobs_of(2)


@pytest.mark.parametrize(
    ("job", "sizes"),
    [
        (jobs.Product(GF(2)), (3, 5, 70, 9)),
        (jobs.Reduction(GF(256), inputs.half_rank), (3, 6, 9)),
        (jobs.Rank(GF(2), inputs.sparse), (3, 12, 9)),
        (jobs.Solving(GF(65521)), (3, 5, 7, 2)),
        (jobs.Encoding("zfec"), (3, 5, 2, 40)),
        (jobs.Rebuilding("cauchy"), (3, 2, 5, 40)),
    ],
)
def test_each_job_passes_its_own_check_alone(device, job, sizes):
    with Rig(_backends.choose_device(device), quick=True, threads=1).running() as rig:
        case, other = job.prepare(rig, sizes), job.prepare(rig, sizes)
        assert case.is_right(case.call())
        assert not case.is_right(other.call() - 1 if isinstance(job, jobs.Rank) else other.call())


@pytest.mark.parametrize("F", [2, 256, 2**64 - 59, 3**5], indirect=True)
def test_one_wrong_matrix_fails_the_check_of_a_stack(F, reference):
    rig, A = Rig(_backends.CPU, quick=True, threads=1), F.random((3, 8, 4), seed=1)
    A = A @ F.random((3, 4, 12), seed=2)
    right = np.stack([reference.rref(each) for each in np.asarray(A)])
    assert stack_checks.is_reduced_form(rig, F(right), A)
    good, larger = F(right[1]), np.concatenate([A[1, :-1], F.random((1, 12), seed=3)])
    for wrong in [
        good[[1, 0, *range(2, 8)]],
        good[[*range(1, 8), 7]],
        np.concatenate([good[:1] + good[1:2], good[1:]]),
        reference.rref(np.asarray(larger)),
        right[0],
    ]:
        assert not stack_checks.is_reduced_form(rig, F([right[0], np.asarray(wrong), right[2]]), A)
