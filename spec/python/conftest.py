"""The tests of the Python package. WINNOW_TEST_DEVICE=cuda runs those that take `device` on a GPU."""

import os
import subprocess
from pathlib import Path

import pytest
import torch

ROOT = Path(os.environ.get("WINNOW_TEST_ROOT") or Path(__file__).resolve().parents[2])


@pytest.fixture
def device():
    return os.environ.get("WINNOW_TEST_DEVICE", "cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def build():
    return Path(os.environ.get("WINNOW_TEST_BUILD", ROOT / "build"))


@pytest.fixture
def interpreter(build):
    def run(*words):
        return subprocess.run(
            [build / "winnow", *words], check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run


def pytest_collection_modifyitems(items):
    if os.environ.get("WINNOW_TEST_DEVICE") == "cuda":
        items[:] = [item for item in items if "device" in item.fixturenames]


def pytest_terminal_summary(terminalreporter):
    passed, failed, broken = (
        len(terminalreporter.stats.get(kind, [])) for kind in ("passed", "failed", "error")
    )
    terminalreporter.write_line(f"python: {passed} passed, {failed + broken} failed")
