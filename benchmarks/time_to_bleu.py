"""Times PyTorch's way to a BLEU score on Multi30k, then gives nmt-train a share of that time."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import sacrebleu

import harness
from nmt_workload import read_lines
from peers import Peer
from updates import read_updates


def score(commands: Path, model: Path, data: Path) -> float:
    _, output = harness.run(
        [commands / "nmt-translate", model, "--beam", 4, "--input", data / "test_2016_flickr.en"], {}
    )
    references = read_lines(data / "test_2016_flickr.de")
    return float(
        sacrebleu.corpus_bleu(output.split("\n")[:-1], [references], tokenize="none", force=True).score
    )


def training(options: argparse.Namespace, out: Path) -> list[object]:
    command: list[object] = [options.bin / "nmt-train", "--model", "transformer-mini", "--out", out]
    files = {"src": "train.en", "tgt": "train.de", "valid-src": "val.en", "valid-tgt": "val.de"}
    for flag, name in files.items():
        command += [f"--{flag}", options.data / name]
    return [*command, "--bleu-tokenize", "none", *harness.headroom_flags(options)]


def main() -> int:
    parser = harness.common_options(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Multi30k's tokenized files")
    parser.add_argument("--bleu", type=float, default=38, help="default: 38")
    parser.add_argument("--ratio", type=float, default=3, help="PyTorch's time over Headroom's (default: 3)")
    options = parser.parse_args()
    peer = Peer(f"tuned-{harness.fastest_precision(options.device)}")
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as name:
        shell, run = Path(name, "shell"), Path(name, "run")
        harness.run([*training(options, shell), "--steps", 1, "--eval-every", 0], {})
        command = [sys.executable, harness.FOLDER / "nmt_recipe_peer.py", *peer.flags(options)]
        flags = ["--bin", options.bin, "--data", options.data, "--model", shell / "model"]
        _, output = harness.run([*command, *flags, "--bleu", options.bleu], peer.environment)
        print(output, file=sys.stderr, flush=True)
        theirs = json.loads(output.splitlines()[-1])
        limit = theirs["seconds"] / options.ratio
        seconds, _ = harness.run([*training(options, run), "--max-time", f"{limit:.0f}s"], {})
        updates, bleu = len(read_updates(run / "metrics.jsonl")), score(options.bin, run, options.data)
    rows = {
        "headroom": [f"{updates:,}", f"{limit:.0f}", f"{seconds:.0f}", f"{bleu:.2f}"],
        peer.name: [f"{theirs['updates']:,}", f"{theirs['seconds']:.0f}", "", f"{theirs['bleu']:.2f}"],
    }
    title = f"Multi30k, test2016, beam 4\n{harness.describe_machine(options)}"
    return harness.report(title, ["updates", "training s", "command s", "BLEU"], rows)


if __name__ == "__main__":
    sys.exit(main())
