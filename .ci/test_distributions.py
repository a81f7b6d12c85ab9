"""What `make dist` has built. These tests need git and a package index, so only CI runs them."""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def built(ending):
    (path,) = ROOT.glob(f"dist/fieldwarp-*{ending}")
    return path


def tracked(folder):
    return set(subprocess.check_output(["git", "ls-files"], cwd=folder, text=True).splitlines())


def test_the_sdist_holds_the_tracked_files_and_no_others():
    with tarfile.open(built(".tar.gz")) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names == {"PKG-INFO", *(name for name in tracked(ROOT) if not name.startswith(".ci/"))}


def test_the_wheel_holds_the_package_and_one_extension():
    with zipfile.ZipFile(built(".whl")) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    (extension,) = (name for name in names if name.endswith(".so"))
    assert names == {extension, *tracked(ROOT / "src")}
    assert {"fieldwarp/py.typed", "fieldwarp/_kernels/cuda/curve/curve.cu"} <= names


def test_the_wheel_works_with_its_dependencies_alone():
    script = ROOT / "tests" / "platforms" / "main_job.py"
    subprocess.run([sys.executable, script, built(".whl")], check=True)
