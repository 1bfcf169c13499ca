"""The entry points: `launch.gpt2_finetune()` becomes bin/gpt2-finetune, with this Python's LibTorch."""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn


def start(program: Path) -> NoReturn:
    torch = find_spec("torch")
    if torch is None or torch.origin is None:
        sys.exit(f"error: {sys.executable} has no torch; `pip check` names the release to install")
    libraries = [str(Path(torch.origin).with_name("lib")), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    os.environ["HEADROOM_PYTHON"] = sys.executable
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would too
    os.execv(program, [str(program), *sys.argv[1:]])


def __getattr__(name: str) -> Callable[[], NoReturn]:
    program = Path(__file__).with_name("bin") / name.replace("_", "-")
    if not program.exists():
        raise AttributeError(name)
    return partial(start, program)
