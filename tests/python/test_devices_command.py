"""ingot devices"""

import os

import pytest
from support import BUILD, UNDER_WINE, not_on_windows, run, run_json

MOCK_CUDA = BUILD / "tests" / "c" / "storage" / "devices" / "mock"
needs_mock = pytest.mark.skipif(
    UNDER_WINE or not (MOCK_CUDA / "libcuda.so.1").exists(), reason="this build has no CUDA backend"
)


def test_the_table_and_the_json_agree():
    devices = run_json("devices")
    assert devices[0] == {"name": "cpu", "backend": "cpu", "description": "host memory"}
    rows = [line.split(None, 1) for line in run("devices").stdout.splitlines()[1:]]
    assert rows == [[device["name"], device["description"]] for device in devices]


def test_without_drivers_only_the_cpu_is_listed(tmp_path):
    hidden = {"VK_ICD_FILENAMES": str(tmp_path / "none.json"), "CUDA_VISIBLE_DEVICES": ""}
    assert [device["name"] for device in run_json("devices", env=os.environ | hidden)] == ["cpu"]


@needs_mock
def test_cuda_devices_are_listed_in_the_drivers_order():
    devices = run_json("devices", env=os.environ | {"LD_LIBRARY_PATH": str(MOCK_CUDA)})
    assert devices[1:3] == [{"name": f"cuda:{i}", "backend": "cuda", "description": f"Mock GPU {i}"} for i in (0, 1)]


@needs_mock
@pytest.mark.parametrize(("result", "is_failure"), [(100, False), (803, True)], ids=["no device", "driver mismatch"])
def test_a_driver_that_fails_is_told_apart_from_no_gpu(result, is_failure):
    listed = run("devices", env=os.environ | {"LD_LIBRARY_PATH": str(MOCK_CUDA), "MOCK_CUDA_INIT_RESULT": str(result)})
    assert "cuda" not in listed.stdout
    assert ("the CUDA driver failed: mock failure (CUresult 803)" in listed.stderr) == is_failure == bool(listed.stderr)


@not_on_windows("it asks glibc's loader")
def test_other_commands_load_no_driver():
    loaded = run("dtypes", env=os.environ | {"LD_DEBUG": "files"}).stderr
    assert "libc.so" in loaded and "libvulkan" not in loaded and "libcuda" not in loaded
