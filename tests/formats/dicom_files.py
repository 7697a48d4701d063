"""Phantoms as DICOM files, in the many ways that archives hold them."""

import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from mammospark.formats.images import read_image
from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging.phantoms import mammogram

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


def encoded(frames, syntax, photometric="MONOCHROME2", bits=12, **attributes):
    stack = np.stack(frames) if len(frames) > 1 else frames[0]
    dataset = dicom(stack, photometric, bits, **attributes)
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


def table(entries, first=0, bits=12, vr="OW"):
    lut = Dataset()
    lut.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, bits])
    lut.add_new("LUTData", vr, np.asarray(entries, "<u2").tobytes() if vr == "OW" else list(map(int, entries)))
    return [lut]
