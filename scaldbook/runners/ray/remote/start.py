"""The first program of a remote job. It runs on Python 3.7 or later, with nothing installed.

It is shipped as a file of its own, beside `needs.json`.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

REFUSAL = "The job cannot run on this cluster:"


def refusal(problems: list[str]) -> str:
    return "\n- ".join([REFUSAL, *problems])


def unmet(requirements: dict[str, str]) -> list[str]:
    """`requirements` maps each of Scaldbook's to the pin that the submitter has installed."""
    from importlib import metadata

    from packaging.requirements import Requirement  # Ray needs it too.

    lacking = {}
    for text, pin in requirements.items():
        requirement = Requirement(text)
        try:
            version = metadata.version(requirement.name)
        except metadata.PackageNotFoundError:
            lacking[f"{text} (not installed)"] = pin
        else:
            if not requirement.specifier.contains(version, prereleases=True):
                lacking[f"{text} (it has {version})"] = pin
    if not lacking:
        return []
    fix = json.dumps({"pip": list(lacking.values())})
    return [
        f"Scaldbook needs {', '.join(lacking)}. "
        f"Install that on every node, or pass runtime_env={fix} to connect()."
    ]


def problems_here(needs: dict[str, object]) -> list[str]:
    theirs = ".".join(map(str, sys.version_info[:2]))
    if theirs != needs["python"]:
        return [
            f"It runs Python {theirs} ({sys.executable}), and the job was made with Python "
            f"{needs['python']}. Functions can be sent only to the same minor version."
        ]
    try:
        return unmet(needs["requirements"])  # type: ignore[arg-type]
    except ImportError:
        return [f"`python` on its head is {sys.executable}, which is not the one that has Ray."]


def main(job_id: str) -> None:
    needs = json.loads(Path(__file__).with_name("needs.json").read_text(encoding="utf-8"))
    problems = problems_here(needs)
    if problems:
        sys.exit(refusal(problems))
    from scaldbook.runners.ray.remote import job_driver

    job_driver.main(job_id)


if __name__ == "__main__":
    main(*sys.argv[1:])
