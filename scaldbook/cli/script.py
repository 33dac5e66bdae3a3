"""Finding the job in a script, and describing it."""

import inspect
import sys
import textwrap
from pathlib import Path
from types import ModuleType
from typing import Any

from scaldbook.dsl.args import ArgumentError
from scaldbook.dsl.job import Job, parameters
from scaldbook.dsl.parameters import Parameter

_MODULE = "__job__"
_VALUES = {"list": " VALUE ...", "boolean": "", "dates": " FIRST [LAST]"}


def load(target: str) -> type[Job]:
    """The job of `job.py` or of `job.py:Name`."""
    file, colon, name = target.rpartition(":")
    if not (colon and name.isidentifier()):
        file, name = target, ""
    if file.endswith(".ipynb"):
        raise ArgumentError(f"Make a script of it first: scaldbook export {file} -o job.py")
    if not Path(file).is_file():
        raise ArgumentError(f"There is no script {file}.")
    names = _execute(Path(file).resolve())
    jobs: dict[str, type[Job]] = {key: value for key, value in names.items() if _is_job(value)}
    if name in jobs:
        return jobs[name]
    if not jobs:
        raise ArgumentError(f"{file} has no subclass of scaldbook.Job with a `build` method.")
    own = {job for job in jobs.values() if job.__module__ == _MODULE} or set(jobs.values())
    first = own.difference(*(parameters(job).jobs - {job} for job in own))
    if name or len(first) != 1:
        choices = " or ".join(f"{file}:{key}" for key in jobs)
        raise ArgumentError(f"Say which job to run: {choices}.")
    return first.pop()


def _execute(file: Path) -> dict[str, Any]:
    """As `python job.py` would, except that `__name__` is not "__main__"."""
    sys.path.insert(0, str(file.parent))
    # `dataclasses` needs a module of this name. It stays empty: no worker could import it, so the
    # script's classes and functions must not seem importable.
    sys.modules[_MODULE] = ModuleType(_MODULE)
    names: dict[str, Any] = {"__name__": _MODULE, "__file__": str(file)}
    exec(compile(file.read_bytes(), str(file), "exec"), names)
    return names


def _is_job(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Job) and not inspect.isabstract(value)


def describe(job: type[Job]) -> str:
    """Its docstring and its arguments."""
    declared = parameters(job)
    heads = {each: each.flag + _VALUES.get(each.kind, " VALUE") for each in declared.found.values()}
    width = max(map(len, heads.values()), default=0) + 4
    lines = [
        textwrap.fill(
            _about(each),
            100,
            initial_indent=f"  {head}".ljust(width),
            subsequent_indent=" " * width,
        )
        or f"  {head}"
        for each, head in heads.items()
    ]
    if not declared.complete:
        lines.append("  (it may take others, whose names it works out as it runs)")
    listing = "\n".join([f"arguments of {job.__name__}:", *(lines or ["  none"])])
    return "\n\n".join(filter(None, [inspect.cleandoc(job.__doc__ or ""), listing]))


def _about(parameter: Parameter) -> str:
    if parameter.kind in ("required", "dates"):
        remark = "(required)" if parameter.always_read else "(required when used)"
    else:
        remark = f"(default: {parameter.default})" if parameter.default else ""
    return f"{parameter.help} {remark}".strip()
