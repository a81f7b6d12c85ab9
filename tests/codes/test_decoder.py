"""BpOsd against ldpc, on every device and through every library."""

import pickle
import signal
import threading

import numpy as np
import pytest
from scipy import sparse

import fieldwarp as fw
from fieldwarp import _backends, _native
from fieldwarp._backends import costs
from fieldwarp._backends.cuda.codes import decoder as gpu_decoder
from fieldwarp.codes import BpOsd

REPETITION = np.array([[1, 1, 0], [0, 1, 1]], np.uint8)


def random_model(rng, rows, columns, shots, *, degrees=(2, 5), errors=0.1):
    """H, priors that are all different, and syndromes with about `errors` errors for each row."""
    H = np.zeros((rows, columns), np.uint8)
    for column in H.T:
        column[rng.choice(rows, rng.integers(*degrees), replace=False)] = 1
    priors = rng.uniform(0.2, 1.8, columns) * errors * rows / columns
    return H, priors, syndromes_of(H, rng.random((shots, columns)) < priors)


def syndromes_of(H, errors):
    return (np.asarray(errors, np.int64) @ H.T % 2).astype(np.uint8)


def by_ldpc(package, H, priors, syndromes, iterations=30, scaling=0.625, order=0):
    decoder = package("ldpc").BpOsdDecoder(
        sparse.csr_matrix(H),
        error_channel=list(priors),
        max_iter=iterations,
        bp_method="minimum_sum",
        ms_scaling_factor=scaling,
        osd_method="osd_cs" if order else "osd_0",
        osd_order=order,
    )
    return np.array([decoder.decode(syndrome) for syndrome in syndromes])


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"iterations": 1},
        {"iterations": 4, "scaling": 0.0, "order": 1},
        {"iterations": 3, "scaling": 0.875, "order": 7},
        {"order": 60},
    ],
    ids=str,
)
def test_answers_are_those_of_ldpc(package, monkeypatch, rng, instruction_set, settings):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", instruction_set)
    H, priors, syndromes = random_model(rng, 45, 410, 100, errors=0.15)
    errors = BpOsd(H, priors, **settings).decode(syndromes)
    assert (syndromes_of(H, errors) == syndromes).all()
    # Rounding may put two nearly equal beliefs in the other order.
    assert (errors != by_ldpc(package, H, priors, syndromes, **settings)).any(1).sum() <= 1


def test_each_order_finds_cheaper_answers(rng):
    H, priors, syndromes = random_model(rng, 45, 410, 200, errors=0.2)
    low, single, pairs = (
        BpOsd(H, priors, order=order).decode(syndromes) @ -np.log(priors) for order in (0, 1, 40)
    )
    for dear, cheap in (low, single), (single, pairs):
        assert (cheap <= dear + 1e-3).all()
        assert (cheap < dear - 1).any()


@pytest.mark.parametrize("is_shared", [True, False], ids=["shared", "global"])
@pytest.mark.parametrize(
    ("rows", "columns", "shots", "degrees", "settings"),
    [
        (13, 29, 12, (0, 4), {"order": 1024, "iterations": 2}),
        (33, 600, 4, (2, 6), {"scaling": 0.0, "iterations": 5}),
        (70, 150, 6, (2, 5), {"order": 9, "iterations": 3}),
        (40, 90, 3, (30, 41), {"order": 3, "scaling": 1.0, "iterations": 40}),
    ],
)
@pytest.mark.parametrize("device", ["emulated", "cuda"], indirect=True)
def test_a_gpu_gives_the_answers_of_the_cpu(
    device, monkeypatch, rng, is_shared, rows, columns, shots, degrees, settings
):
    if not is_shared:
        monkeypatch.setattr(gpu_decoder, "_DECLARED_BYTES", _backends.gpu().shared_bytes - 80)
        monkeypatch.setattr(_backends.gpu(), "memory_bytes", 200_000)
    H, priors, syndromes = random_model(rng, rows, columns, shots, degrees=degrees, errors=0.25)
    for given in priors, 0.05:  # Equal priors leave many ties to break.
        errors = BpOsd(H, given, device=device, **settings).decode(syndromes)
        assert (syndromes_of(H, errors) == syndromes).all()
        assert (errors == BpOsd(H, given, **settings).decode(syndromes)).all()


def test_more_checks_than_a_block_has_threads(device, rng):
    H, priors, syndromes = random_model(rng, 1100, 1500, 1, errors=0.02)
    errors = BpOsd(H, priors, iterations=1, device=device).decode(syndromes)
    assert (syndromes_of(H, errors) == syndromes).all()
    assert (errors == BpOsd(H, priors, iterations=1).decode(syndromes)).all()


@pytest.mark.parametrize("order", [0, 7])
def test_a_model_too_large_for_shared_memory(gpu, rng, order):
    H, priors, syndromes = random_model(rng, 1320, 28410, 40, errors=0.1)
    errors = BpOsd(H, priors, order=order, device="cuda").decode(syndromes)
    assert (errors == BpOsd(H, priors, order=order).decode(syndromes)).all()


def test_a_shot_does_not_depend_on_its_batch(each_partition, monkeypatch, rng):
    monkeypatch.setattr(costs, "LONGEST_PART", 1e-6)  # The workers pause after each step.
    H, priors, syndromes = random_model(rng, 30, 100, 70, errors=0.15)
    decoder = BpOsd(H, priors, scaling=0, order=4)
    alone = np.array([decoder.decode(syndrome) for syndrome in syndromes])
    assert (decoder.decode(syndromes) == alone).all()
    assert (decoder.decode(syndromes.reshape(7, 10, 30)) == alone.reshape(7, 10, 100)).all()
    assert (decoder.decode(np.asfortranarray(syndromes)[::-2]) == alone[::-2]).all()
    assert (decoder.decode(fw.GF(2)(syndromes)[::-2]) == fw.GF(2)(alone[::-2])).all()


def test_beliefs_that_keep_growing_do_not_overflow(package, rng):
    H, priors, syndromes = random_model(rng, 60, 120, 100, degrees=(3, 4), errors=0.05)
    # No beliefs satisfy the last three checks, so the others' grow for all of the iterations.
    H = sparse.block_diag([H, [[1, 1, 0], [0, 1, 1], [1, 1, 1]]]).toarray().astype(np.uint8)
    stuck = np.hstack([syndromes, np.tile([1, 0, 0], (100, 1))]).astype(np.uint8)
    errors = BpOsd(H, [*priors, 0, 0, 0], iterations=300, scaling=1).decode(stuck)
    assert (syndromes_of(H, errors) == stuck).all()
    assert errors[:, :120].sum() < 1.2 * 100 * priors.sum()


def test_certain_and_likely_errors(device):
    def decoded(priors, syndrome):
        return BpOsd(REPETITION, priors, order=2, device=device).decode(syndrome).tolist()

    assert decoded([0, 0.1, 0.1], [1, 0]) == [0, 1, 1]
    assert decoded([1, 0.1, 0.1], [0, 0]) == [1, 1, 1]
    assert decoded(0.9, [1, 1]) == [1, 0, 1]
    assert decoded(0.5, [0, 0]) == [0, 0, 0]
    assert decoded(0, [1, 1]) in ([0, 1, 0], [1, 0, 1])


@pytest.mark.parametrize("order", [0, 3])
def test_the_absence_of_a_likely_error_is_decoded_as_an_error_would_be(device, rng, order):
    H, priors, syndromes = random_model(rng, 20, 50, 6, errors=0.3)
    priors, is_likely = np.round(priors * 2**20) / 2**20, rng.random(50) < 0.5
    expected = BpOsd(H, priors, iterations=2, order=order).decode(syndromes) ^ is_likely
    decoder = BpOsd(H, np.where(is_likely, 1 - priors, priors), iterations=2, order=order)
    given = fw.GF(2)(syndromes ^ syndromes_of(H, is_likely), device=device)
    assert decoder.decode(given).tolist() == expected.tolist()
    assert given.tolist() == syndromes_of(H, expected).tolist()


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (3, 4)])
def test_empty_models_and_batches(device, shape):
    decoder = BpOsd(np.zeros(shape, np.uint8), 0.1, order=3, device=device)
    for batch in (), (0,), (3,), (2, 0):
        errors = decoder.decode(np.zeros((*batch, shape[0]), np.uint8))
        assert (errors.shape, errors.dtype, errors.any()) == ((*batch, shape[1]), np.uint8, False)
    if shape[0]:
        with pytest.raises(ValueError, match="no sum of columns"):
            decoder.decode([1] * shape[0])


@pytest.mark.parametrize("order", [0, 2])
def test_a_syndrome_outside_the_span_names_its_shot(device, order):
    decoder = BpOsd([[1, 1, 0], [0, 1, 1], [1, 0, 1]], 0.1, order=order, device=device)
    good, bad = [1, 1, 0], [1, 0, 0]
    with pytest.raises(ValueError, match=r"of shot 1 is no sum of columns of H.* the first of 2$"):
        decoder.decode([good, bad, good, bad])
    with pytest.raises(ValueError, match=r"of shot \[1, 0\] is no sum .* gives it$"):
        decoder.decode([[good, good], [bad, good]])
    with pytest.raises(ValueError, match="the syndrome is no sum"):
        decoder.decode(bad)
    assert decoder.decode(good).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda H: H.astype(bool),
        lambda H: H.astype(float),
        fw.GF(2),
        *(sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array),
        lambda H: sparse.csr_array(H.astype(bool)),
        lambda H: sparse.coo_array((H.ravel(), np.indices(H.shape).reshape(2, -1))),
    ],
)
def test_every_form_of_checks(rng, convert):
    H, priors, syndromes = random_model(rng, 20, 50, 20)
    expected = BpOsd(H, priors).decode(syndromes)
    assert (BpOsd(convert(H), priors.tolist()).decode(syndromes) == expected).all()


def test_the_result_is_of_the_syndromes_kind(package):
    decoder, F = BpOsd(REPETITION, 0.1), package("galois").GF(2)
    assert decoder.decode(b"\1\1") == decoder.decode(bytearray([1, 1])) == b"\0\1\0"
    for make in fw.GF(2), F, np.array:
        errors = decoder.decode(make([[1, 1]]))
        assert (type(errors), errors.tolist()) == (type(make([1])), [[0, 1, 0]])


def test_a_decoder_keeps_its_own_model_and_can_be_pickled(device):
    H, priors = sparse.csc_array(REPETITION), np.array([0.3, 0.01, 0.3])
    decoder = BpOsd(H, priors, device=device)
    H.indices[:], priors[:] = 0, 0.1
    assert decoder.decode([1, 1]).tolist() == [1, 0, 1]
    assert pickle.loads(pickle.dumps(decoder)).decode([1, 1]).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"H": [[1, 2, 0]]}, ValueError, r"H: the entry 2 at \[0, 1\]"),
        ({"H": sparse.csr_array([[1, 0, -1]])}, ValueError, r"H: the entry -1 at \[0, 2\]"),
        ({"H": sparse.coo_array(([1, 1], ([0, 0], [1, 1])))}, ValueError, "the entry 2 at"),
        ({"H": fw.GF(3)([[1, 1, 0]])}, TypeError, r"H: .*GF\(3\)"),
        ({"H": [1, 1, 0]}, ValueError, "a row for each check"),
        ({"H": sparse.coo_array((70_000, 3))}, ValueError, "70000 rows, .* at most 65536"),
        ({"H": sparse.coo_array((1, 2**40))}, ValueError, "columns, .* at most 16777216"),
        ({"priors": [0.1, 0.1]}, ValueError, r"H's 3 columns, but has the shape \(2,\)"),
        ({"priors": [0.1, np.nan, 0.1]}, ValueError, r"priors\[1\] is nan"),
        ({"priors": 4.6}, ValueError, "priors is 4.6, but a probability"),
        ({"priors": None}, TypeError, "priors"),
        ({"priors": ["0.1"] * 3}, TypeError, "priors must be probabilities"),
        ({"iterations": 0}, ValueError, "ldpc's 0 stands for"),
        ({"iterations": 2.5}, TypeError, "iterations must be an integer"),
        ({"scaling": 1.5}, ValueError, "scaling must be from 0 to 1"),
        ({"scaling": np.nan}, ValueError, "scaling must be from 0 to 1"),
        ({"order": -1}, ValueError, "order must be from 0 to 1024"),
        ({"device": "tpu"}, ValueError, "unknown device"),
        ({"device": "cuda:99"}, fw.DeviceError, "(?i)cuda"),
    ],
)
def test_mistaken_models(changes, error, message):
    with pytest.raises(error, match=message):
        BpOsd(**{"H": REPETITION, "priors": 0.1, **changes})


@pytest.mark.parametrize(
    ("syndromes", "error", "message"),
    [
        ([[0, 1], [2, 0]], ValueError, r"syndromes: the entry 2 at \[1, 0\]"),
        (np.array([256, 0]), ValueError, "the entry 256"),
        ([0.5, 0], ValueError, "the entry 0.5"),
        (np.zeros((2, 5), bool), ValueError, r"H's 2 rows, but their shape is \(2, 5\)"),
        (1, ValueError, r"their shape is \(\)"),
        ("11", TypeError, "syndromes"),
    ],
)
def test_mistaken_syndromes(syndromes, error, message):
    with pytest.raises(error, match=message):
        BpOsd(REPETITION, 0.1).decode(syndromes)


def test_each_library(library, rng):
    H, priors, syndromes = random_model(rng, 20, 50, 20)
    expected, given = BpOsd(H, priors).decode(syndromes), library.make(syndromes.astype(bool))
    for device in None, "cpu", "auto":
        errors = BpOsd(library.make(H), priors, device=device).decode(given)
        assert library.same_kind(errors, given)
        assert (library.read(errors) == expected).all()
    assert library.read(BpOsd(H, library.make(priors)).decode(given[0])).shape == (50,)


def test_ctrl_c_stops_a_long_run(rng):
    H, priors, syndromes = random_model(rng, 300, 3000, 100, errors=0.4)
    decoder = BpOsd(H, priors, iterations=2**20)  # This would take minutes.
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        timer.start()
        decoder.decode(syndromes)
