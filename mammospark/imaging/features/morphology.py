"""The 2-D counterparts of IBSI's morphology: area stands for volume, and perimeter for surface area.

The mesh is the marching-squares outline of the mask. Each code is that of the 3-D feature. Ratios are taken in
millimetres where the spacing is known.
"""

from __future__ import annotations

from math import nan, pi, sqrt

from mammospark.imaging.radiomics.filters import IDENTITY
from mammospark.imaging.radiomics.mesh import geometry
from mammospark.imaging.radiomics.regions import region
from mammospark.records import Feature, Mask, Patch, Spacing

VERSION = 1

_SIZES = (
    ("mesh_area", "{}²", "Area inside the mesh.", "RNU0"),
    ("counted_area", "{}²", "Number of pixels times the area of one.", "YEKZ"),
    ("perimeter", "{}", "Length of the mesh, holes included.", "C0JK"),
    ("perimeter_to_area", "1/{}", "Perimeter over mesh area.", "2PR5"),
    ("maximum_diameter", "{}", "Greatest distance between two corners of the mesh.", "L0JK"),
    ("major_axis_length", "{}", "Four standard deviations of the pixel centres along their first axis.", "TDIC"),
    ("minor_axis_length", "{}", "Four standard deviations of the pixel centres along their second axis.", "P9VJ"),
    ("centre_of_mass_shift", "{}", "Distance from the centroid to the centre of intensity.", "KLMA"),
    ("integrated_intensity", "grey value {}²", "Mean intensity times mesh area.", "99N0"),
)

FEATURES = (
    *(
        Feature(f"{name}_{unit}", dimension.format(unit), definition, code)
        for unit in ("px", "mm")
        for name, dimension, definition, code in _SIZES
    ),
    Feature("compactness", "", "4π area / perimeter²; 1 for a circle.", "BQWJ"),
    Feature("sphericity", "", "Perimeter of the circle of equal area over the perimeter.", "QCFX"),
    Feature("spherical_disproportion", "", "1 / sphericity.", "KRCK"),
    Feature("asphericity", "", "Spherical disproportion minus 1.", "25C7"),
    Feature("elongation", "", "Minor over major axis length; 1 for a circle.", "Q3CK"),
    Feature("box_density", "", "Mesh area over that of the upright bounding box.", "PBX1"),
    Feature("ellipse_density", "", "Mesh area over that of the ellipse with the major and minor axes.", "6BDE"),
    Feature("hull_density", "", "Mesh area over that of the convex hull.", "R3ER"),
    Feature("hull_perimeter_ratio", "", "Perimeter over that of the convex hull.", "7T7F"),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    image = region(patch, mask).image(IDENTITY)
    mean, values = float(image.values.mean()), []
    for spacing in (Spacing(1.0, 1.0), patch.spacing):
        if spacing is None:
            values += [nan] * len(_SIZES)
            continue
        shape = geometry(image.mask, image.intensities, spacing)
        area, major, minor = shape.mesh_area, shape.major_axis_length, shape.minor_axis_length
        values += [area, shape.counted_area, shape.perimeter, shape.perimeter / area, shape.maximum_diameter]
        values += [major, minor, shape.centre_of_mass_shift, mean * area]
    sphericity = 2 * sqrt(pi * area) / shape.perimeter
    values += [
        sphericity**2,
        sphericity,
        1 / sphericity,
        1 / sphericity - 1,
        minor / major if major else nan,
        area / shape.box_area,
        area / (pi * major * minor / 4) if minor else nan,
        area / shape.hull_area,
        shape.perimeter / shape.hull_perimeter,
    ]
    return {feature.name: value for feature, value in zip(FEATURES, values, strict=True)}
