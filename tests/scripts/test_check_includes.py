import subprocess
import sys
from pathlib import Path

import pytest

CHECKER = Path(__file__).resolve().parents[2] / "scripts/check_includes.py"


@pytest.mark.parametrize(
    ("file", "include", "allowed"),
    [
        ("modules/models/gpt2.cpp", "runtime/error.h", True),
        ("modules/decode/beam.cpp", "data/tokenizer.h", True),
        ("app/main.cpp", "ops/linear.h", True),
        ("tests/ops/a_test.cpp", "tasks/task.h", True),
        ("modules/ops/cpu/a.cpp", "hwy/highway.h", True),
        ("modules/ops/cpu/a.cpp", "nn/block.h", False),
        ("modules/ops/cpu/a.cpp", "../../nn/block.h", False),
        ("modules/train/loop.cpp", "modules/models/gpt2.h", False),
        ("data/text.cpp", "ops/linear.h", False),
        ("modules/nn/a.cpp", "tests/support.h", False),
        ("modules/unlisted/a.cpp", "runtime/error.h", False),
    ],
)
def test_includes_point_one_way(tmp_path, file, include, allowed):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{include}"\n')
    done = subprocess.run([sys.executable, CHECKER, file], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode == 0) == allowed
    assert (file in done.stderr) != allowed
