import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from fieldwarp import _native

SCRIPT = Path(__file__).parents[1] / "support" / "cpu_harness" / "undefined_secrets.py"


def test_no_branch_or_address_in_the_built_extension_depends_on_a_secret(program):
    command = [program("valgrind"), "--quiet", sys.executable, "-S", SCRIPT, _native.__file__]
    # A free-threaded Python has no other allocator than its own.
    allocator = "default" if sysconfig.get_config_var("Py_GIL_DISABLED") else "malloc"
    environment = os.environ | {"PYTHONMALLOC": allocator}
    outcome = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert outcome.returncode == 0, outcome.stderr
    assert set(outcome.stdout.split()) >= {*_native.curve_instruction_sets()} - {"ifma"}
    # Python causes a few reports of its own. The search shows that ours would be seen.
    constant_time, search = outcome.stderr.split("THE SEARCH")
    assert Path(_native.__file__).name not in constant_time
    assert "uninitialised value" in search
    assert Path(_native.__file__).name in search
