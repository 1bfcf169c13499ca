"""Every program that the set-up calls to change the machine or to use the network, chosen by argument 1."""

import json
import os
import sys
import time
from pathlib import Path

name, *arguments = sys.argv[1:]
program = Path(name).name
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps([program, *arguments]), file=calls)


def copy_to(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


if program in ("python3", "python"):
    if arguments[:2] == ["-m", "venv"]:
        copy_to(Path(arguments[2], "bin/python"), Path(name).read_text())
        Path(arguments[2], "lib/python3/site-packages/nvidia/cu13/lib").mkdir(parents=True)
        Path(arguments[2], "lib/python3/site-packages/nvidia/cu13/bin").mkdir()
    elif "pip" in arguments:
        print("pip's output")
        sys.stdin.read()
        time.sleep(float(os.environ.get("PIP_SECONDS", 0)))
        sys.exit(int(os.environ.get("PIP_STATUS", 0)))
    elif "version.py" in arguments[1]:
        print("12" if "cu126" in name else "13")
elif program == "cmake":
    folder = Path(arguments[arguments.index("-B") + 1])
    settings = [word[2:].replace("=", ":STRING=", 1) for word in arguments if word.startswith("-D")]
    (folder / "CMakeCache.txt").write_text("\n".join(settings) + "\n")
    (folder / "build.ninja").touch()
elif program == "ninja":
    print("ninja: no work to do.")
    copy_to(Path(arguments[1], "bin/say-hello"), '#!/bin/sh\nprintf "%s\\n" $$ "$PWD" "$@"\ncat\nexit 7\n')
