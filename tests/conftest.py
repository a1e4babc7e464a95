import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_inputs():
    if "GPM_TEST_DATA" not in os.environ:
        pytest.skip("GPM_TEST_DATA does not name a folder of public input files")
    return Path(os.environ["GPM_TEST_DATA"]) / "inputs"
