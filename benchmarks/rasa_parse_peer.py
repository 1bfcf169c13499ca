"""Answers each line of standard input with a Rasa model, as nlu-parse does. intents.py runs it."""

import asyncio
import json
import logging
import sys

from rasa.core.agent import Agent
from rasa.utils.log_utils import configure_structlog


async def answer_lines(model: str) -> None:
    configure_structlog(logging.ERROR)  # else each parse is logged to standard output
    agent = Agent.load(model)
    for line in sys.stdin:
        print(json.dumps(await agent.parse_message(line.rstrip("\n")), default=float), flush=True)


if __name__ == "__main__":
    asyncio.run(answer_lines(sys.argv[1]))
