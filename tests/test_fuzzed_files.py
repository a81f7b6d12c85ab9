"""A short, seeded run of each campaign in fuzzing.py."""

import fuzzing
import pytest

COUNTS = {"text": 800, "npy": 300, "npz": 300, "secret": 100, "private": 300, "public": 300}


@pytest.mark.parametrize("kind", fuzzing.KINDS)
def test_damaged_files_are_read_or_clearly_refused(child, kind):
    outcomes, faults = child.submit(fuzzing.campaign, kind, 0, COUNTS[kind]).result()
    assert not faults
    assert min(outcomes["read"], outcomes["refused"]) >= COUNTS[kind] // 100
