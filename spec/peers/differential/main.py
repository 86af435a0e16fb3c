"""Runs seeded random programs in winnow and compares them with PyTorch: shapes, dtypes, values and errors."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from itertools import count
from pathlib import Path

import composed_gradients
import composing
import computing
import indexing
import layers
import packing
import reducing
import selecting
import torch
from program import NoOracle, Program

HERE = Path(__file__).resolve().parent

# Each family of cases, with its share of them.
FAMILIES: dict[Callable[[Program], None], int] = {
    indexing.views: 30,
    indexing.pieces: 6,
    indexing.assignment: 20,
    indexing.write_through_view: 8,
    indexing.scatter: 12,
    indexing.masked_write: 5,
    selecting.by_index: 7,
    selecting.by_mask: 5,
    selecting.places: 3,
    selecting.sequence_mask: 1,
    selecting.unravel_index: 1,
    selecting.repeat_interleave: 2,
    computing.unary: 12,
    computing.activation: 3,
    computing.binary: 24,
    computing.number_first: 2,
    computing.where: 2,
    computing.ternary: 5,
    computing.conversion: 4,
    computing.softmax: 4,
    computing.matmul: 6,
    computing.joining: 3,
    computing.triangle: 1,
    computing.constructor: 2,
    reducing.accumulation: 10,
    reducing.extreme: 10,
    reducing.cumsum: 3,
    reducing.scan: 3,
    reducing.exponential: 2,
    reducing.segment_kinds: 2,
    reducing.segment_reduce: 2,
    reducing.ranking: 6,
    reducing.unique: 1,
    reducing.bincount: 1,
    reducing.search: 2,
    packing.pack: 1,
    packing.unpack: 1,
    packing.numbering: 1,
    packing.group_by: 1,
    packing.within_segments: 3,
    packing.segment_argsort: 1,
    packing.attention: 3,
    packing.norm: 3,
    layers.linear: 2,
    layers.one_hot: 1,
    layers.loss: 4,
    layers.conv1d: 2,
    layers.attention: 2,
    layers.routed: 1,
    composed_gradients.gradient: 8,
    composing.rearranging: 3,
    composing.pad: 2,
    composing.grids: 1,
    composing.diff: 1,
    composing.without_nan: 2,
    composing.median: 1,
    composing.quantile: 1,
    composing.norm: 1,
    composing.cdist: 1,
    composing.index_put: 2,
    composing.einsum: 3,
    composing.distinct: 2,
    composing.isin: 1,
    composing.search_by_sorter: 1,
    composing.limits: 1,
}


def make_case(seed: int, number: int) -> Program:
    """The same seed and number always give the same case."""
    for attempt in count():
        program = Program(f"{seed} {number} {attempt}")
        family = program.choices(list(FAMILIES), list(FAMILIES.values()))[0]
        program.lines.append(f"-- {family.__name__}: --seed {seed} --case {number}")
        try:
            family(program)
        except NoOracle:
            continue
        return program
    raise AssertionError


def run_cases(interpreter: str, device: str, sources: list[str]) -> list[str]:
    """A verdict for each case: "ok", or what went wrong. A crash costs only the case that it happens in."""
    verdicts: list[str] = []
    while len(verdicts) < len(sources):
        with tempfile.TemporaryFile("w+") as cases:
            cases.write("".join(source + "\n\n" for source in sources[len(verdicts) :]))
            cases.seek(0)
            environment = os.environ | {"WINNOW_TEST_DEVICE": device}
            command = [interpreter, str(HERE / "runner.lua")]
            done = subprocess.run(
                command, stdin=cases, stdout=subprocess.PIPE, text=True, env=environment, cwd=HERE.parents[2]
            )
        lines = done.stdout.splitlines()
        if not lines or lines[0] != "ready":
            sys.exit(f"differential: the runner could not start on {device}")
        verdicts += lines[1:]
        if len(verdicts) < len(sources):
            verdicts.append(f"the interpreter ended with status {done.returncode}")
        elif done.returncode != 0:
            verdicts[-1] = f"the interpreter ended with status {done.returncode} after the last case"
    return verdicts


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interpreter", default="build/winnow")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cpu", help="where winnow makes its tensors"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=20000, help="how many to run")
    parser.add_argument("--case", type=int, help="run and print this one alone")
    parser.add_argument("--show", type=int, default=20, help="how many failures to print in full")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    numbers = range(1, arguments.cases + 1) if arguments.case is None else [arguments.case]
    sources, errors = [], 0
    for number in numbers:
        program = make_case(arguments.seed, number)
        sources.append("\n".join(program.lines))
        errors += program.expects_error
    verdicts = run_cases(os.path.abspath(arguments.interpreter), arguments.device, sources)
    failed = 0
    for source, verdict in zip(sources, verdicts, strict=True):
        failed += verdict != "ok"
        if arguments.case is not None or (verdict != "ok" and failed <= arguments.show):
            print(f"{source}\n-- {verdict}\n")
        elif verdict != "ok":
            print(f"{source.splitlines()[0]}: {verdict}")
    print(f"{errors} of the cases expect an error at some step")
    print(f"differential: {len(sources) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
