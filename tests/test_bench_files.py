# SPDX-License-Identifier: MIT
"""The files that nnaccel-bench reads, however they were saved."""

import io

import ml_dtypes
import numpy as np
import pytest
from PIL import Image, ImageOps

from harness import REF, assert_close, assert_refused, assert_same_bytes, bench, run
from tiny_models import identity

TYPES = ["float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool"]


def through(folder, file, shape, dtype, *args):
    """The tensor that the bench makes of `file`."""
    return run(identity(folder, shape, dtype), [file], REF, *args).outputs[0]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("version", "order", "endian"), [(1, "C", "<"), (1, "F", ">"), (2, "F", "<"), (3, "C", ">")]
)
def test_npy_in_any_version_and_order(tmp_path, rng, dtype, version, order, endian):
    x = rng.integers(-128, 128, (2, 3, 5)).astype(dtype)
    saved = np.asarray(x, x.dtype.newbyteorder(endian), order=order)
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, saved, (version, 0))
    assert_same_bytes([through(tmp_path, tmp_path / "x.npy", x.shape, dtype)], [x])


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_floats_convert_as_in_numpy(tmp_path, rng, half):
    every = np.arange(1 << 16, dtype=np.uint16).view(half)
    wide = every.astype(np.float32)
    np.testing.assert_array_equal(through(tmp_path, every, every.shape, np.float32), wide)

    with np.errstate(all="ignore"):
        ties = wide[:-1] / 2 + wide[1:] / 2
        x = np.concatenate([wide, ties, rng.integers(0, 1 << 32, 9999, np.uint32).view("f4")])
        expected = x.astype(half).astype(np.float32)
    narrowed = through(tmp_path, x, x.shape, half).view(half)
    np.testing.assert_array_equal(narrowed.astype(np.float32), expected)


@pytest.mark.parametrize(
    ("x", "shape", "dtype"),
    [
        (np.array([0.1, -2.0]), (1, 2), np.float32),
        (np.array([[-3], [70000]]), (2,), np.int32),
        (np.array(7, np.uint16), (), np.int64),
        (np.zeros((0, 3), np.float32), (0, 3), np.float32),
    ],
)
def test_npy_of_a_near_type_or_shape(tmp_path, x, shape, dtype):
    assert_same_bytes([through(tmp_path, x, shape, dtype)], [x.astype(dtype).reshape(shape)])


def npy(x):
    file = io.BytesIO()
    np.save(file, x)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.zeros((3, 2), np.int8)), "3x2"),
        (npy(np.zeros((2, 3), np.float32)), "floats"),
        (npy(np.full((2, 3), 128)), "range"),
        (npy(np.zeros((2, 3), np.complex64)), "elements"),
        (npy(np.zeros((2, 3), np.int8))[:-1], "5 bytes"),
        (npy(np.zeros((2, 3), np.int8))[:40], "header"),
        (npy(np.zeros((2, 3), np.int8)).replace(b"(2, 3)", b"(2,-3)"), "shape"),
        (bytes(7), "7 bytes, not 6"),
        (b"", "0 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_input_that_does_not_fit(tmp_path, content, cause):
    (tmp_path / "in").write_bytes(content)
    process = bench("--input", tmp_path / "in", identity(tmp_path, (2, 3), np.int8))
    assert_refused(process, '"x"', "int8 2x3", cause)


def test_raw_bytes_even_if_they_start_like_a_jpeg(tmp_path):
    x = np.frombuffer(b"\xff\xd8\xff" + bytes(range(45)), np.uint8).reshape(1, 4, 4, 3)
    x.tofile(tmp_path / "x")
    assert_same_bytes([through(tmp_path, tmp_path / "x", x.shape, x.dtype)], [x])


def test_inputs_by_name_and_in_order(tmp_path):
    model = identity(tmp_path, (1,), np.int32, ("a", "b=c", "d"))
    files = [tmp_path / f"n={i}.npy" for i in range(3)]
    for i, file in enumerate(files):
        np.save(file, [i])
    result = run(model, [files[0], files[1], f"b=c={files[2]}"])
    assert [output[0] for output in result.outputs] == [0, 2, 1]
    assert_refused(bench("--input", f"e={files[0]}", model), 'no input "e"')
    assert_refused(bench(*["--input", f"a={files[0]}"] * 2, model), "twice")
    assert_refused(bench(*["--input", files[0]] * 4, model), "4 inputs")


@pytest.mark.parametrize("dtype", TYPES)
def test_random_inputs_are_seeded_and_varied(tmp_path, dtype):
    model = identity(tmp_path, (4000,), dtype, ("a", "b"))
    a, b = run(model).outputs
    assert_same_bytes(run(model).outputs, [a, b])
    assert np.mean(a != b) > 0.4
    low, high = {
        "float32": (-1, 1),
        "float16": (-1, 1),
        "int8": (-128, 127),
        "uint8": (0, 255),
    }.get(dtype, (0, 1))
    assert (float(a.min()), float(a.max())) == pytest.approx((low, high), abs=0.01)


@pytest.fixture
def picture(rng):
    return Image.fromarray(rng.integers(0, 256, (37, 53, 4), np.uint8))


def resized(image, height, width):
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("size", [(37, 53), (16, 24), (5, 7), (90, 61), (20, 130)])
def test_resizing_matches_pillow(tmp_path, picture, size):
    picture.convert("RGB").save(tmp_path / "p.png")
    actual = through(tmp_path, tmp_path / "p.png", (1, *size, 3), np.uint8)
    assert_close(actual[0], resized(picture.convert("RGB"), *size))


@pytest.mark.parametrize(
    ("mode", "name", "options", "lsb"),
    [
        *((mode, "p.png", {}, 0) for mode in ("1", "L", "LA", "P", "RGBA")),
        ("P", "p.png", {"transparency": 3}, 0),
        # JPEG decoders may round differently.
        ("L", "p.jpg", {}, 2),
        ("RGB", "p.jpg", {}, 2),
        ("RGB", "p.jpg", {"progressive": True, "subsampling": 0}, 2),
        ("CMYK", "p.jpg", {}, 2),
    ],
)
def test_kinds_of_picture(tmp_path, picture, mode, name, options, lsb):
    picture.convert("RGB" if mode == "P" else mode).convert(mode).save(tmp_path / name, **options)
    expected = resized(Image.open(tmp_path / name).convert("RGB"), 16, 24)
    assert_close(through(tmp_path, tmp_path / name, (16, 24, 3), np.uint8), expected, lsb)


def test_sixteen_bit_picture(tmp_path, rng):
    grey = rng.integers(0, 256, (6, 7), np.uint16)
    Image.fromarray(grey * 257).save(tmp_path / "p.png")
    assert_close(through(tmp_path, tmp_path / "p.png", (6, 7), np.uint8), grey.astype(np.uint8))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(tmp_path, picture, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    picture.convert("RGB").save(tmp_path / "p.jpg", exif=exif)
    expected = resized(ImageOps.exif_transpose(Image.open(tmp_path / "p.jpg")), 16, 24)
    assert_close(through(tmp_path, tmp_path / "p.jpg", (16, 24, 3), np.uint8), expected, 2)


MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.mark.parametrize(
    ("dtype", "args", "scale"),
    [
        (np.float32, [], lambda p: p / 127.5 - 1),
        (np.float32, ["--pixel-range", "0,1"], lambda p: p / 255),
        (np.float32, ["--pixel-range", "imagenet"], lambda p: (p / 255 - MEAN) / DEVIATION),
        (np.int8, [], lambda p: p - 128),
        (np.int32, [], lambda p: p),
    ],
)
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["NHWC", "NCHW"])
def test_pixel_ranges_and_layouts(tmp_path, picture, dtype, args, scale, axes):
    picture.save(tmp_path / "p.png")
    pixels = scale(resized(picture.convert("RGB"), 8, 10).astype(float))
    expected = np.stack([pixels, pixels]).transpose(axes).astype(dtype)
    assert_close(through(tmp_path, tmp_path / "p.png", expected.shape, dtype, *args), expected)


def test_pictures_that_cannot_be_used(tmp_path, picture):
    file = tmp_path / "p.png"
    picture.save(file)
    assert_refused(bench("--input", file, identity(tmp_path, (1, 640))), "picture")
    file.write_bytes(file.read_bytes()[:999])
    assert_refused(bench("--input", file, identity(tmp_path, (8, 8, 3))), "damaged")


SCORES = np.float32([[0.1, 0.4, 0.2, 0.3]])
PLAIN = "ant\ncafé, bar\n2 euro\ndog\n"


def top_labels(folder, content):
    (folder / "labels").write_bytes(content.encode() if isinstance(content, str) else content)
    result = run(identity(folder, SCORES.shape), [SCORES], REF, "--labels", folder / "labels")
    return [entry["label"] for entry in result.report["top"]]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.strip(),
        PLAIN + "\n \n",
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\r\r\n"),
        PLAIN.encode("utf-16"),
        "background\n" + PLAIN,
        "0  ant\n1  café, bar\n2  2 euro\n3  dog\n",
        "3:dog\n0:ant\n2:2 euro\n1:café, bar\n",
        "1\tant\n2\tcafé, bar\n3\t2 euro\n4\tdog\n",
        'Classes\nid,name\n0,ant\n,\n1,"café, bar"\n2,2 euro\n3,dog\n',
        '"0","ant"\n"1","café, bar"\n"2","2 euro"\n"3","dog"\n',
    ],
    ids=ascii,
)
def test_label_files(tmp_path, content):
    assert top_labels(tmp_path, content) == ["café, bar", "dog", "2 euro", "ant"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0\n1\n2\n3\n", ["1", "3", "2", "0"]),
        ("5 g\n10 g\n20 g\n50 g\n", ["10 g", "50 g", "20 g", "5 g"]),
        ("0 a\n1 b\n3 d\n", ["b", "d", "(no label)", "a"]),
        ("a\nb\n\nd\n", ["b", "d", "(no label)", "a"]),
        ("b\nc\nd\n", ["b", "d", "c", "(no label)"]),
    ],
)
def test_labels_with_numbers_or_gaps(tmp_path, content, expected):
    assert top_labels(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "cause"), [("", "no labels"), ("a\0b", "text"), ("a\nb\n", "2 labels")]
)
def test_labels_that_cannot_be_used(tmp_path, content, cause):
    (tmp_path / "labels").write_text(content)
    assert_refused(bench("--labels", tmp_path / "labels", identity(tmp_path, (1, 4))), cause)
