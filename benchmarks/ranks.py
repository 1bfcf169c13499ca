"""Times GPT-2's updates on one rank and on several, each with the same threads, in alternating processes."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import gpt2_workload as workload
import harness
from train import median_seconds
from updates import measure


def main() -> int:
    parser = harness.common_options(__doc__)
    parser.set_defaults(threads=1, from_scratch=False)
    parser.add_argument("--ranks", type=harness.positive, nargs="+", default=[2], help="default: 2")
    parser.add_argument("--batch-size", type=harness.positive, default=8, help="default: 8")
    parser.add_argument(
        "--steps", type=harness.positive, default=2, help="timed, after one more (default: 2)"
    )
    workload.add_options(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        command = [options.bin / workload.COMMAND, *workload.prepare(options, Path(folder))]
        command += [*workload.ONLY_TRAIN, *harness.headroom_flags(options)]
        cards = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(max(options.ranks)))))
        time_updates = partial(
            measure,
            environment={"CUDA_VISIBLE_DEVICES": cards},
            device=options.device,
            timed=range(1, 1 + options.steps),
        )
        contenders = {str(n): partial(time_updates, [*command, "--ranks", n]) for n in [1, *options.ranks]}
        results = harness.alternate(contenders, options.rounds)

    rows: dict[str, list[str]] = {f"--ranks {count}": [] for count in results}
    for count, rounds in results.items():
        if rounds and results["1"]:
            seconds = median_seconds(rounds)
            rows[f"--ranks {count}"] = [
                f"{seconds:.4g}",
                harness.ratio(median_seconds(results["1"]), seconds),
            ]
    title = f"{workload.describe(options)}\n{harness.describe_machine(options)}"
    return harness.report(title, ["s/update", "speed"], rows)


if __name__ == "__main__":
    sys.exit(main())
