"""Our simulated controllers write what the real ones wrote, cycle for cycle."""

import pytest

from support.controller_recordings import CASES, FOLDER, largest_gap, replay


@pytest.mark.parametrize("name", CASES)
def test_simulated_controller_writes_what_the_real_one_did(name, tmp_path):
    assert largest_gap(*replay(name, tmp_path)) < 1e-5


def test_every_recording_has_its_inputs():
    assert {path.stem for path in FOLDER.iterdir()} == set(CASES)
