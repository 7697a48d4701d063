"""What a frozen, pretrained DINOv2 encoder sees in the lesion, on its margin and round it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from mammospark.imaging.closeup import window
from mammospark.imaging.tone import levelled
from mammospark.records import Feature, Grey, InputError, Patch

VERSION = 1

SIDE = 168
FIELDS = (1.7, 2.6)
"""How many times the box's size each of the two pictures spans."""
RINGS = {"inside": (0.0, 0.65), "margin": (0.65, 1.2), "outside": (1.2, np.inf)}
"""In half box sizes from the centre."""
BATCH = 8
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
_STAGE_KEYS = ("out_features", "out_indices", "stage_names")
_STATISTICS = {"mean": "Amount", "spread": "Patchiness"}
_WHERE = {"inside": "inside the lesion", "margin": "on the lesion's margin", "outside": "round the lesion"}

FEATURES = tuple(
    Feature(f"{name}_{ring}_{channel:03}", "none", f"{text} of the encoder's visual pattern {channel} {_WHERE[ring]}.")
    for name, text in _STATISTICS.items()
    for ring in RINGS
    for channel in range(384)
)


def fetch(folder: Path, *, model: str = "facebook/dinov2-small", layers: Annotated[int, Ge(1)] = 8) -> None:
    """Save the first `layers` of a DINOv2 model, named as on the Hugging Face hub or by a local folder."""
    with _libraries() as (_, transformers):
        try:
            config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
            if config.model_type != "dinov2" or layers > config.num_hidden_layers:
                raise InputError(f"the encoder {model} is not a DINOv2 model with at least {layers} layers")
            # The stages listed for use as a backbone would name layers that are gone.
            kept = {
                key: value for key, value in config.to_dict().items() if not any(part in key for part in _STAGE_KEYS)
            }
            config = transformers.Dinov2Config(**kept | {"num_hidden_layers": layers})
            encoder, report = transformers.Dinov2Model.from_pretrained(
                model, config=config, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"the encoder {model} could not be loaded ({str(error).splitlines()[0]}). Without a network, set the "
                "encoder's `model` option to a folder that holds config.json and model.safetensors"
            ) from error
        if report["missing_keys"]:
            raise InputError(f"the weights of the encoder {model} are incomplete: download them again")
        encoder.save_pretrained(folder)


def measure_batch(
    patches: list[Patch], weights: Path, *, model: str = "facebook/dinov2-small", layers: Annotated[int, Ge(1)] = 8
) -> list[dict[str, float]]:
    """Each ring's tokens, averaged over both pictures and the last three layers. The options act in `fetch`."""
    _, encoder = _loaded(weights)
    pooling = np.stack([ring_means(field, SIDE // encoder.config.patch_size) for field in FIELDS])
    channels = range(encoder.config.hidden_size)
    keys = [f"{name}_{ring}_{channel:03}" for name in _STATISTICS for ring in RINGS for channel in channels]
    features = []
    for start in range(0, len(patches), BATCH):
        grey = np.concatenate([pictures(patch) for patch in patches[start : start + BATCH]])
        tokens = encoded(grey, weights)
        tokens = tokens.reshape(-1, len(FIELDS), *tokens.shape[1:])
        mean = pooling @ tokens
        spread = np.sqrt(np.maximum(pooling @ tokens**2 - mean**2, 0))
        rings = np.concatenate([mean, spread], axis=2).mean(axis=1)
        features += [dict(zip(keys, lesion.ravel().tolist(), strict=True)) for lesion in rings]
    return features


def encoded(grey: Grey, weights: Path) -> Grey:
    """Square pictures as pictures x tokens x channels: the mean of the last three layers, row by row."""
    torch, encoder = _loaded(weights)
    colour = torch.from_numpy((grey[:, None] - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).to(encoder.device)
    with torch.inference_mode():
        states = encoder(pixel_values=colour, output_hidden_states=True).hidden_states[-3:]
        return torch.stack([encoder.layernorm(state[:, 1:]) for state in states]).mean(dim=0).cpu().numpy()


def pictures(patch: Patch) -> Grey:
    """A near and a wide picture, levelled, one with its brighter side on the left and one with it on the right.

    A lesion and its mirror image therefore give the same pair.
    """
    box = patch.box
    size = (np.sqrt(box.area) + max(box.width, box.height)) / 2
    views = [window(patch.pixels, box.centre, size * field / SIDE, SIDE) for field in FIELDS]
    near, wide = (levelled(view, view) / np.float32(1.1) for view in views)
    way = 1 if wide[:, : SIDE // 2].mean() >= wide[:, SIDE // 2 :].mean() else -1
    return np.stack([near[:, ::way], wide[:, ::-way]])


def ring_means(field: float, tokens: int) -> Grey:
    """The matrix that takes a square of `tokens` a side, `field` box sizes wide, to its mean in each of `RINGS`."""
    offsets = (np.arange(tokens) - (tokens - 1) / 2) * 2 * field / tokens
    radius = np.hypot(offsets[:, None], offsets).ravel()
    members = np.array([(radius >= low) & (radius < high) for low, high in RINGS.values()], np.float32)
    return members / members.sum(axis=1, keepdims=True)


@lru_cache(maxsize=2)
def _loaded(weights: Path) -> tuple[Any, Any]:
    if not (weights / "config.json").is_file():
        raise InputError(f"{weights} holds no encoder: pass the folder that fetch filled")
    with _libraries() as (torch, transformers):
        encoder = transformers.Dinov2Model.from_pretrained(weights, local_files_only=True, use_safetensors=True)
    torch.set_num_threads(1)
    return torch, encoder.float().eval().to("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def _libraries() -> Iterator[tuple[Any, Any]]:
    """torch and transformers, without telemetry, progress bars or the report of the layers that were left out."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import torch
        import transformers
    except ImportError as error:
        raise InputError(f"the encoder needs {error.name}: pip install '.[deep]' in a clone") from error
    log = transformers.utils.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield torch, transformers
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()
