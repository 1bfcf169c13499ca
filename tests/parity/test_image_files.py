"""An image file gives the pixels that Pillow shows of it."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from pictures import probe, scene

SIDE = 40


def difference(paths, pictures, mode="pixels", side=SIDE):
    """By image, row, column and channel."""
    ours = np.frombuffer(probe(mode, side, *paths), np.uint8).reshape(-1, side, side, 3)
    theirs = [picture.resize((side, side), Image.Resampling.BILINEAR) for picture in pictures]
    return np.abs(ours.astype(int) - np.stack(theirs))


def as_shown(path):
    picture = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


def in_mode(mode):
    picture = scene().convert(mode)
    if mode.endswith("A"):
        picture.putalpha(scene(seed=1).convert("L"))
    return picture


ANIMATED = {"save_all": True, "append_images": [scene(seed=2)]}
KINDS = [
    *(("jpeg", mode, {}) for mode in ["RGB", "L", "CMYK"]),
    ("jpeg", "RGB", {"progressive": True}),
    ("jpeg", "RGB", {"subsampling": 0, "restart_marker_rows": 1}),
    *(("png", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]),
    ("png", "P", {"transparency": 100}),
    *(("webp", mode, {"lossless": lossless}) for mode in ["RGB", "RGBA"] for lossless in [False, True]),
    *(("tiff", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]),
    *(("tiff", "RGB", {"compression": kind}) for kind in ["tiff_lzw", "jpeg"]),
    *(("bmp", mode, {}) for mode in ["1", "L", "P", "RGB"]),
    ("gif", "P", {}),
    ("gif", "P", {"transparency": 100}),
    *((kind, "RGB", ANIMATED) for kind in ["png", "webp", "tiff", "gif"]),
]


def test_every_format_and_mode_whatever_its_name(tmp_path):
    paths = [tmp_path / f"{number}.JPG" for number in range(len(KINDS))]
    for path, (kind, mode, options) in zip(paths, KINDS, strict=True):
        in_mode(mode).save(path, kind, **options)
    worst = difference(paths, map(as_shown, paths)).max((1, 2, 3))
    assert [(kind, error) for kind, error in zip(KINDS, worst, strict=True) if error > 2] == []


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_16_bits_are_scaled_and_not_clipped(tmp_path, kind):
    grey = scene().convert("L")
    Image.fromarray(np.array(grey).astype(np.uint16) * 257).save(tmp_path / "deep", kind)
    assert difference([tmp_path / "deep"], [grey.convert("RGB")]).max() <= 1


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_each_exif_orientation_whole_and_cropped(tmp_path, kind):
    paths, pictures = [tmp_path / str(number) for number in range(1, 9)], []
    for path in paths:
        exif = Image.Exif()
        exif[0x0112] = int(path.name)
        scene().save(path, kind, exif=exif)
        with path.open("rb") as file:
            pictures.append(as_shown(file))
    assert difference(paths, pictures).max() <= 2
    corners = [p.crop((p.width // 3, p.height // 3, p.width, p.height)) for p in pictures]
    assert difference(paths, corners, "corner").max() <= 2


def test_broken_exif_is_ignored(tmp_path):
    entry = b"II*\0\x08\0\0\0\x01\0" + struct.pack("<HHII", 0x0112, 3, 1, 77) + bytes(4)
    blocks = [b"", b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff\x01\x12", b"nonsense" * 9, entry]
    paths = [tmp_path / f"{number}.jpg" for number in range(len(blocks))]
    scene().save(tmp_path / "clean.jpg")
    for path, block in zip(paths, blocks, strict=True):
        scene().save(path, exif=b"Exif\0\0" + block)
    assert difference(paths, [as_shown(tmp_path / "clean.jpg")] * len(paths)).max() <= 1


def test_a_large_jpeg_is_decoded_at_a_smaller_scale(tmp_path):
    path = tmp_path / "large.jpg"
    scene(2003, 1501).save(path)
    picture = as_shown(path)
    assert difference([path], [picture]).mean() < 1
    assert difference([path], [picture.crop((667, 500, 2003, 1501))], "corner").mean() < 1


def test_odd_shapes_and_harmless_flaws(tmp_path):
    pictures = {
        "dot.jpg": scene(1, 1),
        "line.png": scene(3000, 1),
        "pole.jpg": scene(2, 900),
        "tail.jpg": scene(),
    }
    paths = [tmp_path / name for name in pictures]
    for path in paths:
        pictures[path.name].save(path)
    shown = [as_shown(path) for path in paths]
    paths[-1].write_bytes(paths[-1].read_bytes() + b"a phone's video")
    assert difference(paths, shown).max() <= 2


def test_an_interlaced_png(tmp_path):
    """Pillow reads these, but does not write them."""
    pixels = np.array(scene())
    passes = [
        (0, 0, 8, 8),
        (4, 0, 8, 8),
        (0, 4, 4, 8),
        (2, 0, 4, 4),
        (0, 2, 2, 4),
        (1, 0, 2, 2),
        (0, 1, 1, 2),
    ]
    rows = b"".join(b"\0" + row.tobytes() for x, y, dx, dy in passes for row in pixels[y::dy, x::dx])
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 96, 64, 8, 2, 0, 0, 1),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    (tmp_path / "laced.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert difference([tmp_path / "laced.png"], [as_shown(tmp_path / "laced.png")]).max() <= 1
