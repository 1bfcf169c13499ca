"""A made-up assistant's training files."""

import json
import random

CITIES = ["Oslo", "New York", "Lima", "दिल्ली", "Zürich", "Cape Town"]


def mark(words, entity, **more):
    return f"[{words}]" + json.dumps({"entity": entity, **more})


def nlu_file(intents, tail=""):
    text = 'version: "3.1"\nnlu:\n'
    for name, examples in intents.items():
        text += f"- intent: {name}\n  examples: |\n" + "".join(f"    - {line}\n" for line in examples)
    return text + tail


def training_file():
    chance = random.Random(0)

    def city(role):
        return mark(chance.choice(CITIES), "city", role=role)

    def pizza(group):
        return mark(chance.choice(["cheese", "olive", "ham"]), "topping", group=group)

    intents = {
        "greet": ["hello", "hi there", "hey 👋🏽", "good morning", "สวัสดีครับ"] * 2,
        "fly": [f"fly from {city('from')} to {city('to')}" for _ in range(15)]
        + [f"👍🏽 get me to {city('to')} from {city('from')}!" for _ in range(15)],
        "weather": [f"how is the weather in [{name}](city)?" for name in CITIES] * 2,
        "order": [f"one {pizza('1')} pizza and one with {pizza('2')}" for _ in range(12)],
        "faq/hours": ["when do you open", "what are your opening hours", "when do you close"] * 2,
        "faq/place": ["where is the shop", "what is your address", "where can I find you"] * 2,
    }
    return nlu_file(intents, "- synonym: NYC\n  examples: |\n    - new york\n")
