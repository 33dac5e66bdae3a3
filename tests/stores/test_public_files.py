"""Files that other software wrote. They are kept outside the repository."""

import json
import string

from scaldbook import Avro, SequenceFile
from tests.formats.test_public_files import DATA, checked_rows, files_of


@files_of("avro")
def test_avro(name):
    lines = (DATA / "json/weather.json").read_text().splitlines()
    expected = [tuple(json.loads(line).values()) for line in lines]
    assert checked_rows(Avro(DATA / name), name) == expected


@files_of("sequencefile")
def test_sequence_file(name):
    expected = [(b"Alice", b"Practice"), (b"Bob", b"Hope")]
    if name.endswith(".seq"):
        expected = [(n, f"\0{letter}") for n, letter in enumerate(string.ascii_uppercase)]
    assert checked_rows(SequenceFile(DATA / name), name) == expected
