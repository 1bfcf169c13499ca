"""GPT-2 as transformers builds it, for the peers."""

from pathlib import Path
from typing import Any

import transformers

from peers import Peer


def hub_name(model: str) -> str:
    """Expands Headroom's short names, so that both read the same files of the Hub's cache."""
    if "/" in model or Path(model).is_dir():
        return model
    return f"{'distilbert' if model == 'distilgpt2' else 'openai-community'}/{model}"


def load_tokenizer(model: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(hub_name(model))


def load_model(model: str, peer: Peer, dtype: Any, from_scratch: bool = False) -> Any:
    config = transformers.AutoConfig.from_pretrained(
        hub_name(model), attn_pdrop=0, embd_pdrop=0, resid_pdrop=0
    )
    settings = {"dtype": dtype, "attn_implementation": "sdpa"}
    if peer.tuned:
        config.activation_function = "gelu_pytorch_tanh"  # the same function as gelu_new, in one kernel
        # Under torch.compile "sdpa" is handed a T x T mask, which rules out flash attention. Under another
        # name the same function gets no mask, and sets is_causal.
        transformers.AttentionInterface.register("unmasked", transformers.AttentionInterface()["sdpa"])
        settings["attn_implementation"] = "unmasked"
    if from_scratch:
        return transformers.AutoModelForCausalLM.from_config(config, **settings)
    return transformers.AutoModelForCausalLM.from_pretrained(hub_name(model), config=config, **settings)
