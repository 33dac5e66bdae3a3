import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, subprocess
from scaldbook.runners.ray.variables import update

libc = ctypes.CDLL(None)
libc.getenv.restype = ctypes.c_char_p
for start in range(0, 3000, 500):
    update({f"NAME_{n}": f"value {n}" for n in range(start, start + 500)})
print(libc.getenv(b"NAME_7").decode(), flush=True)
subprocess.run(["printenv", "NAME_2999"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It concerns glibc.")
def test_added_variables_reach_c_code_and_child_processes():
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert output == "value 7\nvalue 2999\n"
