"""Adding environment variables while Ray's threads are reading them."""

import ctypes
import os
import sys
from collections.abc import Mapping
from itertools import count, takewhile


def update(variables: Mapping[str, str]) -> None:
    """`os.environ.update`, which by itself can crash a thread that is in `getenv`."""
    if sys.platform == "linux" and (new := variables.keys() - os.environ.keys()):
        _make_room(set(map(os.fsencode, new)))
    os.environ.update(variables.items() - os.environ.items())


def _make_room(names: set[bytes]) -> None:
    """Before version 2.41, glibc frees the array of variables to add a name, but not to set one.

    So the names go into a copy, which takes the array's place and is never freed.
    """
    environ = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "environ")
    places = ctypes.cast(environ, ctypes.POINTER(ctypes.c_char_p))
    entries = list(takewhile(lambda entry: entry is not None, (places[at] for at in count())))
    entries += [name + b"=" for name in names - {entry.split(b"=")[0] for entry in entries}]
    array = (ctypes.c_char_p * (len(entries) + 1))(*entries)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(array))
    environ.value = ctypes.addressof(array)
