"""BpOsd on stim's error models, alone and under sinter."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fieldwarp.codes import sinter_decoders

EXAMPLE = Path(__file__).parents[2] / "examples" / "logical_error_rates.py"


@pytest.fixture
def stim(package):
    package("sinter")
    return package("stim")


def predictions(decoder, dem, events):
    compiled = pickle.loads(pickle.dumps(decoder)).compile_decoder_for_dem(dem=dem)
    return compiled.decode_shots_bit_packed(bit_packed_detection_event_data=events)


@pytest.mark.parametrize(("order", "shots"), [(0, 3000), (7, 1000)])
def test_a_surface_code_fails_no_more_often_than_with_ldpc(package, stim, order, shots):
    circuit = stim.Circuit.generated(
        "surface_code:rotated_memory_x",
        distance=3,
        rounds=3,
        after_clifford_depolarization=0.012,
        before_measure_flip_probability=0.012,
    )
    dem = circuit.detector_error_model(decompose_errors=True)
    events, flips, _ = dem.compile_sampler(seed=1).sample(shots)
    packed = np.packbits(events, axis=1, bitorder="little")
    ours = predictions(sinter_decoders()[f"fieldwarp-osd{order}"], dem, packed) != flips

    model = package("ldpc.ckt_noise.dem_matrices").detector_error_model_to_check_matrices(dem)
    decoder = package("ldpc").BpOsdDecoder(
        model.check_matrix,
        error_channel=list(model.priors),
        max_iter=30,
        bp_method="minimum_sum",
        ms_scaling_factor=0.625,
        osd_method="osd_cs" if order else "osd_0",
        osd_order=order,
    )
    errors = np.array([decoder.decode(shot) for shot in events.astype(np.uint8)])
    theirs = errors @ model.observables_matrix.T % 2 != flips
    assert theirs.sum() > 20
    # Among the shots on which just one fails, each should be that one half of the time.
    assert ours.sum() <= theirs.sum() + 3 * np.sqrt((ours != theirs).sum())


def test_the_forms_of_an_error_model(stim, device):
    dem = stim.DetectorErrorModel("""
        error(0.1) D0 L0
        error(0.06) D0 L9
        error(0.06) D0 D1 L9 L1 ^ D1 L1
        error(0.01) L2
        repeat 9 {
            error(0.1) D1 D2 L3
            shift_detectors 1
        }
        detector D4
    """)
    decoder = sinter_decoders()["fieldwarp-osd0" + "-cuda" * (device != "cpu")]
    events = np.array([[0, 0], [0b1, 0], [0b1010, 0], [0, 0b110]], np.uint8)
    assert predictions(decoder, dem, events).tolist() == [[0, 0], [0, 0b10], [0, 0], [0b1000, 0]]


@pytest.mark.parametrize(
    ("text", "widths"), [("", (0, 0)), ("detector D3\nlogical_observable L0", (1, 1))]
)
def test_a_model_without_errors(stim, text, widths):
    events = np.zeros((5, widths[0]), np.uint8)
    found = predictions(sinter_decoders()["fieldwarp-osd7"], stim.DetectorErrorModel(text), events)
    assert (found.dtype, found.tolist()) == (np.uint8, [[0] * widths[1]] * 5)


def test_mistaken_settings_are_refused_before_any_worker_starts(stim):
    with pytest.raises(ValueError, match="order must be from 0"):
        sinter_decoders(orders=[-1])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sinter", None)
    monkeypatch.delitem(sys.modules, "fieldwarp.codes._sinter", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"needs sinter; .*\[qec\]"):
        sinter_decoders()


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_the_example_collects_and_plots(stim, device, tmp_path):
    options = f"--device {device} --distances 3 --shots 1500 --workers 1".split()
    output = subprocess.check_output([sys.executable, EXAMPLE, *options], cwd=tmp_path, timeout=300)
    rates = [int(a) / int(b) for a, b in re.findall(rb"(\d+) logical errors in (\d+)", output)]
    assert len(rates) == 6
    assert rates[0] < 0.02 < rates[-1] < 0.25
    assert (tmp_path / "logical_error_rates.png").read_bytes().startswith(b"\x89PNG")
