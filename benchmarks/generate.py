"""Times greedy generation by gpt2-generate and by transformers, in alternating processes."""

import argparse
import sys
from dataclasses import dataclass
from functools import partial
from statistics import median

import harness
from peers import Peer


@dataclass(frozen=True)
class Generation:
    rate: float  # tokens a second, after the first
    seconds: float  # of the whole command


def time_headroom(options: argparse.Namespace) -> Generation:
    command = [options.bin / "gpt2-generate", options.model, "--prompt", options.prompt, "--temperature", 0]
    command += harness.headroom_flags(options)
    # The long run goes first, so that a cold file cache can only count against Headroom.
    whole, first = (harness.run([*command, "--length", length], {})[0] for length in [options.length, 1])
    if whole <= first:
        raise harness.RunError("too short to time; raise --length")
    return Generation(rate=(options.length - 1) / (whole - first), seconds=whole)


def time_peer(options: argparse.Namespace, peer: Peer) -> Generation:
    command = [sys.executable, harness.FOLDER / "gpt2_generate_peer.py", options.model, *peer.flags(options)]
    command += ["--prompt", options.prompt, "--length", options.length]
    seconds, _ = harness.run(command, peer.environment)
    _, rate = harness.run([*command, "--rate"], peer.environment)
    return Generation(rate=float(rate), seconds=seconds)


def main() -> int:
    parser = harness.common_options(__doc__)
    parser.add_argument("--prompt", default="The history of the city begins")
    parser.add_argument("--length", type=harness.positive, default=256, help="tokens (default: 256)")
    options = parser.parse_args()
    if options.length < 2:
        parser.error("--length must be 2 or more")
    title = f"{options.model}, {options.length} tokens, greedy\n{harness.describe_machine(options)}"

    contenders = {"headroom": partial(time_headroom, options)}
    half = "fp16" if harness.fastest_precision(options.device) == "fp16" else "bf16"
    for peer in Peer.parse_list(f"tuned-fp32,tuned-{half}"):
        contenders[peer.name] = partial(time_peer, options, peer)
    results = harness.alternate(contenders, options.rounds)

    rates = {name: median(run.rate for run in runs) for name, runs in results.items() if runs}
    seconds = {name: median(run.seconds for run in runs) for name, runs in results.items() if runs}
    rows: dict[str, list[str]] = {name: [] for name in results}
    for name in rates:
        rows[name] = [
            f"{rates[name]:.1f}",
            f"{seconds[name]:.2f}",
            harness.ratio(rates["headroom"], rates[name]) if "headroom" in rates else "-",
            harness.ratio(seconds[name], seconds.get("headroom")),
        ]
    return harness.report(title, ["tokens/s", "command s", "token time ratio", "command time ratio"], rows)


if __name__ == "__main__":
    sys.exit(main())
