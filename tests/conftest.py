import os
from pathlib import Path

import pytest
from hypothesis import settings

import sonoguide as sg

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data. Tests that need it skip without it, except in CI."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the real data in ../shared")
    return SHARED / "data"


@pytest.fixture(scope="session")
def real_scan(shared_data):
    return sg.Scan.load(shared_data / "scans" / "22w.nii.gz")


@pytest.fixture(scope="session")
def phantom():
    return sg.Scan.phantom(weeks=22, seed=0)
