from dataclasses import replace

import numpy as np
import pytest
import skops.io

from mammospark.imaging.outlines import dynamic_programming
from mammospark.learning import ray_network
from mammospark.learning.outliners import learned
from mammospark.records import Box, InputError, Patch


def haloed(seed):
    """A dark mass in a bright rind, whose mask takes in the rind: a habit that only examples can teach."""
    random = np.random.default_rng(seed)
    y, x = np.indices((120, 120)) - 60
    radius = np.hypot(x / random.uniform(20, 30), y / random.uniform(16, 24))
    radius /= 1 + 0.12 * np.cos(3 * np.arctan2(y, x) + random.uniform(0, 6))
    mask = radius < 1
    pixels = 0.45 + 0.2 * mask - 0.5 * (radius < 0.75) + random.normal(0, 0.03, mask.shape)
    box = Box.around(mask).grown(*random.integers(0, 6, 2).tolist())
    return Patch(pixels.astype(np.float32), box, "US"), mask


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


@pytest.fixture(scope="module")
def fitted():
    return learned.fit([learned.example(*haloed(seed)) for seed in range(60)])


def test_it_learns_where_the_masks_put_the_border(fitted):
    unseen = [haloed(seed) for seed in range(100, 110)]
    taught = np.mean([dice(learned.outline(patch, fitted), mask) for patch, mask in unseen])
    untaught = np.mean([dice(dynamic_programming.outline(patch), mask) for patch, mask in unseen])
    assert taught > max(0.9, untaught + 0.1)


def test_mirroring_a_lesion_mirrors_its_outline(fitted):
    patch, _ = haloed(100)
    box = replace(patch.box, x=120 - patch.box.x - patch.box.width)
    mirrored = learned.outline(Patch(patch.pixels[:, ::-1].copy(), box, "US"), fitted)
    assert dice(mirrored[:, ::-1], learned.outline(patch, fitted)) > 0.995


def test_a_stored_outliner_draws_the_same(fitted):
    patch, _ = haloed(100)
    stored = skops.io.loads(skops.io.dumps(fitted))
    np.testing.assert_array_equal(learned.outline(patch, stored), learned.outline(patch, fitted))


@pytest.mark.filterwarnings("error")
def test_one_flat_pixel_can_be_learned_from_and_outlined():
    patch = Patch(np.zeros((1, 1), np.float32), Box(0, 0, 1, 1), "US")
    example = learned.example(patch, np.ones((1, 1), bool))
    assert example.nbytes <= 64_000
    assert learned.outline(patch, learned.fit([example])).all()


def test_without_masks_it_says_what_to_add():
    with pytest.raises(InputError, match="mask column"):
        learned.fit([])


def test_the_networks_slopes_match_finite_differences():
    random = np.random.default_rng(0)
    weights = {name: value.astype(float) + 0.01 for name, value in ray_network.initial(random).items()}
    rays = random.random((2, ray_network.RAYS, len(ray_network.RADII)))
    pull = random.normal(size=rays.shape[:2])
    slopes = ray_network.forward(weights, rays)[1](pull)
    for name, value in weights.items():
        step = 1e-7 * random.normal(size=value.shape)
        up, down = (ray_network.forward(weights | {name: value + way * step}, rays)[0] for way in (1, -1))
        assert np.sum(slopes[name] * step) == pytest.approx(np.sum(pull * (up - down)) / 2, rel=1e-3)
