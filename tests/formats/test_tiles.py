from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mammospark.formats.tiles import SCHEMA, Identity, TiledPixels, TileWriter, decode, encode, tile_frame

DTYPES = st.sampled_from([np.uint8, np.int8, np.uint16, np.int16, np.int32, np.float32, np.float64])


def stored(folder, frames, tile_size):
    with closing(TileWriter(folder)) as writer:
        places = [writer.write(pa.Table.from_pylist([tile_frame(one, tile_size)], SCHEMA)) for one in frames]
    return [TiledPixels(folder / file, group, frames[0].shape[:2]) for file, group in places]


@given(arrays(DTYPES, array_shapes(min_dims=2, max_dims=3)))
def test_any_bit_pattern_comes_back(pixels):
    back = decode(encode(pixels))
    assert (back.dtype, back.shape, back.tobytes()) == (pixels.dtype, pixels.shape, pixels.tobytes())


def test_the_bytes_are_folded_row_differences_in_planes():
    data = encode(np.array([[5, 300], [4, 302]], np.uint16))
    assert list(pa.Codec("zstd").decompress(data[15:], 8).to_pybytes()) == [10, 600 % 256, 1, 4, 0, 600 // 256, 0, 0]


@given(st.integers(3, 50), st.integers(0, 29), st.integers(0, 39), st.integers(1, 40), st.integers(1, 40))
def test_a_window_is_the_same_for_any_tile_size(tmp_path_factory, tile_size, top, left, height, width):
    pixels = np.random.default_rng(0).integers(0, 4096, (30, 40), np.uint16)
    [frame] = stored(tmp_path_factory.mktemp("tiles"), [pixels], tile_size)
    window = slice(top, top + height), slice(left, left + width)
    assert np.array_equal(frame[window], pixels[window])
    assert not frame[window].flags.writeable
    assert np.array_equal(frame[:, :], pixels)


def test_colour_frames_come_back(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    assert np.array_equal(stored(tmp_path, [pixels], 16)[0][5:, 20:], pixels[5:, 20:])


@pytest.mark.parametrize("shape", [(30, 39), (30, 41), (30, 90), (9, 40)])
def test_tiles_that_do_not_fill_their_frame_exactly_are_refused(tmp_path, shape):
    [frame] = stored(tmp_path, [np.zeros((30, 40), np.uint16)], 16)
    with pytest.raises(ValueError, match="stored"):
        TiledPixels(frame.file, 0, shape)[:, :]


def test_the_id_follows_the_pixels_and_their_arrangement_alone():
    pixels = np.arange(24, dtype=np.uint8).reshape(4, 6)

    def image_id(frames):
        identity = Identity()
        for frame in frames:
            identity.add(frame)
        return identity.image_id

    assert image_id([pixels]) == image_id([np.asfortranarray(pixels)])
    assert len({image_id(frames) for frames in ([pixels], [pixels.reshape(6, 4)], [pixels[:2], pixels[2:]])}) == 3


def test_the_overview_holds_block_means(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, (2499, 30), np.uint16)
    [frame] = stored(tmp_path, [pixels], 256)
    np.testing.assert_allclose(frame.overview, pixels.reshape(833, 3, 10, 3).mean(axis=(1, 3)), atol=0.51)


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="counts bytes through /proc")
def test_one_frame_of_a_large_file_costs_only_its_own_bytes(tmp_path):
    frames = stored(tmp_path, list(np.random.default_rng(0).integers(0, 256, (40, 500, 500), np.uint8)), 256)

    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    frames[0][:, :]  # whatever is imported on first use
    before = bytes_read()
    frames[17][:, :]
    assert 250_000 < bytes_read() - before < 1.5 * 250_000
