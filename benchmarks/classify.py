"""Times vit-classify and transformers on generated photos, in alternating processes."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import harness
from peers import Peer
from photos import write_photos


def main() -> int:
    parser = harness.common_options(__doc__)
    parser.set_defaults(model="google/vit-base-patch16-224")
    parser.add_argument("--count", type=harness.positive, default=64, help="photos (default: 64)")
    options = parser.parse_args()
    peer = Peer(f"tuned-{harness.fastest_precision(options.device)}")
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        write_photos(Path(folder), count=options.count, size=(500, 375))
        ours = [options.bin / "vit-classify", options.model, folder, *harness.headroom_flags(options)]
        theirs = [sys.executable, harness.FOLDER / "vit_classify_peer.py", options.model, folder]
        contenders = {
            "headroom": partial(harness.run, ours, {}),
            peer.name: partial(harness.run, [*theirs, *peer.flags(options)], peer.environment),
        }
        results = harness.alternate(contenders, options.rounds)
    if not all(results.values()):
        return 1

    base = median(seconds for seconds, _ in results["headroom"])
    times = {
        "headroom, whole command": base,
        f"{peer.name}, whole command": median(seconds for seconds, _ in results[peer.name]),
        f"{peer.name}, once loaded": median(float(output) for _, output in results[peer.name]),
    }
    rows = {name: [f"{seconds:.2f}", harness.ratio(seconds, base)] for name, seconds in times.items()}
    title = f"{options.model}, {options.count} photos\n{harness.describe_machine(options)}"
    return harness.report(title, ["seconds", "time ratio"], rows)


if __name__ == "__main__":
    sys.exit(main())
