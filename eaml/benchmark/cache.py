"""Finished folds on disk, each in a file named for everything that could change its scores.

``joblib.hash`` knows a class or a function by its name alone, so the name of the file also covers
the code. A fold is saved only if the process that ran it was running that very code.
"""

import io
import json
import pickle
import sys
import sysconfig
import warnings
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import joblib
import psutil
import sklearn

from eaml.benchmark.fold import Recipe, Row

#: A version or a hash for each module; None if its file may no longer hold what is in memory.
Code = dict[str, str | None]

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_LIBRARY_FOLDERS = {"site-packages", "dist-packages", "DLLs"}


class Entry(NamedTuple):
    """The file of one method's fold, and the modules that its recipe comes from."""

    file: str
    method: str
    modules: frozenset[str]


class Cache:
    """A folder of scores, for the code as it is when a run starts."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder).expanduser()
        self._folder.mkdir(parents=True, exist_ok=True)
        # A library's RECORD lists the checksums of its files.
        installed = {f"{each.version} {each.read_text('RECORD')}" for each in distributions()}
        self._installed = joblib.hash(installed)
        self._code_at_start = cache(running_code)  # entry fills it, before any fold runs
        self._warned: set[str] = set()

    def entry(self, method: str, recipe: Recipe, rows_hash: str) -> Entry | None:
        try:
            modules = _defining_modules(recipe)
        except Exception as error:  # whatever an object raises when it refuses to be pickled
            self._warn(method, f"{error}. Define its classes and functions in a module.")
            return None
        code = self._code_at_start(modules)
        key = joblib.hash([rows_hash, recipe, sklearn.get_config(), self._installed, code])
        return Entry(f"{key}.json", method, modules)

    def read(self, entry: Entry) -> Row:
        try:
            return json.loads((self._folder / entry.file).read_bytes())
        except (FileNotFoundError, ValueError):  # not computed yet, or damaged
            return {}

    def write(self, entry: Entry, scores: Row, code: Code) -> None:
        """Save a fold. ``code`` is that of the process that ran it, once it had finished."""
        expected = self._code_at_start(entry.modules)
        changed = [name for name in code if code[name] is None or code[name] != expected.get(name)]
        if changed:
            self._warn(
                entry.method,
                f"{changed} changed after Python started, differs on a worker, or was first "
                "imported by the fold. Restart Python, and import it before the run.",
            )
        else:
            write_whole(self._folder / entry.file, json.dumps(scores))

    def _warn(self, method: str, cause: str) -> None:
        if method not in self._warned:
            self._warned.add(method)
            warnings.warn(f"Folds of {method!r} are not saved: {cause}", stacklevel=4)


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that a killed run never leaves half of it."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    draft.write_text(text, encoding="utf-8", newline="")
    draft.replace(path)


def _defining_modules(recipe: Recipe) -> frozenset[str]:
    """Name the libraries and the user's modules in a recipe, or raise if a part has neither.

    Pickle itself refuses what no module holds by name, such as a lambda or a closure. A script
    counts as a notebook: its functions read variables that its text does not fix.
    """
    names = set()

    class Recorder(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            names.add(getattr(part, "__module__", None) or "builtins")
            return NotImplemented  # pickle it as usual

    Recorder(io.BytesIO()).dump(recipe)
    for name in names:
        if name == "__main__" or getattr(sys.modules.get(name), "__spec__", None) is None:
            raise pickle.PicklingError(f"it uses code from {name}, which was not imported")
    return frozenset(name if _is_users(name) else name.partition(".")[0] for name in names)


def running_code(modules: frozenset[str]) -> Code:
    """Identify what ``modules`` may call: installed code by its version, the rest by its source."""
    # After an upgrade, the version in memory is not the one that is installed.
    packages = {"numpy", "scipy", *(name.partition(".")[0] for name in modules)}
    code: Code = {}
    for name in packages:
        code[name] = str(getattr(sys.modules.get(name), "__version__", ""))
    if not _is_installed(__file__):  # all of eaml, whichever parts are imported
        code["eaml"] = _hash_files(sorted(Path(__file__).parents[1].rglob("*.py")), {})
    if any(map(_is_users, modules)):  # it may call any of the user's modules; a library calls none
        for name in filter(_is_users, list(sys.modules)):
            variables = vars(sys.modules[name])
            settings = {
                key: value
                for key, value in variables.items()
                if isinstance(value, int | float | str) and not key.startswith("__")
            }
            code[name] = _hash_files([Path(variables["__file__"])], settings)
    return code


def _hash_files(files: list[Path], settings: dict[str, Any]) -> str | None:
    """Python does not record when it read a file, so trust only those older than the process."""
    try:
        texts = [file.read_bytes() for file in files]
        # A file that was moved into place keeps its old mtime, but gets a new ctime.
        changed = max(max(stat.st_mtime, stat.st_ctime) for stat in map(Path.stat, files))
    except OSError:
        return None
    return joblib.hash([texts, settings]) if changed < psutil.Process().create_time() else None


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    if not file or module.partition(".")[0] in ("eaml", "__main__", "__mp_main__"):
        return False
    return not _is_installed(file)


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    return path.is_relative_to(_STANDARD_LIBRARY) or not _LIBRARY_FOLDERS.isdisjoint(path.parts)
