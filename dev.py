"""Runs a command in the project's environment, which it first creates from the lock file.

    python3 dev.py scaldbook demo
    python3 dev.py pytest

It needs only Python. With no uv on the PATH, it installs one under `.tools/`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def find_uv() -> str:
    tools = ROOT / ".tools"
    if uv := shutil.which("uv") or shutil.which("uv", path=tools / "bin"):
        return uv
    subprocess.check_call([sys.executable, "-m", "venv", tools])
    subprocess.check_call([tools / "bin/python", "-m", "pip", "install", "--quiet", "uv"])
    return str(tools / "bin/uv")


def main(command: list[str]) -> None:
    environment = ROOT / ".venv"
    installed = environment / "installed.lock"
    # The kernelspec is copied when the project is installed; its code is not.
    inputs = ("uv.lock", "pyproject.toml", "extension/kernel/kernel.json")
    lock = b"".join((ROOT / name).read_bytes() for name in inputs)
    if not installed.exists() or installed.read_bytes() != lock:
        sync = [find_uv(), "sync", "--frozen", "--compile-bytecode", "--quiet"]
        sync += ["--python", sys.executable, "--reinstall-package", "scaldbook"]
        print("Installing Scaldbook's dependencies into .venv ...", file=sys.stderr)
        subprocess.check_call(
            sync, cwd=ROOT, env=os.environ | {"UV_PROJECT_ENVIRONMENT": str(environment)}
        )
        installed.write_bytes(lock)
    if command:
        os.environ["PATH"] = f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"
        os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
