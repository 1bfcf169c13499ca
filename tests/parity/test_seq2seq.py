"""The translator computes what torch.nn.Transformer computes. Run with -s to see the errors."""

import json

import pytest
import torch
from safetensors.torch import load_file

import toy_language as toy

START, END = 1, 2
LAYERS = {
    "attn.c_attn.": "self_attn.in_proj_",
    "attn.c_proj.": "self_attn.out_proj.",
    "cross.c_proj.": "multihead_attn.out_proj.",
    "mlp.c_fc.": "linear1.",
    "mlp.c_proj.": "linear2.",
    "ln_1.": "norm1.",
    "ln_cross.": "norm2.",
}


class Oracle:
    """One sentence at a time, in float64, with no cache."""

    def __init__(self, folder):
        self.config = config = json.loads((folder / "config.json").read_text())
        self.weights = {
            k: v.double().requires_grad_() for k, v in load_file(folder / "model.safetensors").items()
        }
        self.words = [
            [*(folder / f"{side}.vocab").read_text().split(), "<unk>"] for side in ["source", "target"]
        ]
        sizes = [config[key] for key in ["width", "heads", "encoder_layers", "decoder_layers", "ffn"]]
        self.network = torch.nn.Transformer(
            *sizes, dropout=0, norm_first=True, layer_norm_eps=config["layer_norm_epsilon"]
        )

    def renamed(self):
        named = {}
        for name, weight in self.weights.items():
            stack, _, rest = name.partition(".")
            index, _, part = rest.partition(".")
            layer = f"{stack}.layers.{index}."
            names = {**LAYERS, "ln_2.": "norm2." if stack == "encoder" else "norm3."}
            kind = part.rpartition(".")[2]
            if index == "ln_f":
                named[f"{stack}.norm.{part}"] = weight
            elif part.startswith("cross.q_attn"):
                keys_and_values = self.weights[name.replace("q_attn", "c_attn")]
                named[f"{layer}multihead_attn.in_proj_{kind}"] = torch.cat([weight, keys_and_values])
            elif part.removesuffix(kind) in names:
                named[layer + names[part.removesuffix(kind)] + kind] = weight
        return named

    def table(self, name):
        return self.weights["embedding.weight" if self.config["shared_embeddings"] else f"{name}.weight"]

    def embed(self, name, ids):
        half = self.config["width"] // 2
        angles = torch.arange(1, len(ids) + 1)[:, None] * 10000 ** (-torch.arange(half).double() / (half - 1))
        return self.table(name)[ids] * (2 * half) ** 0.5 + torch.cat([angles.sin(), angles.cos()], 1)

    def ids(self, side, line):
        return [self.words[side].index(word) for word in line.split()]

    def logs(self, line, target):
        source = self.ids(0, line) + [END] * self.config["add_source_eos"]
        inputs = self.embed("source_embedding", source), self.embed("target_embedding", [START, *target])
        mask = torch.ones(len(target) + 1, len(target) + 1).triu(1).bool()
        hidden = torch.func.functional_call(
            self.network, self.renamed(), inputs, {"tgt_mask": mask}, strict=True
        )
        return (hidden @ self.table("output").T + self.weights["output.bias"]).log_softmax(1)

    def loss(self, pairs, smoothing):
        losses = []
        for source, target in pairs:
            logs = self.logs(source, self.ids(1, target))
            gold = logs.gather(1, torch.tensor([*self.ids(1, target), END])[:, None])[:, 0]
            losses.append(-(1 - smoothing) * gold - smoothing * (logs.sum(1) - gold) / (logs.size(1) - 1))
        return torch.cat(losses).mean()

    @torch.no_grad()
    def search(self, line, width, penalty, limit):
        beam = [([], 0.0)]
        for place in range(limit):
            grown = [(ids, score) for ids, score in beam if END in ids]
            for ids, score in [pair for pair in beam if END not in pair[0]]:
                logs = enumerate(self.logs(line, ids)[-1].tolist())
                grown += [([*ids, token], score + log) for token, log in logs if place > 0 or token != END]
            beam = sorted(grown, key=lambda pair: -pair[1] / ((5 + len(pair[0])) / 6) ** penalty)[:width]
        return [(score, " ".join(self.words[1][i] for i in ids if i > END)) for ids, score in beam]


pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")


def error(name, actual, expected):
    relative = float((torch.as_tensor(actual).double() - expected.detach()).norm() / expected.detach().norm())
    print(f"{name}: {relative:.1e}")
    return relative


def half_trained(nmt, *flags):
    """Unsure enough that its beams branch, and with biases and gains that have moved."""
    nmt.run(*toy.training("--steps", 150, "--lr", 0.01, "--eval-every", 0, *flags, out="first"))
    return Oracle(nmt.folder / "first/model")


@pytest.mark.parametrize(("kernels", "shared"), [("auto", False), ("auto", True), ("reference", False)])
def test_loss_and_gradient(nmt, kernels, shared):
    if shared:
        words = (nmt.folder / "vocab.bb").read_text() + toy.as_text(toy.WORDS)
        for name in ["vocab.aa", "vocab.bb"]:
            (nmt.folder / name).write_text(words)
    oracle = half_trained(nmt, f"--source-end={str(shared).lower()}", "--encoder-layers", 3)
    assert oracle.config["shared_embeddings"] == shared

    text = toy.write_pairs(nmt.folder, "few", 24, 3)
    whole = ["--batch-unit", "pairs", "--batch-size", 24, "--micro-batch", 50, "--valid-pairs", 0]
    # With no momentum, the first moment is the gradient.
    plain = ["--steps", 1, "--beta1", 0, "--clip", 0, "--dropout", 0, "--precision", "fp32"]
    nmt.run("nmt-train", *text, "--model", "first", "--out", "run", "--kernels", kernels, *whole, *plain)
    loss = oracle.loss([(line, toy.translated(line)) for line in toy.sentences(24, 3)], 0.1)
    loss.backward()
    moments = load_file(nmt.checkpoints()[-1] / "optimizer.safetensors")
    ours = torch.cat([moments[f"{name}.moment1"].flatten() for name in oracle.weights])
    assert error("loss", nmt.metrics("loss")[1], loss) < 1e-4
    assert error("gradient", ours, torch.cat([w.grad.flatten() for w in oracle.weights.values()])) < 1e-4


def test_validation_loss_has_no_smoothing_or_dropout(nmt):
    oracle = half_trained(nmt, "--attention-dropout", 0.2, "--ffn-dropout", 0.2)
    valid = ["--valid-src", "valid.aa", "--valid-tgt", "valid.bb"]
    scores = nmt.run("nmt-train", "--model", "first", *valid, "--eval-only", "--precision", "fp32").stdout
    expected = oracle.loss([(line, toy.translated(line)) for line in toy.sentences(40, 2)], 0)
    assert error("loss", json.loads(scores)["val_loss"], expected) < 1e-5


@pytest.mark.parametrize(
    ("width", "n_best", "penalty", "kernels"),
    [(1, 1, 0, "auto"), (4, 4, 0, "auto"), (5, 2, 1.5, "auto"), (3, 3, 1, "reference")],
)
def test_beam_search(nmt, width, n_best, penalty, kernels):
    oracle = half_trained(nmt)
    lines = toy.sentences(6, 4)
    search = ["--beam", width, "--n-best", n_best, "--length-penalty", penalty, "--max-length", 7]
    flags = ["--scores", "--precision", "fp32", "--kernels", kernels, "--batch-size", 4]
    output = nmt.run("nmt-translate", "first", *search, *flags, stdin=toy.as_text(lines)).stdout
    ours = [line.split(" ||| ") for line in output.splitlines()]
    expected = [pair for line in lines for pair in oracle.search(line, width, penalty, 7)[:n_best]]
    assert [text for _, text in ours] == [text for _, text in expected]
    assert [float(score) for score, _ in ours] == pytest.approx([score for score, _ in expected], abs=1e-4)
