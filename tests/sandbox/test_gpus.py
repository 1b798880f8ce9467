"""These tests find and hand out the GPUs of a made-up machine."""

import threading

import pytest

from pat_web import config
from sandbox import gpus
from sandbox.resources import Resources
from tests.support.gpus import MIGS, UUIDS, forget

pytestmark = pytest.mark.usefixtures("gpu_machine")


def units():
    return " ".join(config.load().resources.units.get("gpu", ()))


def test_by_default_each_gpu_and_mig_device_that_may_be_opened_is_a_unit(gpu_machine):
    assert units() == "0 1 2:0 2:1"
    (gpu_machine / "dev/nvidia2").unlink()
    assert units() == "1 2:0 2:1"


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("", ""),
        ("-1", ""),
        ("NoDevFiles", ""),
        ("1,0", "1 0"),
        ("0,7,1", "0"),
        ("2", "2:0 2:1"),
        (f"{UUIDS[1]}, GPU-aa1", "1 0"),
        ("GPU-aa", ""),
        (MIGS[1], "2:1"),
        (f"MIG-{UUIDS[2]}/3/0", "2:0"),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(monkeypatch, visible, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert units() == expected


@pytest.mark.parametrize(
    ("named", "expected"),
    [("", ""), (f"1,{UUIDS[1]}", "1"), (f"{MIGS[1]},2:0", "2:1 2:0"), ("GPU-cc", "2:0 2:1")],
)
def test_a_person_may_name_them_by_number_or_uuid(monkeypatch, named, expected):
    monkeypatch.setenv("PAT_RESOURCES", f"gpu={named}")
    assert units() == expected


@pytest.mark.parametrize(
    ("named", "words"),
    [
        ("0,3", "GPU 3, which this machine lacks. It has 0, 1, 2:0, 2:1"),
        ("2:2", "lacks"),
        ("MIG-ff", "lacks"),
        ("1", "GPU 1, which CUDA_VISIBLE_DEVICES leaves out"),
    ],
)
def test_one_that_is_absent_or_not_visible_is_refused(monkeypatch, named, words):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,2")
    monkeypatch.setenv("PAT_RESOURCES", f"gpu={named}")
    with pytest.raises(config.SettingError, match=f"PAT_RESOURCES .*{words}"):
        config.load()


def test_where_nvidia_smi_fails_the_kernel_tells_of_whole_gpus(gpu_machine):
    told = gpus.inventory()
    (gpu_machine / "bin/nvidia-smi").write_text("#!/bin/bash\nexit 9")
    forget()
    assert gpus.inventory() == (*told[:2], gpus.Gpu("2", UUIDS[2], ("nvidia1",)))


def test_a_lease_is_on_the_gpu_whatever_number_a_process_has_for_it(tmp_path, monkeypatch):
    second, impatient = gpus.inventory()[1], threading.Event()
    with Resources(tmp_path, {"gpu": ("1",)}).hold(["gpu"]), monkeypatch.context() as job:
        job.setattr(gpus, "inventory", lambda: (gpus.Gpu("0", second.uuid, second.devices),))
        threading.Timer(0.1, impatient.set).start()
        with Resources(tmp_path).hold(["gpu"], impatient) as held:
            assert held == {}
