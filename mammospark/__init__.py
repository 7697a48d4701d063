"""Computer-aided detection and diagnosis for archives of mammograms and breast ultrasound.

The names in `__all__` are the Python interface (docs/python.md). Each is imported when it is first used.
"""

import importlib

__version__ = "0.1.0"

# __init__.pyi lists the same for type checkers and editors.
_HOMES = {
    "analyse": "api.images",
    "Result": "api.images",
    "Lake": "api.lakes",
    "with_findings": "api.dataframes",
    "with_features": "api.dataframes",
    "make_recipe": "api.recipes",
    "write_phantom_archive": "formats.phantom_archive",
    "Box": "records",
    "Finding": "records",
    "InputError": "records",
    "WrongCall": "records",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'mammospark' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mammospark.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
