"""Where a plan's modules come from: the user's files, which a job ships, or libraries."""

import functools
import importlib.util
import sys
import warnings
from collections.abc import Iterable, Iterator
from importlib import metadata
from itertools import islice
from pathlib import Path

from scaldbook.errors import ClusterError
from scaldbook.lambdas.code import is_users
from scaldbook.runners.ray.remote.uses import imports_in


def users_files(names: Iterable[str], whole: Iterable[str]) -> dict[str, Path]:
    """By their paths from the top of the import path. A `whole` package brings its data too."""
    found: dict[str, Path] = {}
    for name in whole:
        if not (places := _locate(name)):
            raise ClusterError(f"`modules` names {name!r}, which cannot be imported here.")
        found |= {
            target: file
            for place in places
            for target, file in files_below(place, name.replace(".", "/"))
        }
    pending = [*names, *whole, *(_module_of(target) for target in found if target.endswith(".py"))]
    seen: set[str] = set()
    while pending:
        if not (name := pending.pop()) or name in seen:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        for place in _locate(name):
            file = place / "__init__.py" if place.is_dir() else place
            if file.is_file() and is_users(str(file)):
                package = name if place.is_dir() else name.rpartition(".")[0]
                found["/".join([*filter(None, package.split(".")), _name_of(file, name)])] = file
                pending += _imported_by(file, package)
    return found


def libraries(names: Iterable[str], files: Iterable[Path] = ()) -> dict[str, metadata.Distribution]:
    """Those that have these modules or what the files import, by pins such as `PyYAML==6.0.2`."""
    imported = (name for file in files for name in _imported_by(file, ""))
    tops = {name.partition(".")[0] for name in (*names, *imported)}
    others = tops - sys.stdlib_module_names - {"scaldbook"}
    owners = sorted({owner for top in others for owner in _owners().get(top, ())})
    found = (each for owner in owners for each in islice(metadata.distributions(name=owner), 1))
    return {f"{each.name}=={each.version}": each for each in found}


_owners = functools.cache(metadata.packages_distributions)  # It is slow.


def files_below(place: Path, target: str) -> Iterator[tuple[str, Path]]:
    """A module's file, or all of a package but its hidden files and bytecode."""
    if not place.is_dir():
        yield f"{target}.py", place
    for file in sorted(place.rglob("*")):
        parts = file.relative_to(place).parts
        if file.is_file() and not any(p.startswith(".") or p == "__pycache__" for p in parts):
            yield "/".join([target, *parts]), file


def _name_of(file: Path, module: str) -> str:
    return file.name if file.name == "__init__.py" else f"{module.rpartition('.')[2]}.py"


def _module_of(target: str) -> str:
    return target.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _locate(name: str) -> list[Path]:
    """A module's source file, or a package's folders. It imports nothing."""
    top, *rest = name.split(".")
    if top in ("scaldbook", "__main__") or not top.isidentifier():
        return []
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # It was loaded by hand.
        spec = None
    if spec is None:
        return []
    places = [Path(each) for each in spec.submodule_search_locations or [spec.origin or ""]]
    for part in rest:
        folders = [place / part for place in places if (place / part).is_dir()]
        packages = [folder for folder in folders if (folder / "__init__.py").is_file()]
        modules = [file for place in places if (file := place / f"{part}.py").is_file()]
        places = packages[:1] or modules[:1] or folders
    return [p for p in places if p.is_absolute() and (p.suffix == ".py" or p.is_dir())]


def _imported_by(file: Path, package: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):  # If it is ever imported, that will say so.
        return []
    return [name for name, _ in imports_in(code, {"__package__": package})]
