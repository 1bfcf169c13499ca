"""ViT computes what transformers computes. Run with -s to see the errors."""

import json
import re
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image
from safetensors.torch import load_file

from commands import DEVICE
from oracle import error
from pictures import probe, scene

LABELS = ["heron", "otter", "vole"]
PLAIN = ["--augment", "none", "--val-fraction", 0, "--precision", "fp32", "--clip", 0, "--warmup", 0]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 96}
    config = transformers.ViTConfig(**sizes, image_size=32, patch_size=8, id2label=dict(enumerate(LABELS)))
    torch.manual_seed(0)
    model = transformers.ViTForImageClassification(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    statistics = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
    transformers.ViTImageProcessorPil(size=32, resample=3, **statistics).save_pretrained(folder)
    return folder


@pytest.fixture(params=["tiny", pytest.param("pretrained", marks=pytest.mark.hub)])
def folder(request, tiny):
    if request.param == "tiny":
        return tiny
    files = ["config.json", "preprocessor_config.json", "model.safetensors"]
    return Path(snapshot_download("google/vit-base-patch16-224", allow_patterns=files))


def load(folder):
    return transformers.ViTForImageClassification.from_pretrained(folder, dtype=torch.float32).eval()


def write_batch(headroom, folder, model, side=None):
    """An image for each of the model's first classes, at a size that needs no resizing. Returns its input."""
    model_labels = [model.config.id2label[i] for i in range(3)]
    pictures = [scene(*[side or model.config.image_size] * 2, seed) for seed in range(3)]
    for label, picture in zip(model_labels, pictures, strict=True):
        (headroom.folder / "data" / label).mkdir(parents=True)
        picture.save(headroom.folder / "data" / label / "1.png")
    processor = transformers.ViTImageProcessorPil.from_pretrained(folder)
    return processor(pictures, do_resize=False, return_tensors="pt").pixel_values


def loss_of(model, pixels, **options):
    logits = model(pixels, **options).logits[:, :3]
    return torch.nn.functional.cross_entropy(logits, torch.arange(3), label_smoothing=0.1)


def first_gradient(headroom, folder, *flags):
    """The first moments, which with no momentum are the gradient."""
    headroom.run("vit-train", "data", "--model", folder, "--out", "run", *PLAIN, *flags)
    moments = load_file(headroom.checkpoints()[-1] / "optimizer.safetensors")
    return {name.removesuffix(".moment1"): value for name, value in moments.items() if name.endswith("1")}


def expected_gradient(model):
    """By Headroom's names, in its layout. Its head has the three classes in alphabetical order."""
    stored = dict(model.named_parameters())

    def find(pattern):
        return torch.cat([value.grad for name, value in stored.items() if re.search(pattern, name)])

    order = sorted(range(3), key=lambda i: model.config.id2label[i].encode())
    gradient = {
        "embed.projection": find(r"projection\.weight").permute(0, 2, 3, 1).flatten(1),
        "embed.kinds": torch.stack([find("cls_token").flatten(), find(r"projection\.bias")]),
        "embed.positions": find("position_embeddings")[0],
    }
    block = {  # transformers has had two sets of names
        "ln_1": "layernorm_before",
        "attn.c_attn": r"attention\.([qkv]_proj|attention\.\w+)",
        "attn.c_proj": r"attention\.(o_proj|output\.dense)",
        "ln_2": "layernorm_after",
        "mlp.c_fc": r"(mlp\.fc1|intermediate\.dense)",
        "mlp.c_proj": r"(mlp\.fc2|output\.dense)",
    }
    for part in ["weight", "bias"]:
        gradient[f"ln_f.{part}"] = find(rf"vit\.layernorm\.{part}")
        gradient[f"head.{part}"] = find(rf"classifier\.{part}")[order]
        for layer in range(model.config.num_hidden_layers):
            for ours, theirs in block.items():
                gradient[f"h.{layer}.{ours}.{part}"] = find(rf"\.{layer}\.{theirs}\.{part}")
    return gradient


def gradient_error(ours, expected):
    return error(
        "gradient", *(torch.cat([side[name].flatten() for name in ours]) for side in [ours, expected])
    )


ONE_UPDATE = ["--steps", 1, "--batch-size", 3, "--beta1", 0]


@pytest.mark.parametrize(("model", "count"), [("B/16", "86,567,656"), ("L/16", "304,326,632")])
def test_parameter_counts(headroom, model, count):
    for label in range(1000):
        (headroom.folder / f"data/{label}").mkdir(parents=True)
        Image.new("L", (1, 1)).save(headroom.folder / f"data/{label}/1.png")
    done = headroom.start("vit-train", "data", "--model", model, "--from-scratch", "--dry-run")
    assert f"{count} parameters" in done.communicate()[1]


def test_logits_loss_and_gradient(folder, tiny, headroom):
    model = load(folder).double()
    pixels = write_batch(headroom, folder, model).double()
    first = headroom.folder / "data" / model.config.id2label[0] / "1.png"
    logits = torch.frombuffer(probe("logits", folder, DEVICE, first), dtype=torch.float32)
    assert error("logits", logits, model(pixels[:1]).logits[0].detach()) < 1e-4

    loss = loss_of(model, pixels)
    loss.backward()
    ours, expected = first_gradient(headroom, folder, *ONE_UPDATE), expected_gradient(model)
    assert ours.keys() == expected.keys()
    assert error("loss", headroom.metrics("loss")[1], loss.item()) < 1e-4
    # Pretrained B/16 magnifies rounding: the last bit of the pixels moves PyTorch's own gradient by 1e-4.
    assert gradient_error(ours, expected) < (1e-4 if folder == tiny else 5e-4)


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [(["--kernels", "reference"], 1e-4), (["--precision", "bf16"], 5e-2), (["--precision", "fp16"], 6e-3)],
)
def test_other_kernels_and_precisions(tiny, headroom, flags, tolerance):
    model = load(tiny)
    loss_of(model, write_batch(headroom, tiny, model)).backward()
    assert (
        gradient_error(first_gradient(headroom, tiny, *ONE_UPDATE, *flags), expected_gradient(model))
        < tolerance
    )


def test_positions_are_interpolated_for_another_size(tiny, headroom):
    model = load(tiny)
    loss = loss_of(model, write_batch(headroom, tiny, model, 56), interpolate_pos_encoding=True)
    first_gradient(headroom, tiny, *ONE_UPDATE, "--image-size", 56)
    assert error("loss", headroom.metrics("loss")[1], loss.item()) < 1e-5
    assert load(headroom.folder / "run/model").config.image_size == 56


@pytest.mark.parametrize(("freeze", "blocks"), [(0, 0), (2, 2), ("all", 3)])
def test_layer_rates_and_freezing_follow_adamw(tiny, headroom, freeze, blocks):
    model = load(tiny)
    pixels = write_batch(headroom, tiny, model)
    groups = []
    for name, parameter in model.named_parameters():
        layer = re.search(r"\.(\d)\.", name)
        depth = 3 - int(layer[1]) if layer else 4 * ("embeddings" in name)
        rate = 0 if blocks and depth > 3 - blocks else 10 if "classifier" in name else 0.5**depth
        decay = 0.05 * (parameter.dim() in [2, 4])
        groups.append({"params": [parameter], "lr": 1e-3 * rate, "weight_decay": decay})
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99))
    losses = []
    for _ in range(4):
        optimizer.zero_grad()
        losses.append(loss_of(model, pixels))
        losses[-1].backward()
        optimizer.step()

    flags = ["--steps", 4, "--batch-size", 3, "--lr", 1e-3, "--layer-decay", 0.5, "--freeze", freeze]
    moments = first_gradient(headroom, tiny, *flags)
    assert ("h.1.ln_1.weight" in moments) == (blocks == 0)
    assert error("losses", list(headroom.metrics("loss").values()), torch.stack(losses).detach()) < 1e-4
    exported = load(headroom.folder / "run/model")
    assert error("exported", exported(pixels).logits.detach(), model(pixels).logits.detach()) < 1e-4


def assert_like_pipeline(headroom, folder, *flags):
    paths = [headroom.folder / name for name in ["small.jpg", "large.jpg", "wide.png"]]
    for seed, (path, size) in enumerate(zip(paths, [(100, 75), (2400, 1900), (500, 200)], strict=True)):
        scene(*size, seed).save(path)
    lines = headroom.run("vit-classify", folder, *paths, "--top-k", 2, *flags).stdout.splitlines()
    pipeline = transformers.pipeline("image-classification", str(folder), device="cpu")
    for path, line in zip(paths, lines, strict=True):
        expected = {guess["label"]: guess["score"] for guess in pipeline(str(path), top_k=10)}
        name, *fields = line.split("\t")
        assert name == str(path)
        assert list(map(float, fields[1::2])) == pytest.approx(list(expected.values())[:2], abs=0.01)
        assert list(map(float, fields[1::2])) == pytest.approx([expected[x] for x in fields[::2]], abs=0.01)


def test_probabilities_are_the_pipelines(folder, headroom):
    assert_like_pipeline(headroom, folder, "--precision", "fp32")


def test_the_pipeline_loads_a_model_trained_from_scratch(tiny, headroom):
    write_batch(headroom, tiny, load(tiny))
    headroom.run("vit-train", "data", "--from-scratch", "--layers", 1, "--steps", 10, "--out", "run")
    assert_like_pipeline(headroom, headroom.folder / "run/model", "--precision", "fp32")
    config = json.loads((headroom.folder / "run/model/config.json").read_text())
    assert list(config["id2label"].values()) == LABELS


def test_a_backbone_gets_a_new_head(tiny, headroom):
    model = load(tiny)
    write_batch(headroom, tiny, model)
    model.vit.save_pretrained(headroom.folder / "backbone")
    assert "has no classifier" in headroom.run("vit-classify", "backbone", "data", status=2).stderr
    first_gradient(headroom, "backbone", *ONE_UPDATE, "--freeze", "all")
    assert headroom.metrics("loss")[1] == pytest.approx(torch.tensor(3.0).log().item())
    kept = load(headroom.folder / "run/model").vit.embeddings.state_dict()
    torch.testing.assert_close(kept, model.vit.embeddings.state_dict(), rtol=0, atol=0)
