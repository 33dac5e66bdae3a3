"""`scaldbook kernel`, for a Jupyter that is installed in another environment."""

import importlib.util
import json
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from scaldbook.notebook.bundled import bundled


def main(options: Namespace) -> None:
    if not importlib.util.find_spec("ipykernel"):
        sys.exit("scaldbook: the kernel needs ipykernel in this environment. Install it.")
    from jupyter_client.kernelspec import KernelSpecManager

    spec = json.loads(bundled("extension/kernel/kernel.json").read_bytes())
    spec["argv"][0] = sys.executable  # Jupyter takes a bare "python" to mean its own.
    if options.name != "scaldbook":
        spec["display_name"] += f" ({options.name})"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.json").write_text(json.dumps(spec, indent=2))
        try:
            place = KernelSpecManager().install_kernel_spec(folder, options.name, user=True)
        except ValueError as error:
            sys.exit(f"scaldbook: {error}")
    print(f"The kernel {spec['display_name']!r}, in {place}, starts {sys.executable}.")
