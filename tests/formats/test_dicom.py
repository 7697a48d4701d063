import datetime
import io
import logging
import struct

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Picture
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_windowing, convert_color_space

from mammospark.formats.images import read_image, read_mask
from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging.phantoms import mammogram
from mammospark.records import InputError, Spacing

PHANTOM = mammogram(0, malignant=True, shape=(96, 80))
PIXELS = PHANTOM.pixels
BYTES = (PIXELS >> 4).astype(np.uint8)
RGB = np.dstack([BYTES, 255 - BYTES, BYTES // 2])


def item(dataset=None, **attributes):
    dataset = Dataset() if dataset is None else dataset
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def dicom(pixels=PIXELS, photometric="MONOCHROME2", bits=12, **attributes):
    dataset = item(phantom_dataset(PHANTOM, "MG"), WindowCenter=None, WindowWidth=None)
    dataset.set_pixel_data(pixels, photometric, bits)
    return item(dataset, **attributes)


def saved(dataset):
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def header(**attributes):
    return read_image(saved(dicom(**attributes))).header


def displayed(dataset):
    image = read_image(saved(dataset))
    return image.header.greyscale(next(image.frames))


def with_streams(dataset, syntax, streams):
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([bytes(stream) for stream in streams])
    dataset["PixelData"].VR = "OB"
    return dataset


ENCODERS = {
    uid.JPEGLosslessSV1: lambda frame, bits: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=bits),
    uid.JPEGLossless: lambda frame, bits: imagecodecs.jpeg8_encode(
        frame, lossless=True, predictor=6, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda frame, bits: imagecodecs.jpegls_encode(frame),
    uid.JPEG2000Lossless: lambda frame, bits: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", bitspersample=bits),
    uid.HTJ2KLossless: lambda frame, bits: imagecodecs.htj2k_encode(frame, reversible=True),
}
NATIVE = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian]
LOSSLESS = [*NATIVE, uid.ExplicitVRBigEndian, uid.RLELossless, *ENCODERS]
every_syntax = pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)


def encoded(frames, syntax, photometric="MONOCHROME2", bits=12):
    stack = np.stack(frames) if len(frames) > 1 else frames[0]
    dataset = dicom(stack, photometric, bits)
    if syntax in ENCODERS:
        if stack.dtype.kind == "i" and syntax not in (uid.JPEG2000Lossless, uid.HTJ2KLossless):
            frames = [frame.astype(np.uint16) & (2**bits - 1) for frame in frames]  # these codecs know no sign
        with_streams(dataset, syntax, [ENCODERS[syntax](frame, bits) for frame in frames])
    elif syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
    else:
        dataset.file_meta.TransferSyntaxUID = syntax
        if syntax == uid.ExplicitVRBigEndian:
            dataset.PixelData = stack.byteswap().tobytes()
    return saved(dataset)


@every_syntax
@pytest.mark.parametrize(
    ("pixels", "photometric", "bits"),
    [
        (PIXELS, "MONOCHROME2", 12),
        (PIXELS.astype(np.int16) - 2048, "MONOCHROME2", 12),
        (BYTES, "MONOCHROME2", 8),
        (BYTES[:95, :79].copy(), "MONOCHROME2", 8),
        (RGB, "RGB", 8),
    ],
    ids=["12 bits", "signed", "8 bits", "odd size", "RGB"],
)
def test_a_lossless_syntax_gives_back_every_frame(syntax, pixels, photometric, bits):
    frames = [pixels, pixels[::-1].copy()]
    image = read_image(encoded(frames, syntax, photometric, bits))
    assert (image.header.frames, image.header.rows, image.header.columns) == (2, *pixels.shape[:2])
    for read, written in zip(image.frames, frames, strict=True):
        np.testing.assert_array_equal(read, written, strict=True)


def test_lossy_syntaxes_come_close():
    for syntax, stream in {
        uid.JPEGExtended12Bit: imagecodecs.jpeg8_encode(PIXELS, 95, bitspersample=12),
        uid.JPEGLSNearLossless: imagecodecs.jpegls_encode(PIXELS, 2),
        uid.JPEG2000: imagecodecs.jpeg2k_encode(PIXELS, 60, codecformat="j2k", bitspersample=12),
        uid.HTJ2K: imagecodecs.htj2k_encode(PIXELS, 0.0001, reversible=False),
    }.items():
        assert np.abs(displayed(with_streams(dicom(), syntax, [stream])) - PIXELS / 4095).mean() < 0.003


def test_ybr_becomes_rgb_exactly_once():
    jpeg = io.BytesIO()
    Picture.fromarray(RGB).save(jpeg, "JPEG", quality=98, subsampling=1)
    for dataset in (
        dicom(convert_color_space(RGB, "RGB", "YBR_FULL"), "YBR_FULL", 8),
        with_streams(
            dicom(RGB, "RGB", 8, PhotometricInterpretation="YBR_FULL_422"), uid.JPEGBaseline8Bit, [jpeg.getvalue()]
        ),
        with_streams(dicom(RGB, "RGB", 8), uid.JPEGBaseline8Bit, [jpeg.getvalue()]),  # JFIF, but labelled RGB
    ):
        assert np.abs(next(read_image(saved(dataset)).frames).astype(int) - RGB).mean() < 2


def test_a_compressed_stream_knows_its_own_planar_configuration():
    dataset = with_streams(
        dicom(RGB, "RGB", 8, PlanarConfiguration=1), uid.JPEGLSLossless, [imagecodecs.jpegls_encode(RGB)]
    )
    np.testing.assert_array_equal(next(read_image(saved(dataset)).frames), RGB)


@pytest.mark.parametrize("order", "<>")
def test_a_palette_becomes_rgb(order):
    palette = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
    dataset = dicom(BYTES, "PALETTE COLOR", 8)
    for channel, colour in enumerate(("Red", "Green", "Blue")):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(
            f"{colour}PaletteColorLookupTableData",
            "OW",
            (palette[:, channel].astype(int) << 8).astype(f"{order}u2").tobytes(),
        )
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian if order == ">" else uid.ExplicitVRLittleEndian
    np.testing.assert_array_equal(next(read_image(saved(dataset)).frames), palette[BYTES], strict=True)


def test_a_file_without_preamble_or_file_header_is_read():
    dataset, file = dicom(), io.BytesIO()
    del dataset.file_meta
    pydicom.dcmwrite(file, dataset, implicit_vr=True, little_endian=True)
    for data in (file.getvalue(), saved(dicom())[132:]):
        np.testing.assert_array_equal(next(read_image(data).frames), PIXELS)


def table(entries, first=0, bits=12, vr="OW"):
    lut = Dataset()
    lut.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, bits])
    lut.add_new("LUTData", vr, np.asarray(entries, "<u2").tobytes() if vr == "OW" else list(map(int, entries)))
    return [lut]


@pytest.mark.parametrize(
    "way",
    [
        {"WindowCenter": [2048, 100], "WindowWidth": [4096, 50]},
        {"pixels": 4095 - PIXELS, "photometric": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
        {"pixels": 4095 - PIXELS, "photometric": "MONOCHROME1", "PresentationLUTShape": None},
        {"pixels": PIXELS.astype(np.int16) - 2048},
        {"pixels": 4095 - PIXELS, "RescaleSlope": -1, "RescaleIntercept": 4095},
        {
            "pixels": PIXELS * 4 + 8,
            "bits": 16,
            "RescaleSlope": 0.25,
            "RescaleIntercept": -2,
            "WindowCenter": 2048,
            "WindowWidth": 4096,
        },
        {"bits": 16},
        {"PixelData": (PIXELS | 0x8000).tobytes()},
        {"WindowCenter": 0, "WindowWidth": 0},
        {"pixels": PIXELS + 100, "bits": 14, "VOILUTSequence": table(np.arange(4096), first=100)},
        {"pixels": 4095 - PIXELS, "ModalityLUTSequence": table(np.arange(4096)[::-1], vr="US")},
        {"pixels": np.where(PIXELS, PIXELS, 4095), "PixelPaddingValue": 4095},
        {"pixels": np.where(PIXELS, PIXELS, 4080), "PixelPaddingValue": 4095, "PixelPaddingRangeLimit": 4070},
    ],
    ids=lambda way: "+".join(way),
)
def test_one_picture_is_displayed_alike_however_it_is_stored(way):
    np.testing.assert_allclose(displayed(dicom(**way)), PIXELS / 4095, atol=1e-6)


@given(
    centre=st.integers(500, 3500),
    width=st.integers(2, 5000),
    function=st.sampled_from(["LINEAR", "LINEAR_EXACT", "SIGMOID"]),
    slope=st.sampled_from([1, 0.5, 2]),
    inverted=st.booleans(),
)
def test_windows_agree_with_pydicom(centre, width, function, slope, inverted):
    ramp = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    dataset = dicom(ramp, "MONOCHROME1" if inverted else "MONOCHROME2", RescaleSlope=slope, RescaleIntercept=-30)
    item(dataset, WindowCenter=centre, WindowWidth=width, VOILUTFunction=function)
    with np.errstate(over="ignore"):
        expected = (apply_windowing(apply_modality_lut(ramp, dataset), dataset) + 30) / (4095 * slope)
    greyscale = read_image(saved(dataset)).header.greyscale
    assert len(greyscale.stored) <= 260
    np.testing.assert_allclose(greyscale(ramp), 1 - expected if inverted else expected, atol=3e-4)


def test_a_curved_table_is_followed_and_preferred_to_the_window():
    curve = np.round(65535 * np.linspace(0, 1, 4096) ** 0.45)
    dataset = dicom(VOILUTSequence=table(curve, bits=16), WindowCenter=10, WindowWidth=10)
    np.testing.assert_allclose(displayed(dataset), curve[PIXELS] / 65535, atol=0.5 / 255)


def region(delta=0.01, units=3, right=79, kind=1):
    return item(
        RegionSpatialFormat=kind,
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=delta,
        PhysicalDeltaY=2 * delta,
        RegionLocationMaxX1=right,
    )


DETECTOR = {"ImagerPixelSpacing": [0.2, 0.1]}
MAGNIFIED = DETECTOR | {"EstimatedRadiographicMagnificationFactor": 2}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, None),
        ({"PixelSpacing": [0.2, 0.1]}, (0.2, 0.1)),
        ({"PixelSpacing": [1, 1]}, None),
        ({"PixelSpacing": [0, 0], **DETECTOR}, (0.2, 0.1)),
        ({"NominalScannedPixelSpacing": [0.05, 0.05]}, (0.05, 0.05)),
        (MAGNIFIED, (0.1, 0.05)),
        ({**DETECTOR, "DistanceSourceToDetector": 660, "DistanceSourceToPatient": 330}, (0.1, 0.05)),
        ({**MAGNIFIED, "PixelSpacing": [0.2, 0.1]}, (0.1, 0.05)),
        ({**MAGNIFIED, "PixelSpacing": [0.12, 0.06]}, (0.12, 0.06)),
        ({**MAGNIFIED, "PixelSpacing": [0.2, 0.1], "PixelSpacingCalibrationType": "FIDUCIAL"}, (0.2, 0.1)),
        ({"SequenceOfUltrasoundRegions": [region(5, units=4, kind=3), region(), region()]}, (0.2, 0.1)),
        ({"SequenceOfUltrasoundRegions": [region(), region(0.02)]}, None),
        ({"SequenceOfUltrasoundRegions": [region(right=159)]}, None),
    ],
)
def test_spacing_is_that_in_the_breast_or_none(attributes, expected):
    read = header(**{"ImagerPixelSpacing": None} | attributes)
    assert read.spacing == (expected and Spacing(*expected))
    assert bool(read.spacing_source) == bool(expected)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"Laterality": "R", "ViewPosition": "MLO"}, ("R", "MLO")),
        ({"Laterality": "R", "ImageLaterality": "L"}, ("L", None)),
        ({"ImageLaterality": "B", "SeriesDescription": "L CC"}, (None, "CC")),
        ({"ViewCodeSequence": [item(CodeValue="R-10226")], "ViewPosition": "AP"}, (None, "MLO")),
        ({"SeriesDescription": "Diagnostic RXCCL"}, ("R", "XCCL")),
        ({"SeriesDescription": "L CC and R MLO"}, (None, None)),
        ({"SeriesDescription": "ACCESS", "ViewPosition": "SMITH"}, (None, None)),
    ],
)
def test_side_and_view_are_found_wherever_they_are_kept(attributes, expected):
    read = header(**dict.fromkeys(("ImageLaterality", "ViewPosition", "ViewCodeSequence")) | attributes)
    assert (read.laterality, read.view) == expected


def test_tomosynthesis_keeps_its_facts_in_functional_groups():
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.09, 0.09])],
        FrameAnatomySequence=[item(FrameLaterality="R")],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    each = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])],
            FrameVOILUTSequence=[item(WindowCenter=512, WindowWidth=1024)],
        )
        for z in (4, 4.5, 5)
    ]
    read = header(
        pixels=np.stack([PIXELS] * 3),
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        ImageLaterality=None,
        ImagerPixelSpacing=None,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=each,
    )
    assert (read.frames, read.laterality, read.spacing) == (3, "R", Spacing(0.09, 0.09))
    assert (read.slice_position_mm, read.slice_distance_mm, read.greyscale.stored) == (4, 0.5, (0, 1023))


def test_a_placeholder_is_no_patient():
    assert {header(PatientID=text).patient_id for text in ("", "ANONYMOUS", "000", "N/A", "XXXX", "---")} == {None}
    assert [header(PatientID=text).patient_id for text in ("007", "ANON12")] == ["007", "ANON12"]
    assert header().study_date == datetime.date(2024, 1, 15)


def test_a_radiograph_of_a_breast_is_a_mammogram():
    assert header(Modality="CR", SOPClassUID=uid.ComputedRadiographyImageStorage).modality == "MG"
    assert header(Modality="OT", SOPClassUID=uid.SecondaryCaptureImageStorage).modality is None


CHEST = {"BodyPartExamined": "CHEST", "AnatomicRegionSequence": None, "ViewCodeSequence": None}


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Modality": "MR"}, r"another modality \(MR\)"),
        ({"Modality": "DX", **CHEST}, "of a breast"),
        ({"SOPClassUID": uid.MammographyCADSRStorage, "PixelData": None}, "no image.*CAD SR"),
        ({"SOPClassUID": uid.GrayscaleSoftcopyPresentationStateStorage, "PixelData": None}, "no image.*Presentation"),
        ({"SOPClassUID": uid.MediaStorageDirectoryStorage, "PixelData": None}, "DICOMDIR"),
        ({"Rows": 65535, "Columns": 65535}, "limit"),
        ({"NumberOfFrames": 10**6}, "limit"),
        ({"Rows": None}, "Rows"),
        ({"BitsAllocated": 32}, "BitsAllocated"),
    ],
)
def test_what_cannot_be_analysed_is_refused_before_decoding(attributes, cause):
    with pytest.raises(InputError, match=cause):
        header(**attributes)


def test_video_is_refused_by_name():
    with pytest.raises(InputError, match="MPEG"):
        read_image(saved(with_streams(dicom(), uid.MPEG4HP41, [b"video!"])))


def test_a_mask_may_be_dicom_of_any_modality():
    mask = dicom(PHANTOM.mask.astype(np.uint8), bits=8, Modality="SEG")
    np.testing.assert_array_equal(read_mask(saved(mask)), PHANTOM.mask)


@every_syntax
def test_a_truncated_file_never_gives_an_image(syntax):
    data = encoded([PIXELS], syntax)
    for length in np.linspace(133, len(data) - 20, 12, dtype=int):
        with pytest.raises(InputError, match="truncated"):
            list(read_image(data[:length]).frames)


@pytest.mark.parametrize("syntax", [*ENCODERS, uid.RLELossless], ids=lambda syntax: syntax.keyword)
def test_a_truncated_stream_in_a_whole_file_never_gives_an_image(syntax):
    dataset = pydicom.dcmread(io.BytesIO(encoded([PIXELS], syntax)))
    stream = next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1))
    for kept in (0.5, 0.95):
        with pytest.raises(InputError, match="truncated"):
            list(read_image(saved(with_streams(dataset, syntax, [stream[: int(kept * len(stream))]]))).frames)


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_a_stream_that_was_cut_and_closed_again_never_gives_an_image(syntax):
    stream = bytes(ENCODERS[syntax](PIXELS, 12))
    with pytest.raises(InputError, match="truncated"):
        displayed(with_streams(dicom(), syntax, [stream[: len(stream) // 2] + b"\xff\xd9"]))


def test_a_damaged_htj2k_block_never_gives_an_unfinished_image():
    stream = bytes(ENCODERS[uid.HTJ2KLossless](PIXELS, 12))
    with pytest.raises(InputError, match="damaged"):
        displayed(with_streams(dicom(), uid.HTJ2KLossless, [stream[:-10] + b"\xfe" * 8 + stream[-2:]]))


def test_frames_are_decoded_one_by_one_and_a_missing_one_is_noticed():
    dataset = with_streams(dicom(NumberOfFrames=3), uid.JPEGLSLossless, [imagecodecs.jpegls_encode(PIXELS)] * 2)
    frames = read_image(saved(dataset)).frames
    np.testing.assert_array_equal([next(frames), next(frames)], [PIXELS] * 2)
    with pytest.raises(InputError, match="2 of its 3 frames"):
        next(frames)


def test_a_stream_cannot_get_past_the_size_limit_behind_a_small_header():
    stream = bytearray(ENCODERS[uid.JPEG2000Lossless](PIXELS, 12))
    struct.pack_into(">II", stream, 8, 100_000, 100_000)
    with pytest.raises(InputError, match="damaged"):
        displayed(with_streams(dicom(), uid.JPEG2000Lossless, [stream]))


def test_header_text_reaches_no_message_log_or_warning(caplog, recwarn):
    data = saved(dicom(PatientName="Secret^Name", SpecificCharacterSet="ISO_IR 100", NumberOfFrames="12345678"))
    caplog.set_level(logging.DEBUG)
    for old in (b"12345678", b"ISO_IR 100", b"MONOCHROME2 ", uid.ExplicitVRLittleEndian.encode()):
        try:
            image = read_image(data.replace(old, b"SECRET".ljust(len(old))).replace(b"12345678", b"1       "))
            said = repr(image.header) + repr(list(image.frames))
        except InputError as error:
            said = str(error)
        assert "secret" not in (said + caplog.text + str([str(warning) for warning in recwarn])).lower()


FUZZED = [encoded([PIXELS], syntax) for syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)]
FUZZED.append(
    saved(dicom(VOILUTSequence=table([0, 9, 4095]), PixelPaddingValue=7, SequenceOfUltrasoundRegions=[region()]))
)


@settings(max_examples=300)
@given(
    st.sampled_from(FUZZED), st.lists(st.tuples(st.integers(132, 1400), st.integers(0, 255)), min_size=1, max_size=4)
)
def test_a_damaged_header_gives_a_sound_image_or_a_message(original, changes):
    data = bytearray(original)
    for place, value in changes:
        data[place] = value
    try:
        image = read_image(bytes(data))
        frames = list(image.frames)
    except InputError:
        return
    grey = image.header.greyscale(frames[0])
    assert grey.shape == (image.header.rows, image.header.columns)
    assert ((grey >= 0) & (grey <= 1)).all()
    assert image.header.greyscale.span > 0


def test_the_sample_files_decode_with_the_right_spacing_or_none(real_data):
    spacings = {"OBXXXX1A": 0.2623, "JPGLossless": 0.2548, "gdcm-US-ALOKA": 0.3827}
    first = {}
    for path in (real_data / "dicom").glob("*.dcm"):
        image = read_image(path.read_bytes())
        first[path.stem], *_ = image.frames
        expected = next((mm for start, mm in spacings.items() if path.name.startswith(start)), None)
        spacing = image.header.spacing
        assert (spacing and (round(spacing.row_mm, 4), round(spacing.column_mm, 4))) == (expected and (expected,) * 2)
    assert len(first) == 13
    for one, other in [
        ("OBXXXX1A", "OBXXXX1A_expb"),
        ("OBXXXX1A", "OBXXXX1A_rle"),
        ("US1_UNCR", "US1_J2KR"),
        ("color-px", "color-pl"),
    ]:
        np.testing.assert_array_equal(first[one], first[other])
    by_pillow = pydicom.pixel_array(real_data / "dicom/examples_ybr_color.dcm", index=0, decoding_plugin="pillow")
    assert np.abs(first["examples_ybr_color"].astype(int) - by_pillow).mean() < 0.5
