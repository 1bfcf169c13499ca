"""Translates a file in fp32 with CTranslate2 and the model/ folder of an nmt-train run."""

import argparse
import sys
from pathlib import Path

# CTranslate2's converters import these if they can, which takes seconds.
sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]

import ctranslate2  # noqa: E402
import sentencepiece  # noqa: E402

from nmt_workload import read_lines  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    numbers = {"beam": 4, "min-length": 1, "max-length": 100, "workers": 1, "threads": 0, "batch-size": 32}
    for flag, default in numbers.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    options = parser.parse_args()

    translator = ctranslate2.Translator(
        str(options.model),
        options.device,
        compute_type="float32",
        inter_threads=options.workers,
        intra_threads=options.threads,
    )
    source, target = (
        sentencepiece.SentencePieceProcessor(str(path)) if path.exists() else None
        for path in (options.model / "source.spm", options.model / "target.spm")
    )
    lines = read_lines(options.input)
    results = translator.translate_batch(  # which sorts all the lines by length
        source.encode(lines, out_type=str) if source else [line.split() for line in lines],
        max_batch_size=options.batch_size,
        beam_size=options.beam,
        length_penalty=0,
        min_decoding_length=options.min_length,
        max_decoding_length=options.max_length,
    )
    for result in results:
        print((target.decode if target else " ".join)(result.hypotheses[0]))


if __name__ == "__main__":
    main()
