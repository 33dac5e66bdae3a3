"""What the Ray tests share. Workers import this module too."""

import contextlib
import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import psutil

from scaldbook.runners.ray import files

PATIENCE = 120


def until(condition):
    assert files.wait_until(condition, PATIENCE), "The condition never held."


def sign_in(folder):
    """Leave this process's id in the folder."""
    Path(folder, str(os.getpid())).touch()


def signed_in(folder):
    return [int(file.name) for file in Path(folder).iterdir()]


def hang(folder):
    sign_in(folder)
    threading.Event().wait()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def until_ended(pids):
    until(lambda: not any(map(is_running, pids)))


def find(cluster, *texts):
    """The cluster's processes with all of these in their command lines."""
    found = []
    for process in cluster.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            if all(text in " ".join(process.cmdline()) for text in texts):
                found.append(process)
    return found


def start_script(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def output_of(script):
    output, _ = script.communicate(timeout=PATIENCE)
    assert script.returncode == 0
    return output.strip()


def holders_of(text, *folders):
    """The files below the folders that hold the text."""
    found = []
    for file in (file for folder in folders for file in Path(folder).rglob("*")):
        with contextlib.suppress(FileNotFoundError):
            if file.is_file() and text.encode() in file.read_bytes():
                found.append(file)
    return found


def write_files(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
