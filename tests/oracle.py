"""What the parity tests share."""

import torch


def error(name, actual, expected):
    expected = torch.as_tensor(expected).double()
    relative = float((torch.as_tensor(actual).double() - expected).norm() / expected.norm())
    print(f"{name}: {relative:.1e}")
    return relative
