"""A function from a notebook's cell, or a script, as a module that executors and later jobs can import.

Its source is saved, and never a pickle: results are keyed by it, and a person can read what a model runs.
"""

from __future__ import annotations

import ast
import hashlib
import importlib
import inspect
import re
import symtable
import sys
import textwrap
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from mammospark.records import WrongCall

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

FOLDER = "mammospark-methods"
_PREFIX = "mammospark_method_"
_WAY_OUT = "put it in a module of its own (in a notebook: %%writefile my_methods.py) and import it from there"


def module_of(function: FunctionType) -> str:
    """The name of a module that has the function. A saved one is named by its content, so an edit makes another."""
    if _importable(function):
        return function.__module__
    parts: dict[str, str] = {}
    _define(function.__name__, function, parts)
    source = "\n\n".join(["from __future__ import annotations", *parts.values()]) + "\n"
    name, folder = _PREFIX + hashlib.sha256(source.encode()).hexdigest()[:12], Path(FOLDER).absolute()
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.py").write_text(source, encoding="utf-8")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    return name


def send_saved(spark: SparkSession) -> None:
    """To the executors, which may have started before the function existed."""
    context = spark.sparkContext
    for name in saved():
        if not any(file.endswith(f"/{name}.py") for file in context.listFiles):
            context.addPyFile(Path(str(sys.modules[name].__file__)).as_uri())


def saved() -> list[str]:
    return [name for name in list(sys.modules) if name.startswith(_PREFIX)]


def _importable(value: Any) -> bool:
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    return module not in (None, "__main__") and getattr(sys.modules.get(str(module)), name, None) is value


def _define(name: str, value: Any, parts: dict[str, str]) -> None:
    """Add the code that gives `name` its value, after that of all that it needs."""
    if isinstance(value, ModuleType):
        parts[name] = f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else "")
    elif _importable(value):
        parts[name] = f"from {value.__module__} import {value.__name__} as {name}"
    elif inspect.isfunction(value) and value.__name__ == name != "<lambda>":
        source, parts[name] = _source(value), ""  # claimed first, as it may call itself
        known = value.__globals__ | inspect.getclosurevars(value).nonlocals  # type: ignore[operator]
        for needed in sorted(set(_outer_names(symtable.symtable(source, name, "exec"))) & known.keys()):
            if needed not in parts:
                _define(needed, known[needed], parts)
            if isinstance(known[needed], ModuleType):
                parts |= {f"{part}.": f"__import__({part!r})" for part in _submodules(needed, known[needed], source)}
        del parts[name]
        parts[name] = source
    elif _is_literal(value):
        parts[name] = f"{name} = {value!r}"
    else:
        what = "a lambda" if getattr(value, "__name__", "") == "<lambda>" else f"{name}, a {type(value).__name__}"
        raise WrongCall(
            f"{what} cannot be sent to the executors. A function from a cell may use modules, imported names, other "
            f"functions made with def, and plain numbers, texts, lists and dicts. Otherwise {_WAY_OUT}"
        )


def _submodules(name: str, package: ModuleType, source: str) -> list[str]:
    """`import sklearn.svm` binds only `sklearn`, which does not load that part by itself."""
    chains = re.findall(rf"\b{name}((?:\.\w+)+)", source)
    names = (part for chain in chains for part in accumulate(f"{package.__name__}{chain}".split("."), "{}.{}".format))
    return [part for part in names if part in sys.modules and part != package.__name__]


def _source(function: FunctionType) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function)).strip()
    except OSError:
        raise WrongCall(f"Python has not kept the source of {function.__name__}: {_WAY_OUT}") from None


def _outer_names(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for inner in scope.get_children():
        yield from _outer_names(inner)


def _is_literal(value: Any) -> bool:
    try:
        return type(ast.literal_eval(repr(value))) is type(value)
    except (ValueError, SyntaxError):
        return False
