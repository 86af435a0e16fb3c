"""Builds the wheel's contents with `make python`. The Makefile's variables, such as CUDA, come from the
environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Debian's package for each thing that the build needs.
PROGRAMS = {"make": "make", "pkg-config": "pkg-config", "lua5.4": "lua5.4"}
HEADERS = {
    "stdio.h": "libc6-dev",
    "Python.h": "python3-dev",
    "lua.h": "liblua5.4-dev",
    "sleef.h": "libsleef-dev",
    "jansson.h": "libjansson-dev",
    "zip.h": "libzip-dev",
    "png.h": "libpng-dev",
}
# The variables that name other programs than those.
OVERRIDES = {"pkg-config": "PKG_CONFIG", "lua5.4": "LUA"}


def output_of(command: str, given: str = "") -> str | None:
    done = subprocess.run(command, shell=True, input=given, capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


def missing_packages() -> list[str]:
    programs = {name: os.environ.get(OVERRIDES.get(name, ""), name) for name in PROGRAMS}
    missing = [PROGRAMS[name] for name, program in programs.items() if not shutil.which(program)]
    compiler = os.environ.get("CC", "cc")
    if output_of(f"{compiler} --version") is None:
        # With no compiler to look for headers, all are named, so that one install is enough.
        return [*missing, "gcc", *HEADERS.values(), "libopenblas0-pthread"]
    lua = output_of(f"{programs['pkg-config']} --cflags {os.environ.get('LUA_PACKAGE', 'lua5.4')}")
    flags = f"-I'{sysconfig.get_path('include')}' {lua or '-I/usr/include/lua5.4'} $CPPFLAGS"
    for header, package in HEADERS.items():
        if (
            output_of(f"{compiler} {flags} -E -x c -", f"#if !__has_include(<{header}>)\n#error\n#endif\n")
            is None
        ):
            missing.append(package)
    openblas = os.environ.get("OPENBLAS_LIBRARY") or output_of(
        f"{compiler} -print-file-name=libopenblas.so.0"
    )
    return missing if openblas and os.path.isfile(openblas) else [*missing, "libopenblas0-pthread"]


class BuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("winnow has no editable install: run `make python`, and put build/python on PYTHONPATH.")
        if missing := missing_packages():
            sys.exit(
                f"To build winnow, first install these or their equivalents: apt install {' '.join(missing)}"
            )
        jobs = [] if "-j" in os.environ.get("MAKEFLAGS", "") else [f"-j{len(os.sched_getaffinity(0))}"]
        include = f"PYTHON_INCLUDE={sysconfig.get_path('include')}"
        if subprocess.run(["make", *jobs, "python", include], cwd=self.root).returncode != 0:
            sys.exit("`make python` failed.")
        package = Path(self.root, os.environ.get("BUILD", "build"), "python", "winnow")
        build_data["force_include"] = {
            str(path): f"winnow/{path.name}" for path in package.iterdir() if path.is_file()
        }
        build_data["pure_python"] = False
        build_data["tag"] = "cp310-abi3-" + sysconfig.get_platform().replace("-", "_")
