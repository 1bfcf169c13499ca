"""Run folders that a release wrote still open. tests/stored_runs/README.md says how they were made."""

import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "stored_runs/format_1"


@pytest.mark.parametrize("task", ["gpt2", "nmt", "vit", "nlu"])
def test_it_answers_and_resumes_as_it_did(headroom, task):
    shutil.copytree(STORED / task, headroom.folder, dirs_exist_ok=True)
    expected = json.loads((headroom.folder / "expected.json").read_text())
    answer = headroom.run(*expected["use"], "--precision", "fp32", stdin=expected["input"]).stdout
    assert answer.startswith(expected["answer"])
    assert "Resuming after step 3" in headroom.run(*expected["train"], "--steps", 6).stderr
    assert list(headroom.metrics("loss").values()) == pytest.approx(expected["losses"], rel=1e-4)
    assert "Ended at step 6" in (headroom.folder / "run/report.html").read_text()
