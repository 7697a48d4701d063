"""Reading from open files, which may be huge, cut short, damaged, or fail half way."""

import errno
import io
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from mammospark.formats.images import read_image, read_mask
from mammospark.records import Damaged, InputError, Skipped
from tests.formats.dicom_files import LOSSLESS, PIXELS, dicom, encoded, every_syntax, item, saved, table

NOISE = np.random.default_rng(0).integers(0, 4096, (256, 256), np.uint16)
STREAMED = [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.JPEGLSLossless]


class Watched(io.BytesIO):
    """Counts the bytes that are read, and fails once after `lasts` of them."""

    def __init__(self, data, lasts=np.inf):
        super().__init__(data)
        self.count, self.lasts = 0, lasts

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        if self.count > self.lasts:
            self.lasts = np.inf
            raise OSError(errno.EIO, "Input/output error")
        return data


def peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("image", data)
    return archive.getvalue()


@pytest.mark.parametrize("syntax", STREAMED, ids=lambda syntax: syntax.keyword)
def test_a_volume_in_a_zip_is_never_whole_in_memory_nor_read_again_for_each_frame(syntax):
    data = encoded([NOISE] * 60, syntax, bits=16)
    archive = Watched(zipped(data))
    list(read_image(encoded([PIXELS], syntax)).frames)  # what is imported on first use is not counted

    def read():
        with zipfile.ZipFile(archive) as members, members.open("image") as file:
            assert sum(np.array_equal(frame, NOISE) for frame in read_image(file).frames) == 60

    assert peak_memory(read) < len(data) / 3
    assert archive.count < 2.2 * len(data)  # once to find white, which this header leaves unsaid


def test_a_zip_member_that_fails_its_checksum_is_damaged():
    archive = bytearray(zipped(encoded([NOISE], uid.ExplicitVRLittleEndian)))
    archive[-1000] ^= 1
    with pytest.raises(Damaged, match="BadZipFile"), zipfile.ZipFile(io.BytesIO(archive)) as members:
        list(read_image(members.open("image")).frames)


def test_a_large_file_that_is_no_image_is_refused_from_its_first_bytes():
    file = Watched(b"A film, perhaps." * 10**6)
    with pytest.raises(Skipped):
        read_image(file)
    assert file.count < 10**5


@pytest.mark.parametrize(
    "start",
    [
        b"",
        struct.pack("<HH2sHI", 9, 0x1000, b"OB", 0, 2**32 - 2),
        struct.pack("<HH2sHI", 9, 0x1000, b"OB", 0, 2**32 - 1),
    ],
    ids=["zeros", "a huge value", "an endless value"],
)
def test_a_deflate_bomb_is_not_inflated(start):
    sound = encoded([PIXELS], uid.DeflatedExplicitVRLittleEndian)
    meta = sound[: 144 + struct.unpack_from("<I", sound, 140)[0]]
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    first, zeros = (deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH) for part in (start, bytes(2**20)))
    file = Watched(meta + first + zeros * 8000)

    def read():
        with pytest.raises(InputError, match=r"damaged|truncated"):
            read_image(file)

    assert peak_memory(read) < 2**25  # of 8 GB
    assert file.count < len(zeros) * 800


@pytest.mark.parametrize("syntax", STREAMED, ids=lambda syntax: syntax.keyword)
def test_a_fault_of_the_disk_is_not_taken_for_damage(syntax):
    data = encoded([NOISE] * 3, syntax, ICCProfile=NOISE.tobytes())
    for lasts in range(0, len(data), 40_000):
        for read in (lambda file: list(read_image(file).frames), lambda file: read_mask(file, 2)):
            with pytest.raises(OSError, match="Input/output"):
                read(Watched(data, lasts))


@every_syntax
def test_a_file_cut_in_its_pixels_still_says_whose_view_it_was(syntax):
    data = encoded([PIXELS] * 2, syntax, IssuerOfPatientID="North")
    whole = read_image(data).header
    with pytest.raises(Damaged) as refusal:
        list(read_image(data[:-500]).frames)
    names = ("instance_id", "patient_id", "issuer", "study_id", "study_date", "modality", "laterality", "view", "kind")
    assert refusal.value.facts == {name: getattr(whole, name) for name in names}


def test_a_file_cut_anywhere_in_its_header_is_not_skipped_and_names_no_other_patient():
    data = saved(dicom(PatientID="12345678", Modality="DX", SOPClassUID=uid.DigitalXRayImageStorageForPresentation))
    for length in range(0, len(data) - PIXELS.nbytes, 3):
        with pytest.raises(InputError) as refusal:
            read_image(data[:length])
        assert not isinstance(refusal.value, Skipped)
        assert getattr(refusal.value, "facts", {}).get("patient_id") in (None, "12345678")


def test_an_identifier_with_a_wrong_length_does_not_take_in_the_birth_date():
    data = encoded([PIXELS], uid.ImplicitVRLittleEndian, PatientID="12345678", PatientBirthDate="19500201")
    image = read_image(data.replace(b"\x08\0\0\x0012345678", b"\x18\0\0\x0012345678"))
    assert image.header.patient_id is None


PRIVATE = dict.fromkeys(("PatientName", "SeriesDescription", "InstitutionName", "ImageComments"), "SECRET SECRET")
FUZZED = [encoded([PIXELS[:24, :16].copy()] * 2, syntax, **PRIVATE) for syntax in LOSSLESS]
FUZZED += [
    saved(dicom(VOILUTSequence=table([0, 9, 4095]), PixelPaddingValue=7, **PRIVATE)),
    saved(dicom(SequenceOfUltrasoundRegions=[item(PhysicalUnitsXDirection=3, PhysicalDeltaX=0.1)], **PRIVATE)),
]
EDITS = st.tuples(st.integers(128, 2000), st.integers(0, 4), st.binary(max_size=4) | st.just(b"\xff" * 4))


@settings(max_examples=400)
@given(st.sampled_from(FUZZED), st.lists(EDITS, min_size=1, max_size=3))
def test_any_damage_gives_a_sound_image_or_a_message_that_quotes_nothing(original, edits):
    data = bytearray(original)
    for place, shift, new in edits:
        data[place : place + (len(new) if shift else 0)] = new
    try:
        image = read_image(bytes(data))
        frames = list(image.frames)
    except InputError as error:
        assert "secret" not in f"{error} {vars(error)}".lower()
        return
    grey = image.header.greyscale(frames[0])
    assert "secret" not in repr(image.header).lower()
    assert grey.shape == (image.header.rows, image.header.columns)
    assert ((grey >= 0) & (grey <= 1)).all()
    assert image.header.greyscale.span > 0
