import io
import struct
import subprocess
import sys
import zipfile

import cv2
import imagecodecs
import numpy as np
import openpyxl
import pytest
import tifffile
from PIL import Image as Picture

from mammospark.formats.images import read_image, read_mask
from mammospark.formats.manifest import read_manifest
from mammospark.imaging.phantoms import mammogram
from mammospark.records import Box, InputError, Skipped

PHANTOM = mammogram(0, malignant=True, shape=(96, 83))
DEEP, MASK = PHANTOM.pixels, PHANTOM.mask
GREY = (DEEP >> 4).astype(np.uint8)
RGB = np.dstack([GREY, 255 - GREY, GREY // 2])
RGBA = np.dstack([RGB, np.full_like(GREY, 255)])
PALETTE = Picture.fromarray(RGB).quantize(40)


def pillow(pixels, kind, **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Picture.Image) else Picture.fromarray(pixels)).save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def displayed(data):
    image = read_image(data)
    return image.header.greyscale(next(image.frames))


LOSSLESS = {
    "PNG": (pillow(GREY, "PNG"), GREY),
    "PNG 16": (pillow(DEEP, "PNG"), DEEP),
    "PNG grey and alpha": (pillow(np.dstack([GREY, RGBA[..., 3]]), "PNG"), GREY),
    "PNG RGB": (pillow(RGB, "PNG"), RGB),
    "PNG RGB 16": (
        cv2.imencode(".png", RGB[..., ::-1].astype(np.uint16) * 16)[1].tobytes(),
        RGB.astype(np.uint16) * 16,
    ),
    "PNG RGBA": (pillow(RGBA, "PNG"), RGBA),
    "PNG palette": (pillow(PALETTE, "PNG"), np.array(PALETTE.convert("RGB"))),
    "TIFF LZW": (pillow(DEEP, "TIFF", compression="tiff_lzw"), DEEP),
    "TIFF big endian": (tiff(DEEP, byteorder=">"), DEEP),
    "TIFF signed": (tiff(DEEP.astype(np.int16) - 9), DEEP.astype(np.int16) - 9),
    "TIFF tiled": (tiff(DEEP, tile=(32, 32), bigtiff=True, compression="zlib"), DEEP),
    "TIFF planar": (tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"), RGB),
    "TIFF palette": (pillow(PALETTE, "TIFF"), np.array(PALETTE.convert("RGB"))),
    "PGM": (pillow(GREY, "PPM"), GREY),
    "PGM 16": (b"P5\n# scanned\n83 96\n4095\n" + DEEP.astype(">u2").tobytes(), DEEP),
    "PGM text": (b"P2 83 96 4095\n" + " ".join(map(str, DEEP.flat)).encode() + b"\n", DEEP),
    "BMP": (pillow(GREY, "BMP"), GREY),
    "BMP RGB": (pillow(RGB, "BMP"), RGB),
    "BMP palette": (pillow(PALETTE, "BMP"), np.array(PALETTE.convert("RGB"))),
}
FILES = {name: data for name, (data, _) in LOSSLESS.items()} | {
    "JPEG": pillow(GREY, "JPEG"),
    "JPEG progressive": pillow(RGB, "JPEG", progressive=True),
    "JPEG with a thumbnail": pillow(GREY, "JPEG", exif=b"Exif\0\0" + pillow(GREY[:8, :8], "JPEG")),
    "TIFF pages": tiff(np.stack([GREY] * 5)),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_picture_gives_back_its_stored_values(name):
    data, pixels = LOSSLESS[name]
    image = read_image(data)
    assert (image.header.rows, image.header.columns, image.header.spacing) == (96, 83, None)
    (frame,) = image.frames
    np.testing.assert_array_equal(frame, pixels, strict=True)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (FILES["PNG 16"], DEEP / 4095),
        (pillow(DEEP * 16, "PNG"), DEEP * 16 / 65535),
        (imagecodecs.png_encode(np.dstack([DEEP, DEEP, DEEP, np.full_like(DEEP, 65535)])), DEEP / 4095),
        (FILES["TIFF LZW"], DEEP / 4095),
        (tiff(255 - GREY, photometric="miniswhite"), GREY / 255),
        (b"P5 83 96 5000\n" + DEEP.astype(">u2").tobytes(), DEEP / 5000),
        (tiff(DEEP.astype(np.float32) / 4095), DEEP / 4095),
        (tiff(DEEP.astype(np.int32)), DEEP / 4095),
        (pillow(MASK, "PNG"), MASK),
        (pillow(MASK, "TIFF"), MASK),
        (pillow(MASK, "BMP"), MASK),
    ],
    ids=[
        "12 in 16",
        "16",
        "12 in RGBA",
        "TIFF",
        "min is white",
        "maxval",
        "floats",
        "32 bits",
        "1-bit PNG",
        "1-bit TIFF",
        "1-bit BMP",
    ],
)
def test_white_is_where_the_file_means_it(data, expected):
    np.testing.assert_allclose(displayed(data), expected, atol=1e-6)


def test_jpeg_is_read_as_pillow_reads_it_and_never_turned():
    turned = Picture.Exif()
    turned[0x0112] = 6
    for data in (pillow(RGB, "JPEG", exif=turned), FILES["JPEG progressive"], FILES["JPEG"] + b"a trailer"):
        assert np.abs(next(read_image(data).frames) - np.array(Picture.open(io.BytesIO(data)), int)).max() <= 1
    assert np.abs(displayed(imagecodecs.jpeg8_encode(DEEP, 95, bitspersample=12)) - DEEP / 4095).mean() < 0.003


def test_tiff_pages_are_frames_but_a_thumbnail_is_not():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(GREY)
        writer.write(GREY[::4, ::4], subfiletype=1)
        writer.write(GREY[::-1])
    np.testing.assert_array_equal(list(read_image(file.getvalue()).frames), [GREY, GREY[::-1]])


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_picture_never_gives_an_image(name):
    data = FILES[name]
    for length in np.linspace(20, 0.95 * len(data), 15, dtype=int):
        with pytest.raises(InputError, match="truncated"):
            list(read_image(data[:length]).frames)


def test_a_jpeg_that_was_cut_and_closed_again_is_told_from_a_grey_one():
    with pytest.raises(InputError, match="truncated"):
        displayed(FILES["JPEG"][:-200] + b"\xff\xd9")
    np.testing.assert_allclose(displayed(pillow(np.full_like(GREY, 128), "JPEG")), 128 / 255, atol=1e-6)


def test_a_claimed_size_past_the_limit_is_refused():
    for name, form, place in [("PNG 16", ">II", 16), ("BMP", "<II", 18)]:
        data = bytearray(FILES[name])
        struct.pack_into(form, data, place, 100_000, 100_000)
        with pytest.raises(InputError, match=r"100000 x 100000.*limit"):
            read_image(bytes(data))


def test_a_tiff_tile_cannot_get_past_the_size_limit_behind_a_small_image():
    file = io.BytesIO(FILES["TIFF tiled"])
    tifffile.TiffFile(file).pages[0].tags["TileLength"].overwrite(2**30)
    with pytest.raises(InputError, match="limit"):
        read_image(file)


def test_tiff_pages_that_form_a_loop_are_refused():
    data = bytearray(tiff(GREY))
    struct.pack_into("<I", data, tifffile.TiffFile(io.BytesIO(data)).pages.next_page_offset, 8)
    with pytest.raises(InputError, match="loop"):
        read_image(bytes(data))


def test_what_is_no_image_is_told_apart():
    workbook, archive = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(workbook)
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("a.png", FILES["PNG"])
    for data, cause, skipped in [
        (b"", "empty", False),
        (bytes(100), "truncated", False),
        (FILES["PNG"][:3], "truncated", False),
        (b"BMI,Image,pathology\n22,a.png,benign\n", "manifest", True),
        (workbook.getvalue(), "manifest", True),
        (archive.getvalue(), "zip", False),
        (b"Please credit these images.\n", "format that is read", True),
        (b"%PDF-1.7\n", "format that is read", True),
        (pillow(RGB, "GIF"), "format that is read", False),
        (pillow(Picture.new("CMYK", (8, 8)), "JPEG"), "CMYK", False),
        (tiff(np.full((4, 4), np.nan)), "NaN", False),
    ]:
        with pytest.raises(InputError, match=cause) as refusal:
            read_image(data)
        assert isinstance(refusal.value, Skipped) == skipped


def painted(inside, outside):
    return pillow(np.where(MASK[..., None], inside, outside).astype(np.uint8), "PNG")


MASKS = {
    "1 bit": pillow(MASK, "PNG"),
    "ones": pillow(MASK.astype(np.uint8), "PNG"),
    "ones in TIFF": tiff(MASK),
    "floats in TIFF": tiff(MASK.astype(np.float32)),
    "labels in TIFF": tiff(MASK.astype(np.int64) * 70_000),
    "faint blue": painted((0, 0, 1), (0, 0, 0)),
    "on opaque black": painted((255, 0, 0, 255), (0, 0, 0, 255)),
    "on clear black": painted((255, 255, 255, 255), (0, 0, 0, 0)),
    "on clear white": painted((255, 0, 0, 128), (255, 255, 255, 0)),
    "black on clear": painted((0, 0, 0, 255), (0, 0, 0, 0)),
    "alpha alone": painted((255, 255), (255, 0)),
    "JPEG": pillow(MASK * np.uint8(255), "JPEG", quality=70),
    "red JPEG": pillow(MASK[..., None] * np.uint8([255, 0, 0]), "JPEG", quality=95, subsampling=0),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_is_the_lesion_however_it_was_painted(name):
    np.testing.assert_array_equal(read_mask(MASKS[name]), MASK, strict=True)


def test_a_mask_of_several_frames_gives_the_one_asked_for():
    data = tiff(np.stack([MASK, ~MASK]).astype(np.uint8))
    np.testing.assert_array_equal(read_mask(data, 1), ~MASK)
    with pytest.raises(InputError, match="no frame 2"):
        read_mask(data, 2)


def test_reading_a_png_imports_nothing_heavy():
    heavy = "{'pydicom', 'tifffile', 'PIL', 'pandas', 'scipy', 'cv2'}"
    script = f"""import sys; from mammospark.formats.images import read_image
list(read_image(sys.stdin.buffer.read()).frames); print({heavy} & set(sys.modules))"""
    run = subprocess.run([sys.executable, "-c", script], input=FILES["PNG"], capture_output=True, check=True)
    assert run.stdout.strip() == b"set()"


@pytest.mark.parametrize("collection", ["breast-usg", "bus-bra"])
def test_published_masks_fill_their_boxes(real_data, collection):
    for row in read_manifest(real_data / collection / "manifest.csv").rows[:50]:
        assert Box.around(read_mask((real_data / row.mask).read_bytes())) == row.box
