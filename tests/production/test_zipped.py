"""Names are imported on first use, wherever the package lies."""

import subprocess
import sys
import zipfile
from pathlib import Path

import scaldbook


def test_the_package_can_be_imported_from_a_zip_file(tmp_path):
    package = Path(scaldbook.__file__).parent
    with zipfile.ZipFile(zipped := tmp_path / "app.zip", "w") as archive:
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(package.parent))
    code = (
        f"import sys; sys.path.insert(0, {str(zipped)!r})\n"
        "from scaldbook import ReadError\n"
        "print(sys.modules[ReadError.__module__].__file__)"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert said.stdout.strip() == str(zipped / "scaldbook/errors.py")
