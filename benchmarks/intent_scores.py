"""Scores answers in Rasa's JSON against a test file, with no help from the program that gave them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Entity = tuple[int, int, str]  # start, end and type


@dataclass(frozen=True)
class Example:
    text: str
    intent: str
    entities: set[Entity]


def parse_example(line: str, intent: str) -> Example:
    text, *parts = re.split(r"\[([^][]+)\]\(([^:)]+)[^)]*\)", line)
    entities = set()
    for words, kind, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        entities.add((len(text), len(text + words), kind))
        text += words + after
    return Example(text, intent, entities)


def read_examples(path: Path) -> list[Example]:
    examples, intent = [], ""
    for line in path.read_text(encoding="utf-8").split("\n"):
        if heading := re.match(r"\s*- (intent|synonym|regex|lookup): (.*)", line):
            intent = heading[2].strip() if heading[1] == "intent" else ""
        elif intent and line.lstrip().startswith("- "):
            examples.append(parse_example(line.strip()[2:], intent))
    return examples


def by_word(text: str, entities: Iterable[Entity]) -> set[Entity]:
    """The words between spaces that an entity touches, each with its type."""
    words = [word.span() for word in re.finditer(r"\S+", text)]
    return {(a, b, kind) for start, end, kind in entities for a, b in words if a < end and start < b}


def f1(pairs: Sequence[tuple[set[Entity], set[Entity]]]) -> float:
    return 2 * sum(len(a & b) for a, b in pairs) / max(1, sum(len(a) + len(b) for a, b in pairs))


def score(examples: Sequence[Example], answers: Sequence[Any]) -> tuple[float, float, float]:
    """Intent accuracy, and entity F1 by word and by span."""
    right, words, spans = 0, [], []
    for example, answer in zip(examples, answers, strict=True):
        right += answer["intent"]["name"] == example.intent
        found = {(entity["start"], entity["end"], entity["entity"]) for entity in answer["entities"]}
        words.append((by_word(example.text, example.entities), by_word(example.text, found)))
        spans.append((example.entities, found))
    return right / len(examples), f1(words), f1(spans)
