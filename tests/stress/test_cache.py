"""The cache of compiled code, tried on the routing kernel."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes import ROOT, scene

COMPILED, LOADED = ["1.0", "compiled"], ["1.0", "loaded"]


@pytest.fixture
def install(tmp_path):
    """A copy of the package, which a process started in this folder imports."""
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "pureforest", tmp_path / "pureforest", ignore=skipped)
    return tmp_path


def test_processes_compile_at_once_into_an_empty_cache(tmp_path):
    cache, meeting = tmp_path / "cache", tmp_path / "meeting"
    meeting.mkdir()
    dtypes = ["float32", "float64", "float64"]

    def race(dtype):
        return scene("route_in_step", dtype, meeting, len(dtypes), NUMBA_CACHE_DIR=cache)

    with ThreadPoolExecutor(len(dtypes)) as pool:
        assert list(pool.map(race, dtypes)) == [COMPILED] * len(dtypes)
    for dtype in set(dtypes):
        assert scene("route", dtype, NUMBA_CACHE_DIR=cache) == LOADED


def test_an_install_with_no_writable_cache(install):
    # Permissions do not stop root, but nobody can make a folder where a file stands.
    blocker = install / "pureforest/kernels/__pycache__"
    blocker.touch()
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], blocker)
    assert scene("route", cwd=install, **places) == COMPILED
    assert not list(install.rglob("*.nbc"))


def test_a_full_disk_only_keeps_the_cache_empty(tmp_path):
    pytest.importorskip("resource")
    said = scene("route_on_a_full_disk", NUMBA_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1)
    assert said == COMPILED
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_an_upgrade_of_a_callee_is_seen_through_a_stale_cache(install):
    callee = install / "pureforest/kernels/arrays.py"
    # With this, later rows read the first row's cell, which is right for half of them.
    upgrade = """
from pureforest.kernels.runtime import inlined

@inlined
def at(index):
    return np.uint64(index if index < 256 else 0)
"""
    options = {"cwd": install, "NUMBA_CACHE_DIR": install / "cache"}
    assert scene("route_after_appending", callee, upgrade, **options) == COMPILED
    assert scene("route", **options) == ["0.5", "compiled"]


def test_a_damaged_cache_is_replaced(tmp_path):
    def cut_short(content):
        return content[: len(content) // 2]

    def overwritten(content):
        return content[:1000] + bytes(100) + content[1100:]

    scene("route", NUMBA_CACHE_DIR=tmp_path)
    for damage in (cut_short, overwritten):
        for path in tmp_path.rglob("*.nb?"):
            path.write_bytes(damage(path.read_bytes()))
        assert scene("route", NUMBA_CACHE_DIR=tmp_path) == COMPILED
    assert scene("route", NUMBA_CACHE_DIR=tmp_path) == LOADED
