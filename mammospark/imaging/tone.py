"""Brightness on a scale that does not depend on the scanner's gain or gamma."""

from __future__ import annotations

import numpy as np

from mammospark.records import Grey


def levelled(pixels: Grey, reference: Grey) -> Grey:
    """The gain and gamma that put the reference's median at 0.5 and its 98th percentile at 1, applied to `pixels`.

    Any gain and gamma that the image had before cancel out, as long as they clipped nothing.

    >>> ramp = np.linspace(0, 1, 101, dtype=np.float32)
    >>> bool(np.allclose(levelled(ramp, ramp), levelled(0.7 * ramp**2, 0.7 * ramp**2), atol=1e-4))
    True
    """
    ordered = np.sort(reference, axis=None)
    middle, bright = (max(float(ordered[int(share * (ordered.size - 1))]), 1e-3) for share in (0.5, 0.98))
    gamma = np.log(0.5) / np.clip(np.log(middle / bright), -3.0, -0.02)
    # The ceiling keeps a clip or a calcification from outweighing the tissue.
    return np.minimum(np.maximum(pixels, 0) / np.float32(bright), np.float32(1.5 ** (1 / gamma))) ** np.float32(gamma)
