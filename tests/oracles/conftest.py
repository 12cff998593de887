import os
from pathlib import Path

import pytest
from public_data import ROOT, dolly_rows, model_folder


@pytest.fixture(scope="session")
def bin_dir() -> Path:
    return Path(os.environ.get("BISTABLE_BIN", ROOT / "build" / "bin")).resolve()


@pytest.fixture(scope="session")
def smollm() -> Path:
    return model_folder()


@pytest.fixture(scope="session")
def dolly() -> list[dict[str, str]]:
    return dolly_rows("test")
