"""Run Python in a new process, on the checkout's package unless told otherwise."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=ROOT, **variables):
    """The finished process, with its output as text. Keywords are environment variables."""
    changes = {"PYTHONPATH": ROOT, "PYTHONUTF8": 1} | variables
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in changes.items()},
        capture_output=True,
        encoding="utf-8",
        timeout=400,
    )


def output_of(*arguments, **options):
    """What a process that must succeed printed."""
    process = python(*arguments, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def scene(*arguments, **options):
    """The words printed by a function of `tests.stress.scenes`."""
    return output_of("-m", "tests.stress.scenes", *arguments, **options).split()
