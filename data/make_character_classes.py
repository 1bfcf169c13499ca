"""Prints character_classes.inc: the letters, numbers and spaces of Hugging Face's regex engine.

A system's own regex library follows whichever Unicode version it was built with, so its ids would differ
from Hugging Face's, and from one machine to the next. Run this when the parity test finds new characters.
"""

import sys
import textwrap

import tokenizers

PATTERNS = {"letter": r"\p{L}+", "number": r"\p{N}+", "space": r"\s+"}
SURROGATES = range(0xD800, 0xE000)


def main() -> None:
    characters = "".join(chr(code) for code in range(sys.maxunicode + 1) if code not in SURROGATES)
    print(f"// Written by make_character_classes.py with tokenizers {tokenizers.__version__}.")
    print("// clang-format off")
    for name, pattern in PATTERNS.items():
        split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "removed", invert=True)
        runs = [run for run, _ in split.pre_tokenize_str(characters)]
        ranges = " ".join(f"{{{ord(run[0]):#x},{ord(run[-1]):#x}}}," for run in runs)
        print(f"constexpr std::array<Range, {len(runs)}> {name}_ranges{{{{")
        print(textwrap.indent(textwrap.fill(ranges, 106), "    "))
        print("}};")
    print("// clang-format on")


if __name__ == "__main__":
    main()
