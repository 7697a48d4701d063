"""The papers' image steps as one would write them with scipy, scikit-image and scikit-learn.

They are the slow side of the benchmark, and the tests' independent answers.
"""

from __future__ import annotations

import warnings
from bisect import bisect_left
from itertools import product

import numpy as np
from scipy import ndimage, stats
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import pdist
from skimage import exposure, feature, measure, morphology, segmentation, transform
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from mammospark.imaging.empirical_modes import MOST_SIFTS
from mammospark.imaging.laws import KERNELS
from mammospark.imaging.mixture import RIDGE


def decimated(frame, shape):
    grey = exposure.rescale_intensity(frame.pixels.astype(np.float32), frame.greyscale.stored, (0.0, 1.0))
    return transform.resize_local_mean(grey, shape)


def laws_mask(name):
    return np.outer(KERNELS[name[2:]], KERNELS[name[:2]]).astype(float)


def laws_energy(pixels, name, window=15, unit_length=False):
    mask = laws_mask(name) / (np.linalg.norm(laws_mask(name)) if unit_length else 1)
    masks = [mask] if name[:2] == name[2:] else [mask, mask.T]
    return ndimage.uniform_filter(sum(np.abs(ndimage.convolve(pixels, each)) for each in masks), window)


def mixture(points, means, steps):
    """Fitted to points x features, for so many steps."""
    identities = np.stack([np.eye(points.shape[1])] * 2)
    start = {"weights_init": [0.5, 0.5], "means_init": means, "precisions_init": identities}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return GaussianMixture(2, reg_covar=RIDGE, tol=0, max_iter=steps, **start).fit(points)


def one_piece(mass, inside, radius):
    disc = morphology.disk(radius)
    pieces = measure.label(morphology.opening(mass, disc))
    best = np.bincount(pieces[inside])[1:].argmax() + 1
    return ndimage.binary_fill_holes(morphology.closing(pieces == best, disc))


def surround_textures(pixels, mass):
    """Each measure of the family `surround` in the mass, on its border and round it."""
    radius = np.sqrt(mass.sum() / np.pi)
    height, depth = ndimage.distance_transform_edt(~mass), ndimage.distance_transform_edt(mass)
    places = mass, (height <= 0.15 * radius) & (depth <= 0.15 * radius), ~mass & (height <= 0.5 * radius)
    levels = 31 * pixels / np.ptp(pixels[mass | places[2]])
    homogeneity = sum(0.5 / (1 + ndimage.correlate1d(levels, [-1, 1], axis) ** 2) for axis in (0, 1))
    rows = [[pixels[at].mean() for at in places], [pixels[at].std() for at in places]]
    rows.append([homogeneity[at].mean() for at in places])
    for name in ("L7E7", "L7S7", "W7W7", "R7R7"):
        energy = laws_energy(pixels, name, 1, unit_length=True)
        rows.append([np.log(energy[at].mean() + 1e-4) for at in places])
    for level in range(3):
        low, high = np.zeros((2, 2**level + 1))
        low[[0, -1]], high[[0, -1]] = 0.5, (0.5, -0.5)
        pixels, *details = (ndimage.correlate(pixels, np.outer(*pair)) for pair in product((low, high), repeat=2))
        power = sum(detail**2 for detail in details)
        rows.append([np.log(np.sqrt(power[at].mean()) + 1e-4) for at in places])
    return np.array([[inner, inner - around, border - around] for inner, border, around in rows]).ravel()


def radial_lengths(mask, points=128):
    contour = max(measure.find_contours(mask), key=len) - ndimage.center_of_mass(mask)
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(contour, axis=0), axis=1)))
    return np.abs(np.interp(np.linspace(0, along[-1], points, endpoint=False), along, contour @ [1j, 1]))


def equalised(pixels, within=None):
    return exposure.equalize_hist(pixels, 4096, within)


def seeds(pixels, breast, reach, per_tissue):
    inside = breast.astype(np.float32)
    total, weight = (ndimage.uniform_filter(part, 2 * reach + 1, mode="mirror") for part in (pixels * inside, inside))
    around = total / np.maximum(weight, 1e-6)
    peaks = breast & (pixels == ndimage.maximum_filter(pixels, 2 * (reach // 3) + 1)) & (pixels > around + 1e-4)
    places = [tuple(plateau.coords[0]) for plateau in measure.regionprops(measure.label(peaks))]
    places.sort(key=lambda at: around[at] - pixels[at])
    tissues = ([at for at in places if np.digitize(around[at], [1 / 3, 2 / 3]) == kind] for kind in range(3))
    return [at for tissue in tissues for at in tissue[:per_tissue]]


def region_features(pixels, mask, pitch):
    """The family `region`, in its order."""
    [region] = measure.regionprops(mask.astype(np.uint8), pixels)
    values, radius = pixels[mask], region.equivalent_diameter_area / 2
    around = pixels[~mask & (ndimage.distance_transform_edt(~mask) <= radius / 2)].mean()
    contrast = (values.mean() - around) / (values.mean() + around)
    moments = [values.mean(), values.std(), stats.skew(values), stats.kurtosis(values, fisher=False), contrast]
    hull = measure.find_contours(np.pad(region.image_convex, 1))[0]
    first, last = (hull[end[pdist(hull).argmax()]] for end in np.triu_indices(len(hull), 1))
    length = np.linalg.norm(last - first)
    breadth = np.ptp(hull @ ((last - first)[::-1] * (1, -1))) / length
    border, convex = region.perimeter_crofton, measure.perimeter_crofton(region.image_convex)
    round_share = np.mean(np.linalg.norm(region.coords - region.centroid, axis=1) <= radius)
    sizes = [region.area * pitch**2, length * pitch, breadth * pitch, convex * pitch]
    return [*moments, *sizes, round_share, border**2 / region.area, border / convex]


def section_features(pixels, mask):
    """The family `section`, in its order."""
    [region] = measure.regionprops(mask.astype(np.uint8), pixels)
    top, left, bottom, right = region.bbox
    height, width = bottom - top, right - left
    offsets, spread = region.coords - region.centroid, np.cov(region.coords.T)
    squares = np.sum(offsets @ np.linalg.inv(spread) * offsets, axis=1) * np.sqrt(np.linalg.det(spread))
    band = pixels[bottom : bottom + height]
    beside = np.hstack([band[:, max(left - width // 2, 0) : left], band[:, right : right + width // 2]])
    return [
        4 * np.pi * region.area / region.perimeter_crofton**2,
        90 - abs(np.degrees(region.orientation)),
        np.mean(squares > region.area / np.pi),
        height / width,
        pixels[mask].var(),
        band[:, left + width // 6 : right - width // 6].mean() - beside.mean(),
    ]


def pixel_features(pixels, element, window):
    hat = ndimage.white_tophat(pixels, element)
    mean, square = (ndimage.uniform_filter(power, window, mode="mirror") for power in (hat, hat * hat))
    return [pixels, hat, mean, np.sqrt(np.maximum(square - mean**2, 0))]


def line_top_hat(pixels, element):
    steps, openings = np.arange(element) - element // 2, []
    for angle in np.arange(8) * np.pi / 8:
        line = np.zeros((element, element), bool)
        line[tuple(element // 2 + np.round(np.outer([np.sin(angle), np.cos(angle)], steps)).astype(int))] = True
        openings.append(morphology.opening(pixels, line, mode="ignore"))
    return pixels - np.max(openings, axis=0)


def speck_peaks(mask, heights):
    """Each speck's centre, box and area are found too, as ours are."""
    labels = measure.label(mask)
    return measure.regionprops_table(labels, heights, ("centroid", "bbox", "area", "intensity_max"))["intensity_max"]


def sum_averages(pixels, side, levels=32):
    grey = np.round(pixels * (levels - 1)).astype(np.uint8)
    sums = np.add.outer(np.arange(levels), np.arange(levels))[..., None, None] / (levels - 1)
    averages = np.empty((len(grey) // side, grey.shape[1] // side))
    for row, column in np.ndindex(averages.shape):
        block = grey[row * side : (row + 1) * side, column * side : (column + 1) * side]
        shares = feature.graycomatrix(block, [1], np.arange(4) * np.pi / 4, levels, normed=True)
        averages[row, column] = (shares * sums).sum() / 4
    return averages


def grown(pixels, start, area):
    thresholds = np.unique(pixels[pixels <= pixels[start]])[::-1]

    def region(step):
        return ndimage.binary_fill_holes(segmentation.flood(pixels >= thresholds[step], start, connectivity=1))

    after = bisect_left(range(len(thresholds) - 1), area, key=lambda step: region(step).sum())
    return min(region(max(after - 1, 0)), region(after), key=lambda mask: abs(mask.sum() ** 0.5 - area**0.5))


def envelope(picture, points):
    """A corner takes the value of the point that is nearest to it."""
    corners = np.array(list(product(*((0, side - 1) for side in picture.shape))))
    distances = np.linalg.norm(corners[:, None] - points, axis=2)
    free = distances.min(axis=1) > 0
    values = picture[tuple(np.vstack([points, points[distances.argmin(axis=1)[free]]]).T)]
    spline = RBFInterpolator(np.vstack([points, corners[free]]), values, kernel="thin_plate_spline")
    return spline(np.indices(picture.shape).reshape(2, -1).T).reshape(picture.shape)


def empirical_modes(picture, modes, stop=0.25):
    found = []
    for _ in range(modes):
        mode = picture - sum(found)
        for _ in range(MOST_SIFTS):
            extremes = (np.argwhere(side == ndimage.maximum_filter(side, 3)) for side in (mode, -mode))
            trend = sum(envelope(mode, points) for points in extremes) / 2
            settled, mode = np.sum(trend**2) < stop * np.sum(mode**2), mode - trend
            if settled:
                break
        found.append(mode)
    return found
