"""The manual, the examples and the build."""

import os
import re
import runpy
import subprocess
import sys

import pytest
import winnow


def test_the_manuals_examples_print_what_they_say(root, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for page in ("README.md", "docs/python.md"):
        scope = {}
        for code in re.findall(r"^```python\n(.*?)^```", (root / page).read_text(), re.S | re.M):
            if "from_pretrained" not in code:  # `make check-real` downloads the model for that one.
                exec(code, scope)
                assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
    assert scope


def test_the_sharing_example(root, capsys):
    runpy.run_path(root / "scripts/examples/share_torch.py", run_name="__main__")
    assert capsys.readouterr().out == "batch: [[1, 2, 0], [4, 0, 0], [7, 8, 9]]\npacked: [1, 2, 4, 7, 8, 9]\n"


def test_public_names_are_documented():
    assert all(getattr(winnow, name).__doc__ for name in winnow.__all__)


def test_missing_build_dependencies_are_named_in_one_line(root, tmp_path):
    environment = {**os.environ, "CPPFLAGS": "-nostdinc", "LUA": "no-such-lua"}
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}"]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    (line,) = done.stderr.removeprefix("[wheel]\n").splitlines()
    assert done.returncode != 0 and {"lua5.4", "libsleef-dev", "libzip-dev"} <= set(line.split())
    assert "python3-dev" not in line and "make" not in line


def test_cuda_tensors_pass_through_with_no_wait_on_the_simulator(root, build):
    if not (build / "python/winnow/winnow_cuda.so").exists():
        pytest.skip("the CUDA plug-in was not built")
    environment = {
        **os.environ,
        "PYTHONPATH": build / "python",
        "LD_LIBRARY_PATH": build / "sim",
        "CUDASIM_TRACE": "1",
    }
    done = subprocess.run(
        [sys.executable, root / "spec/python/on_simulator.py"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    promised, counted = re.findall(r"BEGIN(.*?)END", done.stderr, re.S)
    assert "launch" in promised and "sync" not in promised and "sync" in counted
