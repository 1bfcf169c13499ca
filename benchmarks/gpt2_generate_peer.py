"""Generates greedily with transformers. It takes gpt2-generate's flags, and generate.py runs it."""

import argparse
import sys
import time
from typing import Any

import torch

import peer_runtime
from gpt2_peer_model import load_model, load_tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--prompt", required=True)
    parser.add_argument("--length", type=int, required=True)
    parser.add_argument("--rate", action="store_true", help="warm up, then print tokens a second")
    options = peer_runtime.peer_options(parser)

    tokenizer = load_tokenizer(options.model)
    model = load_model(options.model, options.peer, peer_runtime.TYPES[options.peer.precision])
    model.to(options.device)
    prompt = tokenizer(options.prompt, return_tensors="pt").to(options.device)

    def generate(length: int) -> tuple[float, Any]:
        start = time.perf_counter()
        with torch.inference_mode():
            ids = model.generate(**prompt, max_new_tokens=length, do_sample=False)[0].tolist()
        if len(ids) < prompt.input_ids.numel() + length:
            sys.exit("the model ends this text early, which would falsify the rates; choose another --prompt")
        return time.perf_counter() - start, ids

    if options.rate:
        generate(min(8, options.length))
        print((options.length - 1) / (generate(options.length)[0] - generate(1)[0]))
    else:
        print(tokenizer.decode(generate(options.length)[1]))


if __name__ == "__main__":
    main()
