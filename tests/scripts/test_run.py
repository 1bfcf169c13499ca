"""The decisions of scripts/run, on a make-believe machine whose PATH holds only stand-ins and basic tools."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = """awk bash cat cut dirname env flock ln mkdir mv nproc paste readlink realpath rm sed sha256sum sort
sync touch uniq""".split()  # noqa: SIM905
RAN = 7  # the exit status of the stand-in command


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "bin"
        self.checkout = folder / "a checkout"
        self.dependencies = self.checkout / "third_party/dependencies.cmake"
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        for path in [self.checkout / "app/say_hello.cpp", self.dependencies, folder / "calls"]:
            path.parent.mkdir(exist_ok=True)
            path.touch()
        self.bin.mkdir()
        for tool in TOOLS:
            (self.bin / tool).symlink_to(shutil.which(tool))
        stand_in = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("stand_in.py"))])
        for name in ["apt-get", "ccache", "curl", "ninja", "python3"]:
            self.program(name, f'exec {stand_in} "$0" "$@"')
        self.program("cmake", f'[ "$1" = --version ] && echo cmake version 4.10.0 || {stand_in} "$0" "$@"')
        self.program("g++", "echo 16.1.0")
        self.program("ar", "")
        self.program("uname", "echo Linux x86_64")
        self.program("getconf", "echo glibc 2.36")
        self.program("id", "echo 0")
        self.program("nvidia-smi", "exit 9")
        self.environment = {
            "PATH": str(self.bin),
            "HOME": str(folder / "a home"),
            "CALLS": str(folder / "calls"),
            "CUDA_HOME": str(folder / "no toolkit"),
        }

    def program(self, name, body):
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)

    def cards(self, *lines):
        self.program("nvidia-smi", f"printf '%s\\n' {shlex.join(lines)}")

    def start(self, *arguments, **environment):
        command = [self.checkout / "scripts/run", *(arguments or ["say-hello"])]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment | environment, text=True, **pipes
        )

    def run(self, *arguments, **environment):
        process = self.start(*arguments, **environment)
        _, messages = process.communicate(timeout=120)
        return process.returncode, messages

    def calls(self, word=""):
        calls = [" ".join(json.loads(line)) for line in (self.folder / "calls").read_text().splitlines()]
        return [call for call in calls if word in call]

    def setting(self, name):
        lines = (self.checkout / "build/CMakeCache.txt").read_text().splitlines()
        return dict(line.split(":STRING=") for line in lines).get(name)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_the_command_replaces_the_script_and_keeps_its_streams_folder_and_arguments(machine):
    process = machine.start("say-hello", "two words", "", "*")
    output, messages = process.communicate("input\n")
    assert output.splitlines() == [str(process.pid), str(machine.folder), "two words", "", "*", "input"]
    assert process.returncode == RAN
    assert "pip's output" in messages


def test_a_second_run_is_silent_and_neither_installs_nor_configures(machine):
    machine.run()
    before = len(machine.calls())
    assert machine.run() == (RAN, "")
    assert [call.split()[0] for call in machine.calls()[before:]] == ["ninja"]


def test_an_unknown_command_lists_the_known_ones(machine):
    status, messages = machine.run("say_hello")
    assert (status, machine.calls()) == (2, [])
    assert "the commands are: say-hello" in messages


@pytest.mark.parametrize(
    ("program", "body"),
    [("uname", "echo Darwin arm64"), ("getconf", "echo glibc 2.17"), ("getconf", "exit 1")],
)
def test_another_system_is_refused_before_any_download(machine, program, body):
    machine.program(program, body)
    status, messages = machine.run()
    assert (status, machine.calls()) == (1, [])
    assert "WSL2" in messages


@pytest.mark.parametrize(
    ("program", "body", "message"),
    [
        ("g++", "echo 9.4.0", "needs GCC 16 or later, as g++ (found: 9.4.0)"),
        ("g++", "exit 127", "needs GCC 16 or later, as g++ (found: none)"),
        ("cmake", "echo cmake version 4.3.4", "needs CMake 4.4 or later, as cmake (found: 4.3.4)"),
    ],
)
def test_an_old_toolchain_is_refused_before_any_download(machine, program, body, message):
    machine.program(program, body)
    status, messages = machine.run()
    assert (status, machine.calls()) == (1, [])
    assert message in messages


def test_a_folder_that_cmake_3_configured_is_configured_afresh(machine):
    machine.run()
    with (machine.checkout / "build/CMakeCache.txt").open("a") as cache:
        cache.write("CMAKE_CACHE_MAJOR_VERSION:INTERNAL=3\n")
    assert machine.run()[0] == RAN
    assert len(machine.calls("cmake -S")) == 2


def test_root_installs_only_what_the_product_lacks(machine):
    (machine.bin / "ccache").unlink()
    machine.dependencies.write_text(
        "headroom_dependency(a absent/a.h liba-dev a)\nheadroom_dependency(c stdio.h libc6-dev)\n"
        "if(HEADROOM_TESTS)\n  headroom_dependency(b absent/b.h libb-dev)\nendif()\n"
    )
    assert machine.run()[0] == RAN
    assert machine.calls("apt-get")[-1].endswith(" install ccache liba-dev")


@pytest.mark.parametrize("lacking", ["root", "apt"])
def test_without_root_or_apt_the_exact_command_is_printed(machine, lacking):
    (machine.bin / "ninja").unlink()
    if lacking == "root":
        machine.program("id", "echo 1000")
    else:
        (machine.bin / "apt-get").unlink()
    status, messages = machine.run()
    assert status == 1
    assert messages.endswith("sudo apt-get update && sudo apt-get install -y ninja-build\n")
    assert machine.calls("install") == []


@pytest.mark.parametrize(
    ("cards", "wheel", "architectures"),
    [
        ([], "cpu", ""),
        (["7.5, 580.65.06"], "cu132", "75"),
        (["12.0, 590.44", "8.6, 590.44", "8.6, 590.44"], "cu132", "86;120"),
        (["7.5, 550.54"], "cu126", "75"),
        (["6.1, 580.65"], "cu126", ""),
        (["8.6, 580.65", "7.0, 580.65"], "cu126", "86"),
        (["7.5, 515.65"], "cpu", ""),
        (["12.0, 570.86"], "cpu", ""),
    ],
)
def test_the_wheel_and_the_kernels_follow_card_and_driver(machine, cards, wheel, architectures):
    machine.cards(*cards)
    machine.program("nvcc", "echo release 12.6,")
    assert machine.run()[0] == RAN
    assert machine.setting("HEADROOM_PYTHON").endswith(f"-{wheel}/bin/python")
    assert machine.setting("HEADROOM_CUDA_ARCHITECTURES") == architectures
    (install,) = machine.calls("torch==2.14.1" if wheel == "cu126" else "torch==2.16.0")
    assert (f"/whl/{wheel}" in install) == (wheel != "cu132")
    assert bool(machine.calls("cuda-toolkit[nvcc")) == (wheel == "cu132")  # the nvcc at hand is CUDA 12's


def test_a_matching_nvcc_is_used(machine):
    machine.cards("8.9, 580.65")
    machine.program("nvcc", "echo release 13.4,")
    machine.run()
    assert machine.setting("CMAKE_CUDA_COMPILER") == str(machine.bin / "nvcc")
    assert machine.calls("cuda-toolkit") == []


@pytest.mark.parametrize("host_compiler", [{}, {"CUDAHOSTCXX": "g++-12"}])
def test_an_nvcc_that_refuses_the_compiler_is_passed_over(machine, host_compiler):
    machine.cards("8.9, 580.65")
    machine.program("nvcc", 'echo release 13.0,; [ "$2" != g++ ]')
    machine.run(**host_compiler)
    assert bool(machine.calls("cuda-toolkit")) == (not host_compiler)


def test_cuda_12_without_nvcc_builds_no_kernels_and_says_so(machine):
    machine.cards("7.5, 550.54")
    status, messages = machine.run()
    assert (status, machine.setting("HEADROOM_CUDA_ARCHITECTURES")) == (RAN, "")
    assert "install CUDA Toolkit 12" in messages


def test_kernels_are_compiled_on_request_without_a_card(machine):
    machine.run(HEADROOM_CUDA_ARCHITECTURES="all")
    assert machine.setting("HEADROOM_CUDA_ARCHITECTURES") == "all"
    assert len(machine.calls("cublas]")) == 1


def test_a_mended_driver_is_noticed(machine):
    machine.run()
    machine.cards("7.5, 580.65")
    machine.run()
    assert "cu132" in machine.setting("HEADROOM_PYTHON")


@pytest.mark.parametrize("cards", [[], ["7.5, 550.54"]])
def test_without_pytorchs_index_the_least_of_pypis_wheel_is_fetched(machine, cards):
    machine.cards(*cards)
    machine.program("curl", "exit 6")
    _, messages = machine.run()
    (install,) = machine.calls("torch==2.16.0")
    assert "--no-deps torch==2.16.0 nvidia-cuda-runtime" in install
    assert "GB" in messages
    assert ("only the CPU" in messages) == bool(cards)


def test_the_users_own_python_is_left_alone(machine):
    assert machine.run(HEADROOM_PYTHON="python3")[0] == RAN
    assert machine.setting("HEADROOM_PYTHON") == str(machine.bin / "python3")
    assert machine.calls("pip") == []


def test_a_failed_install_is_redone(machine):
    assert machine.run(PIP_STATUS="1")[0] == 1
    assert machine.calls("cmake") == []
    assert machine.run()[0] == RAN
    assert len(machine.calls("-m venv")) == 2


def test_two_runs_at_once_install_once(machine):
    processes = [machine.start(PIP_SECONDS="0.5") for _ in range(2)]
    for process in processes:
        process.communicate(timeout=120)
        assert process.returncode == RAN
    assert len(machine.calls("torch==2.16.0")) == 1


@pytest.mark.parametrize(("variable", "below"), [("HEADROOM_CACHE", ""), ("XDG_CACHE_HOME", "headroom")])
def test_the_cache_can_be_moved(machine, variable, below):
    machine.run(**{variable: str(machine.folder / "elsewhere")})
    assert Path(machine.setting("HEADROOM_PYTHON")).parents[3] == machine.folder / "elsewhere" / below
