"""Sharing work among threads, and cutting it so that Ctrl-C is seen."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from fieldwarp._backends import costs
from fieldwarp._backends.cpu import Cpu
from fieldwarp._backends.cpu.linalg.blas import one_blas_thread
from fieldwarp._backends.threads import split
from fieldwarp._fields import describe


@pytest.mark.parametrize("threads", ["1", "3"])
def test_long_work_goes_in_short_parts_that_cover_it_once(monkeypatch, threads):
    monkeypatch.setenv("FIELDWARP_THREADS", threads)
    parts = []
    split(
        lambda part: parts.append(range(1000)[part]),
        1000,
        multiple=4,
        seconds=50 * costs.LONGEST_PART,
    )
    assert sorted(index for part in parts for index in part) == list(range(1000))
    assert all(part.start % 4 == 0 and len(part) <= 20 for part in parts)


@pytest.mark.parametrize("in_caller", [False, True])
def test_an_error_in_either_thread_ends_the_work_of_both(monkeypatch, in_caller):
    monkeypatch.setenv("FIELDWARP_THREADS", "2")
    caller, both_started, finished = threading.get_ident(), threading.Barrier(2, timeout=30), []

    def job(part):
        if part.start < 2:
            both_started.wait()
        if (threading.get_ident() == caller) == in_caller:
            raise KeyboardInterrupt
        time.sleep(0.01)
        finished.append(part)

    with pytest.raises(KeyboardInterrupt):
        split(job, 1000, multiple=1, seconds=1000)
    assert 1 <= len(finished) < 500


def test_the_callers_error_is_raised_once_a_failing_helper_has_ended(monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "2")
    caller, both_started, ended = threading.get_ident(), threading.Barrier(2, timeout=30), []

    def job(part):
        both_started.wait()
        if threading.get_ident() == caller:
            raise KeyboardInterrupt
        time.sleep(0.05)
        ended.append(part)
        raise OSError

    with pytest.raises(KeyboardInterrupt):
        split(job, 2, multiple=1, seconds=2)
    assert len(ended) == 1


def test_ctrl_c_while_the_caller_waits_is_raised_after_the_running_part(monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "2")
    caller, both_started, ended = threading.get_ident(), threading.Barrier(2, timeout=30), []

    def job(part):
        both_started.wait()
        if threading.get_ident() != caller:
            time.sleep(0.05)
            signal.pthread_kill(caller, signal.SIGINT)
            time.sleep(0.05)
            ended.append(part)

    with pytest.raises(KeyboardInterrupt):
        split(job, 2, multiple=1, seconds=2)
    assert len(ended) == 1


def test_a_job_may_split_its_own_work(monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "3")
    done = []

    def job(outer):
        for row in range(20)[outer]:
            cells = range(20 * row, 20 * row + 20)
            split(lambda part, cells=cells: done.extend(cells[part]), 20, multiple=1, seconds=1)

    split(job, 20, multiple=1, seconds=1)
    assert sorted(done) == list(range(400))


def test_a_caller_works_alone_while_the_team_is_blocked_and_gets_help_afterwards(monkeypatch):
    size = os.cpu_count() + 1
    monkeypatch.setenv("FIELDWARP_THREADS", str(size))
    all_blocked = threading.Barrier(size + 1, timeout=30)
    release, helped = threading.Event(), threading.Event()
    caller, workers = threading.get_ident(), []

    def block(_):
        all_blocked.wait()
        assert release.wait(30)

    def job(part):
        workers.append(threading.get_ident())
        if threading.get_ident() != caller:
            helped.set()
        elif part.start == 3:
            release.set()
            blocked.result()
        elif part.start > 3:
            assert helped.wait(30)

    with ThreadPoolExecutor(1) as other:
        blocked = other.submit(split, block, size, multiple=1, seconds=size)
        all_blocked.wait()
        split(job, 8, multiple=1, seconds=8)
    assert workers[:4] == [caller] * 4
    assert helped.is_set()


def python(script, threads):
    """Run a script, check that it exits cleanly, and return the lines that it printed."""
    environment = os.environ | {"FIELDWARP_THREADS": str(threads)}
    ended = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=60
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout.splitlines()


def test_threads_that_wait_or_are_idle_use_no_processor_time():
    script = """
import threading, time
from fieldwarp._backends.threads import split

both_started, caller = threading.Barrier(2), threading.get_ident()

def job(part):
    both_started.wait()
    if threading.get_ident() != caller:
        time.sleep(0.3)

time.sleep(0.3)  # The threads of BLAS spin for a while after they start.
start = time.process_time()
split(job, 2, multiple=1, seconds=2)
time.sleep(0.3)
print(time.process_time() - start)
"""
    assert float(*python(script, 2)) < 0.05


def test_the_process_exits_cleanly_while_daemon_threads_work():
    script = """
import threading
import numpy as np
import fieldwarp as fw

data, A = np.zeros(4 << 20, np.uint8), fw.GF(256).random((600, 600), seed=1, device="cpu")

def repeat(work, ran):
    while True:
        work()
        ran.set()

for work in (lambda: fw.aes.ctr(bytes(16), bytes(16), data, device="cpu"), A.row_reduce):
    ran = threading.Event()
    threading.Thread(target=repeat, args=(work, ran), daemon=True).start()
    ran.wait()
print("done")
"""
    for _ in range(3):
        assert python(script, 2) == ["done"]


@pytest.mark.parametrize(
    "start", ["atexit.register(work)", "work(); atexit.register(work)", "work(); last = Last(work)"]
)
def test_work_is_done_while_the_interpreter_shuts_down(start):
    script = f"""
import atexit

class Last:
    def __init__(self, call):
        self.call = call

    def __del__(self):
        self.call()

def work(loaded=[]):
    if not loaded:  # Nothing can be imported by the time that `Last` is deleted.
        from fieldwarp._backends.threads import split
        loaded.append(split)
    split, done = loaded[0], []
    split(lambda part: done.extend(range(9)[part]), 9, multiple=1, seconds=0.01)
    print(sorted(done))

{start}
"""
    assert python(script, 3) == [str(list(range(9)))] * start.count("work")


@pytest.mark.parametrize(("order", "polynomial"), [(2, None), (256, 0x11D), (2**31 - 1, None)])
@pytest.mark.parametrize("shape", [(2**15, 2**15, 2**15), (2**8, 2**24, 2**8), (2**24, 2**9, 2**9)])
def test_no_piece_of_a_large_product_is_long(monkeypatch, order, polynomial, shape):
    kernels, per_word, macs = Cpu().field(describe(order, polynomial)), 8 if order == 2 else 1, []
    monkeypatch.setattr(costs, "STRASSEN_BYTE", 1)  # Its sums would need real matrices.
    for name in ("_piece", "_piece_on_team"):
        monkeypatch.setattr(
            kernels, name, lambda out, a, b, *_: macs.append(out.size * per_word * len(b))
        )
    rows, depth, columns = shape
    word = np.zeros((), np.int32 if order % 2 else np.uint8)
    sizes = (rows, columns), (rows, depth), (depth, columns)
    kernels.multiply(*(np.broadcast_to(word, (m, n // per_word)) for m, n in sizes))
    assert sum(macs) == rows * depth * columns
    assert max(macs) * kernels.seconds_per_mac < 2 * costs.LONGEST_PART


@pytest.fixture
def blas():
    libraries = ThreadpoolController().select(user_api="blas")
    if not libraries.info():
        pytest.skip("the threads of this BLAS cannot be set")
    return libraries


def threads_of(blas):
    return min(library["num_threads"] for library in blas.info())


def test_blas_has_one_thread_until_its_last_user_leaves(blas):
    with blas.limit(limits=2):
        with one_blas_thread:
            with one_blas_thread:
                assert threads_of(blas) == 1
            assert threads_of(blas) == 1
        assert threads_of(blas) == 2


def test_blas_gets_its_threads_back_when_another_thread_leaves_last(blas):
    before = threads_of(blas)
    with ThreadPoolExecutor(1) as other:
        with one_blas_thread:
            other.submit(one_blas_thread.__enter__).result()
        other.submit(one_blas_thread.__exit__).result()
        assert threads_of(blas) == before


def test_blas_has_one_thread_for_the_whole_of_a_threaded_product(blas, monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "3")
    kernels, before, during = Cpu().field(describe(2**24 - 3, None)), threads_of(blas), []
    monkeypatch.setattr(kernels, "_in_floats", lambda *_: during.append(threads_of(blas)))
    kernels.multiply(*np.zeros((3, 500, 500), np.int32))
    assert set(during) == {1}
    assert threads_of(blas) == before


def test_products_and_python_jobs_share_one_helper_also_after_a_fork():
    if not Path("/proc/self/task").is_dir():
        pytest.skip("this system does not list a process's threads")
    script = """
import os, threading
import numpy as np
import fieldwarp as fw
from fieldwarp._backends.threads import split

os.environ["FIELDWARP_THREADS"] = "1"
A = fw.GF(256).random((1024, 1024), seed=1, device="cpu")
expected = np.asarray(A @ A)

def work():
    os.environ["FIELDWARP_THREADS"] = "2"
    before = len(os.listdir("/proc/self/task"))
    same = all(np.array_equal(A @ A, expected) for _ in range(3))
    both_started = threading.Barrier(2, timeout=30)
    split(lambda _: both_started.wait(), 2, multiple=1, seconds=2)
    print(same, len(os.listdir("/proc/self/task")) - before, flush=True)

work()
if child := os.fork():
    os.waitpid(child, 0)
else:
    work()
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
    assert output.splitlines() == ["True 1"] * 2


def test_callers_that_meet_at_the_team_each_get_their_own_product(monkeypatch, rng):
    monkeypatch.setenv("FIELDWARP_THREADS", "3")
    kernels, p = Cpu().field(describe(65521, None)), 65521
    monkeypatch.setattr("fieldwarp._backends.costs.LEAST_TEAM_SHARE", 1e-12)

    def work(a):
        b, out = a[:24], np.empty_like(a)
        expected = a.astype(np.int64) @ b % p
        for _ in range(300):
            out.fill(-1)
            kernels.multiply(out, a, b)
            assert np.array_equal(out, expected)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, rng.integers(0, p, (4, 500, 24), np.int32)))
