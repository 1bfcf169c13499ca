"""torch.ops.headroom computes what PyTorch's own functions compute in float64."""

import pytest
import torch
import torch.nn.functional as functional

from commands import BIN, DEVICE

torch.ops.load_library(BIN.parent / "lib/libheadroom_torch.so")
ours = torch.ops.headroom

TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1e-2}


@pytest.fixture(autouse=True)
def _seed_and_cache(monkeypatch, cache):
    monkeypatch.setenv("HEADROOM_CACHE", str(cache))
    torch.manual_seed(0)


def random(*shape, dtype=torch.float32):
    return torch.randn(shape, device=DEVICE).to(dtype).requires_grad_()


def compare(function, oracle, inputs, **options):
    wide = [x.detach().double().requires_grad_() for x in inputs]
    actual, expected = function(*inputs, **options), oracle(*wide, **options)
    assert (actual.shape, actual.dtype) == (expected.shape, inputs[0].dtype)
    pull = torch.randn_like(actual)
    results = [actual, *torch.autograd.grad(actual, inputs, pull)]
    wanted = [expected, *torch.autograd.grad(expected, wide, pull.double())]
    for result, value in zip(results, wanted, strict=True):
        assert (result.double() - value).norm() <= TOLERANCES[inputs[0].dtype] * value.norm()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("queries", "keys", "size", "causal"), [(130, 130, 64, True), (70, 9, 32, False), (3, 3, 5, True)]
)
def test_attention(dtype, queries, keys, size, causal):
    inputs = [random(2, 3, length, size, dtype=dtype) for length in (queries, keys, keys)]
    compare(ours.attention, functional.scaled_dot_product_attention, inputs, is_causal=causal)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("approximate", ["none", "tanh"])
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (3, 5, 33), (64, 48)])
def test_gelu(dtype, approximate, shape):
    compare(ours.gelu, functional.gelu, [random(*shape, dtype=dtype)], approximate=approximate)


def test_views_that_are_strided_or_unaligned():
    q, k, v = random(2 * 40 * 3 * 64 + 1, dtype=torch.bfloat16)[1:].view(3, 2, 40, 2, 32).transpose(2, 3)
    compare(ours.attention, functional.scaled_dot_product_attention, [q, k, v])
    compare(ours.gelu, functional.gelu, [q])


def test_dropout_follows_the_seed_and_keeps_the_mean():
    q = random(8, 2, 64, 32, dtype=torch.bfloat16)

    def attend(seed):
        torch.manual_seed(seed)
        return ours.attention(q * 0, q, torch.ones_like(q), dropout_p=0.5).float()

    assert torch.equal(attend(1), attend(1))
    assert not torch.equal(attend(1), attend(2))
    assert not torch.equal(attend(1)[0], attend(1)[1])
    assert attend(1).mean().item() == pytest.approx(1, abs=0.02)


def test_inference_mode_and_autocast_change_nothing():
    q = random(1, 2, 9, 7, dtype=torch.float16)
    with torch.inference_mode(), torch.autocast(DEVICE, torch.bfloat16):
        inside = ours.attention(q, q, q)
    assert torch.equal(inside, ours.attention(q, q, q))


def test_a_retained_graph_serves_again_until_an_input_changes():
    x = random(4, 8) * 1
    total = ours.gelu(x).sum()
    first, second = (torch.autograd.grad(total, x, retain_graph=True)[0] for _ in range(2))
    assert torch.equal(first, second)
    x += 1
    with pytest.raises(RuntimeError, match="inplace"):
        total.backward()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q: ours.attention(q[0], q[0], q[0]), "batch, heads, length"),
        (lambda q: ours.attention(q, q.half(), q), "one type and device"),
        (lambda q: ours.attention(q[:, :, :1], q, q, is_causal=True), "as many keys as queries"),
        (lambda q: ours.attention(q, q, q, dropout_p=1), "below 1"),
        (lambda q: ours.gelu(q.long()), "take fp16"),
        (lambda q: ours.gelu(q, "fast"), "'none' or 'tanh'"),
        (lambda q: torch.autograd.grad(ours.gelu(q).sum(), q, create_graph=True), "second derivative"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(random(1, 2, 3, 4))
