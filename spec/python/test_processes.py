"""Threads, signals, workers and torch.distributed."""

import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import winnow
from safetensors.torch import load_file
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

# It says that it has begun, and runs until it is told to end. Python can tell it only if the GIL is free.
WAITING = """return function(begun, ended, work)
  if not begun then return 1 end
  io.open(begun, "w"):close()
  while not io.open(ended) do pcall(load(work or "")) end
  return "ended"
end"""


def once_there(path, action):
    def wait():
        while not Path(path).exists():
            time.sleep(0.005)
        action()

    thread = threading.Thread(target=wait, daemon=True)
    thread.start()
    return thread


@pytest.fixture
def paths(tmp_path):
    return str(tmp_path / "begun"), str(tmp_path / "ended")


@pytest.fixture
def handler():
    """A job in the background starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("work", ["", "require('winnow').ones(1):expand({1 << 45}):sum()"])
def test_ctrl_c_stops_a_function_which_then_works_again(work, paths, handler):
    waiting = winnow.function(WAITING)
    once_there(paths[0], ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        waiting(*paths, work)
    assert waiting() == 1


def test_ctrl_c_stops_a_product_that_would_take_hours(handler):
    x, w = np.broadcast_to(1.0, (64, 1 << 36)), np.broadcast_to(1.0, (1, 1 << 36, 64))
    threading.Timer(0.2, ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        winnow.gather_mm(x, w, np.zeros(64, int))
    assert winnow.gather_mm(x[:1, :3], w[:, :3, :1], np.zeros(1, int)) == 3


def test_a_programs_own_handler_runs_after_the_call(paths, handler):
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    once_there(paths[0], lambda: (ctrl_c(), Path(paths[1]).touch()))
    assert winnow.function(WAITING)(*paths) == "ended" and heard


def test_threads_may_call_at_once():
    function = winnow.function("return function(x) return x:square():sum() end")

    def work(seed):
        x = torch.randn(300, 400, generator=torch.Generator().manual_seed(seed), requires_grad=True)
        mask = x[:, 0] > 0
        assert_close(
            torch.autograd.grad(function(winnow.masked_select(x, mask)), x)[0], 2 * x * mask[:, None]
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(60)))


def test_pytorchs_threads_do_the_work():
    count, before = (
        winnow.function("return function() wn.ones(1 << 22):sum() return wn.get_num_threads() end"),
        torch.get_num_threads(),
    )
    try:
        for threads in (1, 7):
            torch.set_num_threads(threads)
            torch.ones(1 << 22).sum()
            running = set(os.listdir("/proc/self/task"))
            assert count() == threads
            assert set(os.listdir("/proc/self/task")) <= running
    finally:
        torch.set_num_threads(before)


def in_a_fork(work):
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


def test_a_fork_works_although_openmp_and_the_function_were_busy(paths):
    waiting, x = winnow.function(WAITING), np.arange(1 << 22)
    winnow.masked_select(x, x > 5)

    def child():
        assert waiting() == 1 and (winnow.masked_select(x, x > 5) == x[6:]).all()

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(waiting, *paths)
        once_there(paths[0], lambda: None).join()
        try:
            in_a_fork(child)
        finally:
            Path(paths[1]).touch()
        assert result.result() == "ended"


class Noisy(torch.utils.data.Dataset):
    def __init__(self):
        self.noise = winnow.function("return function(x) return x:rand_like(), math.random() end")

    def __len__(self):
        return 2

    def __getitem__(self, item):
        x = torch.arange(float(1 << 20))
        return winnow.masked_select(x, x % 2 == item), *self.noise(x[:4])


@pytest.mark.parametrize("start, workers", [("fork", 2), ("spawn", 1)])
def test_dataloader_workers_select_and_draw_their_own_numbers(start, workers):
    dataset = Noisy()
    dataset[0]
    even, odd = torch.utils.data.DataLoader(
        dataset, None, num_workers=workers, multiprocessing_context=start, timeout=300
    )
    assert_close(torch.stack([even[0], odd[0]], 1).flatten(), torch.arange(float(1 << 20)))
    assert not torch.equal(even[1], odd[1]) and even[2] != odd[2]


def test_two_workers_reach_the_weights_of_one(root, tmp_path, capsys):
    example, one, two = (
        root / "scripts/examples/train_distributed.py",
        tmp_path / "1.safetensors",
        tmp_path / "2.safetensors",
    )
    runpy.run_path(example)["main"](one)
    first, last = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert last < first / 2
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*torchrun, "--nproc-per-node=2", example, two], check=True, env=environment, timeout=600)
    assert_close(load_file(two), load_file(one), rtol=1e-4, atol=1e-5)
