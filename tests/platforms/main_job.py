"""Installs a wheel in a fresh environment that has no compiler, and runs the main jobs there."""

import subprocess
import sys
import tempfile
import venv
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[2]


def try_out(wheel, folder):
    venv.create(folder / "env")
    programs = folder / "env" / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    subprocess.run(
        [*pip, "install", "-q", "--no-compile", "--only-binary=:all:", wheel], check=True
    )

    run = partial(subprocess.check_output, cwd=folder, env={"PATH": str(programs)}, text=True)
    assert "equals the original" in run(["python", ROOT / "examples" / "round_trip.py"])
    (folder / "a.sms").write_text("2 2 M\n1 2 3\n2 1 4\n0 0 0\n")
    assert run(["fieldwarp", "matrix", "det", "a.sms", "--field", "7"]) == "2\n"
    for line in [
        "keygen signing -o id",
        "keygen secret -o key",
        "seal a.sms -o set --signing-key id --key key",
        "unseal set -o copy --signer id.pub --key key",
    ]:
        run(["fieldwarp", *line.split()])
    assert (folder / "copy").read_text() == (folder / "a.sms").read_text()


if __name__ == "__main__":
    (wheel,) = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        try_out(wheel, Path(folder))
    print(f"{wheel} works in a fresh environment")
