"""The flight recorder, and headroom-doctor. NVIDIA's libraries are stand-ins."""

import ctypes
import json
import resource
import signal
import time

import pytest

from commands import DEVICE, STAND_INS

CARD = {"bus_id": "0000:01:00.0", "watts": 279, "watts_limit": 280, "lowest_watts_limit": 100, "celsius": 70}
CARD |= {"megahertz": 1770, "percent_busy": 99, "throttles": []}


def no_core_file():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def end_uncleanly(headroom, number=signal.SIGKILL):
    process = headroom.start(*headroom.training("--steps", 1000000, "--patience", 0), preexec_fn=no_core_file)
    headroom.wait_for_step(process, 2)
    process.send_signal(number)
    process.communicate()
    assert process.returncode == -number
    return headroom.folder / "run/flight.json"


@pytest.mark.parametrize(
    ("number", "words"),
    [(signal.SIGKILL, "killed"), (signal.SIGSEGV, "crashed with signal 11"), (signal.SIGABRT, "signal 6")],
)
def test_the_next_start_explains_an_unclean_end_once(headroom, number, words):
    record = end_uncleanly(headroom, number)
    assert words in headroom.finetune("--steps", 2).stderr
    assert not record.exists()
    assert "uncleanly" not in headroom.finetune("--steps", 3).stderr


def test_after_a_power_loss_under_load_it_goes_on_gently(headroom):
    record = end_uncleanly(headroom)
    lost = {"boot_id": "earlier", "on_gpu": True, "readings": [[CARD]] * 5}
    record.write_text(json.dumps(json.loads(record.read_text()) | lost))
    messages = headroom.finetune("--steps", 2).stderr
    for words in [
        "power supply",
        "sudo nvidia-smi -i 0000:01:00.0 -pl 196",
        "279 of 280 W",
        "goes on with --gentle",
    ]:
        assert words in messages
    assert "gentle = true" in headroom.finetune("--steps", 3).stderr
    assert "gentle true -> false" in headroom.finetune("--steps", 4, "--gentle=false").stderr


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def doctor(headroom, *flags, status, **stand_in):
    if stand_in:
        headroom.environment["LD_LIBRARY_PATH"] = str(STAND_INS)
    headroom.environment |= {f"STAND_IN_{name.upper()}": str(value) for name, value in stand_in.items()}
    return json.loads(headroom.run("headroom-doctor", "--json", *flags, status=status).stdout)


def test_a_healthy_computer_has_no_problem(headroom):
    findings = doctor(headroom, status=0)
    assert any("every kernel agrees" in finding["text"] for finding in findings)


@pytest.mark.parametrize(
    ("stand_in", "words"),
    [
        ({}, "driver is not installed (no libcuda.so.1). Install"),
        ({"error": 803}, "old one is still loaded; reboot"),
        ({"version": 11080}, "the driver serves CUDA 11.8 but LibTorch needs"),
        ({"capability": 35}, "does not support the Stand-in 35"),
        ({"free": 300}, "nearly full, with 300 MiB free of 8.0 GiB. Close python3 (process"),
    ],
)
def test_each_fault_of_the_driver_has_its_message_and_cure(headroom, stand_in, words):
    if not stand_in and has_driver():
        pytest.skip("this computer has a driver")
    findings = doctor(headroom, "--device", "cuda", status=1, **stand_in)
    if "error" not in stand_in and stand_in and any("for the CPU only" in each["text"] for each in findings):
        words = "CPU-only LibTorch"
    assert any(words in finding["text"] for finding in findings if finding["status"] == "problem")
    assert words in headroom.finetune("--device", "cuda", status=3 if "nearly full" in words else 1).stderr


def test_the_stress_test_asks_first(headroom):
    flags = ["headroom-doctor", "--stress", "--stress-time", "0s"]
    assert "units" not in headroom.run(*flags).stdout
    assert "units" not in headroom.run(*flags, stdin="n\n").stdout
    report = headroom.run(*flags, stdin="Y\r\n").stdout
    assert all(f"{units} units" in report for units in ["768", "3,072", "8,192"])


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU's step would pass too soon")
def test_a_stress_test_that_never_ended_names_its_step(headroom, cache):
    process = headroom.start("headroom-doctor", "--stress", "--yes", "--stress-time", "1m")
    record = cache / "stress.json"
    while (
        not (record.exists() and "768" in record.read_text().partition("doing")[2][:50])
        and process.poll() is None
    ):
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert "while stress-testing an MLP of 768 units" in headroom.run("headroom-doctor").stdout
    assert "uncleanly" not in headroom.run("headroom-doctor").stdout
