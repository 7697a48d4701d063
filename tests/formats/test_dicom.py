import datetime
import io
import logging
import struct

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Picture
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_windowing, convert_color_space

from mammospark.analysis.model import Model
from mammospark.analysis.recipe import load_recipe
from mammospark.formats.images import read_image, read_mask
from mammospark.imaging.phantoms import mammogram
from mammospark.records import KINDS, Box, Damaged, Frame, InputError, Mark, Skipped, Spacing
from tests.formats.dicom_files import (
    BYTES,
    ENCODERS,
    LOSSLESS,
    PHANTOM,
    PIXELS,
    RGB,
    dicom,
    displayed,
    encoded,
    every_syntax,
    header,
    item,
    saved,
    table,
    with_streams,
)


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
        {"bits": 16, "pixels": np.stack([PIXELS, PIXELS // 32])},
        {"bits": 16, "pixels": PIXELS.astype(np.int16) - 2000},
        {"bits": 16, "pixels": np.where(PIXELS, PIXELS, 65535), "PixelPaddingValue": 65535},
        {"PixelData": (PIXELS << 4).tobytes(), "HighBit": 15},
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
        ({"PixelSpacing": [70, 70]}, None),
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


def test_a_volume_takes_the_window_and_spacing_of_its_middle_slice():
    def volume(slopes):
        each = [
            item(
                PixelMeasuresSequence=[item(PixelSpacing=[mm, mm])],
                FrameVOILUTSequence=[item(WindowCenter=width / 2, WindowWidth=width)],
                PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=0)],
            )
            for mm, width, slope in zip((0.11, 0.1, 0.09), (16, 1024, 16), slopes, strict=True)
        ]
        return header(pixels=np.stack([PIXELS] * 3), ImagerPixelSpacing=None, PerFrameFunctionalGroupsSequence=each)

    read = volume((1, 1, 1))
    assert (read.spacing, read.greyscale.stored) == (Spacing(0.1, 0.1), (0, 1023))
    with pytest.raises(Damaged, match="rescaled differently"):
        volume((1, 1, 2))


def test_the_issuer_and_the_device_are_read():
    universal = {"IssuerOfPatientIDQualifiersSequence": [item(UniversalEntityID="2.25.4")]}
    assert [header(IssuerOfPatientID=text, **universal).issuer for text in ("North", "", "UNKNOWN")] == [
        *("North", "2.25.4", "2.25.4")
    ]
    for maker, model, device in [
        ("HOLOGIC, Inc.", " Selenia  Dimensions", "HOLOGIC Inc. Selenia Dimensions"),
        ("Giotto", "GIOTTO <Class>", "GIOTTO Class"),
        ("anonymized", None, None),
    ]:
        read = header(Manufacturer=maker, ManufacturerModelName=model)
        assert (read.device, read.issuer) == (device, None)


def modified(code):
    return {"ViewCodeSequence": [item(CodeValue="399162004", ViewModifierCodeSequence=[item(CodeValue=code)])]}


UNCODED = {"AnatomicRegionSequence": None, "ViewCodeSequence": None}
ULTRASOUND = {"Modality": "US", "SOPClassUID": uid.UltrasoundImageStorage, "BodyPartExamined": None, **UNCODED}
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "PresentationIntentType": None}
VOLUME = {"SOPClassUID": uid.BreastTomosynthesisImageStorage}
KINDS_SHOWN = {
    None: [CAPTURE | {"Modality": "OT"}],
    "2-D": [
        {},
        {
            "ImageType": "ORIGINAL\\PRIMARY\\TOMO_2D",
            "ProtocolName": "L CC Tomosynthesis C-View",
            "StudyDescription": "SPOT",
        },
        {"SeriesDescription": "LCC VIEW", "PaddleDescription": "24X29", "ContrastBolusAgent": "NONE"},
        {"EstimatedRadiographicMagnificationFactor": 1.2, **modified("399209000")},  # implant displaced
        CAPTURE | {"ConversionType": "DF"},
        CAPTURE | {"ConversionType": "WSD", "SeriesDescription": "full mammogram images"},
        CAPTURE | {"Modality": "US", "ImageType": "DERIVED\\SECONDARY\\SCREEN SAVE", "BurnedInAnnotation": "YES"},
        ULTRASOUND | {"pixels": np.stack([PIXELS] * 12)},
    ],
    "synthetic 2-D": [
        VOLUME | {"ImageType": "DERIVED\\PRIMARY\\TOMOSYNTHESIS\\GENERATED_2D"},
        *({"SeriesDescription": name} for name in ("L CC C-View", "V-Preview", "R MLO INSIGHT 2D")),
    ],
    "tomosynthesis": [
        VOLUME,
        {"ImageType": "ORIGINAL\\PRIMARY\\TOMO_PROJ"},
        {"SOPClassUID": uid.CTImageStorage, "ImageType": "DERIVED\\PRIMARY\\TOMO"},
        CAPTURE | {"SeriesDescription": "L CC Tomosynthesis Reconstruction"},
        {"pixels": np.stack([PIXELS] * 12)},
    ],
    "for processing": [
        {"PresentationIntentType": "FOR PROCESSING", **modified("399055006")},
        {"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing},
        {"SOPClassUID": uid.BreastProjectionXRayImageStorageForProcessing},
    ],
    "contrast": [
        {"ImageType": "ORIGINAL\\PRIMARY\\\\LOW_ENERGY"},
        {"ImageType": "DERIVED\\PRIMARY\\\\RECOMBINED"},
        {"ContrastBolusAgent": "Iodine"},
        {
            "SharedFunctionalGroupsSequence": [
                item(XRay3DFrameTypeSequence=[item(FrameType="DERIVED\\PRIMARY\\TOMOSYNTHESIS\\SUBTRACTION")])
            ]
        },
    ],
    "spot": [modified("R-102D7"), {"PaddleDescription": "10CM SPOT"}, {"ImageType": "ORIGINAL\\PRIMARY\\STEREO_PLUS"}],
    "magnified": [modified("399163009"), {"EstimatedRadiographicMagnificationFactor": 1.5, **modified("399055006")}],
    "specimen": [{"ViewCodeSequence": [item(CodeValue="G-8310")], "EstimatedRadiographicMagnificationFactor": 1.8}],
    "screen capture": [
        CAPTURE | {"ImageType": "DERIVED\\SECONDARY\\SCREEN SAVE"},
        CAPTURE | {"pixels": RGB, "photometric": "RGB", "bits": 8, "BurnedInAnnotation": "YES"},
        CAPTURE | {"Modality": "US", "SeriesDescription": "Report page"},
        CAPTURE | {"ConversionType": "SD"},
    ],
}


@pytest.mark.parametrize("kind", [None, *KINDS])
def test_the_kind_is_told_from_the_header(kind):
    assert [header(**attributes).kind for attributes in KINDS_SHOWN[kind]] == [kind] * len(KINDS_SHOWN[kind])


def test_a_placeholder_is_no_patient():
    assert {header(PatientID=text).patient_id for text in ("", "ANONYMOUS", "000", "N/A", "XXXX", "---")} == {None}
    assert [header(PatientID=text).patient_id for text in ("007", "ANON12")] == ["007", "ANON12"]
    assert header().study_date == datetime.date(2024, 1, 15)


def test_a_radiograph_of_a_breast_is_a_mammogram():
    assert header(Modality="CR", SOPClassUID=uid.ComputedRadiographyImageStorage).modality == "MG"
    assert header(Modality="OT", SOPClassUID=uid.SecondaryCaptureImageStorage).modality is None


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Modality": "MR"}, r"another modality \(MR\)"),
        ({"Modality": "DX", "BodyPartExamined": None, **UNCODED}, "of a breast"),
        ({"Modality": "DX", "BodyPartExamined": "CHEST", **UNCODED}, r"body part \(chest\)"),
        ({"BodyPartExamined": "HAND"}, r"body part \(hand\)"),
        (ULTRASOUND | {"BodyPartExamined": "ABDOMENPELVIS"}, r"body part \(abdomen\)"),
        (ULTRASOUND | {"AnatomicRegionSequence": [item(CodeMeaning="Thyroid gland")]}, r"body part \(thyroid\)"),
        ({"SOPClassUID": uid.MammographyCADSRStorage, "PixelData": None}, "no image.*CAD SR"),
        ({"SOPClassUID": uid.GrayscaleSoftcopyPresentationStateStorage, "PixelData": None}, "no image.*Presentation"),
        ({"SOPClassUID": uid.MediaStorageDirectoryStorage, "PixelData": None}, "DICOMDIR"),
        ({"SOPClassUID": uid.EncapsulatedPDFStorage, "PixelData": None}, "no image.*PDF"),
        ({"SOPClassUID": "2.25.9", "Rows": None, "PixelData": None}, "no image.*private"),
        ({"SOPClassUID": "2.25.9", "Modality": "SR", "PixelData": None}, "no image"),
    ],
)
def test_a_sound_file_that_is_no_breast_image_is_skipped(attributes, cause):
    with pytest.raises(Skipped, match=cause):
        header(**attributes)


def test_a_body_part_that_may_be_the_breast_is_no_reason_to_skip():
    for part in ("", "MAMMA", "SEIN", "AXILLA", "SMALL PARTS", "UNKNOWN", "CHEST BREAST", "EARLY"):
        assert header(**ULTRASOUND | {"BodyPartExamined": part}).modality == "US"
    assert header(BodyPartExamined="CHEST").modality == "MG"  # its codes say breast


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Rows": 65535, "Columns": 65535}, "limit"),
        ({"NumberOfFrames": 10**6}, "limit"),
        ({"Rows": None}, "Rows"),
        ({"BitsAllocated": 32}, "BitsAllocated"),
        ({"PixelData": None}, "truncated"),
        ({"Rows": 97, "DataSetTrailingPadding": bytes(1000)}, "size"),
        ({"PixelData": PIXELS.tobytes() * 2}, "size"),
    ],
)
def test_unusable_pixels_are_refused_before_decoding_and_the_view_is_named(attributes, cause):
    with pytest.raises(Damaged, match=cause) as refusal:
        header(**attributes)
    assert (refusal.value.facts["patient_id"], refusal.value.facts["view"]) == ("phantom", "CC")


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


def test_an_rle_segment_outside_its_frame_does_not_crash_the_decoder():
    dataset = pydicom.dcmread(io.BytesIO(encoded([PIXELS], uid.RLELossless)))
    stream = bytearray(next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1)))
    struct.pack_into("<I", stream, 8, 2**28)
    with pytest.raises(Damaged):
        displayed(with_streams(dataset, uid.RLELossless, [stream]))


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


def test_one_phantom_gives_the_same_findings_in_every_lossless_encoding():
    phantom = mammogram(3, malignant=True, shape=(256, 208))
    pixels, air = phantom.pixels, phantom.pixels == 0
    about = {"ImagerPixelSpacing": [phantom.spacing.row_mm] * 2}
    window = about | {"WindowCenter": 2048, "WindowWidth": 4096}
    files = [encoded([pixels], syntax, **window) for syntax in LOSSLESS]
    files += [encoded([4095 - pixels], syntax, "MONOCHROME1", **about) for syntax in LOSSLESS[::4]]
    files += [encoded([pixels.astype(np.int16) - 2048], syntax, **about) for syntax in LOSSLESS[1::4]]
    files += [
        saved(dicom(np.where(air, 65535, pixels), bits=16, PixelPaddingValue=65535, **window)),
        saved(dicom(pixels * 4 + 8, bits=16, RescaleSlope=0.25, RescaleIntercept=-2, **window)),
        saved(dicom(pixels + 100, bits=14, VOILUTSequence=table(np.arange(4096), first=100), **about)),
        saved(dicom(4095 - pixels, ModalityLUTSequence=table(np.arange(4096)[::-1]), **about)),
    ]

    def marked(data):
        image = read_image(data)
        frame = Frame(next(image.frames), image.header.greyscale, image.header.modality, image.header.spacing, "L")
        return frame, [Mark(Box.around(phantom.mask))]

    first, *others = Model.untrained(load_recipe("standard")).analyse(map(marked, files))
    assert air.any() and len(first.marked[0].features) > 20
    for other in others:
        assert other.screening.flags == first.screening.flags
        assert other.screening.dense_percent == pytest.approx(first.screening.dense_percent)
        for found, expected in zip([*other.marked, *other.detected], [*first.marked, *first.detected], strict=True):
            np.testing.assert_array_equal(found.outline, expected.outline)
            assert found.features == pytest.approx(expected.features, nan_ok=True)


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
