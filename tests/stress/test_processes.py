import os

import pytest

from tests.processes import output_of, scene

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def test_json_is_the_same_in_any_process_compiled_or_not():
    expected = scene("fingerprints", PYTHONHASHSEED=1)
    assert len(set(expected)) == 10
    assert scene("fingerprints", PYTHONHASHSEED=2) == expected
    # A limit on rows spares `learn` its teacher, whose forests take a minute uncompiled.
    assert scene("fingerprints", 3, NUMBA_DISABLE_JIT=1) == scene("fingerprints", 3)


@needs_fork
def test_a_fork_after_use_and_while_another_thread_grows():
    assert scene("fork_after_and_during_use") == ["same"]


@needs_fork
def test_a_fork_while_another_thread_compiles(tmp_path):
    assert scene("fork_while_compiling", NUMBA_CACHE_DIR=tmp_path).count("1.0") == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_does_not_wait_for_the_compiler_or_harm_it(tmp_path):
    said = scene("interrupt_while_compiling", NUMBA_CACHE_DIR=tmp_path)
    assert said == ["interrupted", "1.0", "compiled"]


@pytest.mark.parametrize("threads", ["allowed", "refused"])
@pytest.mark.parametrize("when", ["atexit", "thread"])
def test_work_after_the_main_thread_has_ended(tmp_path, when, threads):
    said = scene("work_late", when, tmp_path / "model.gz", threads, NUMBA_CACHE_DIR=tmp_path)
    assert said == ["True", "1.0"]


def test_the_first_import_may_come_at_exit():
    program = """
import atexit, threading

@atexit.register
def late():
    import pureforest
    print(pureforest.build_forest({"x": [1, 2], "y": ["a", "b"]}, trees=2, threads=2))
"""
    assert "2 trees" in output_of("-c", program)
