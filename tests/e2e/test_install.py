"""The wheel, away from the checkout."""

import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.models

ROOT = Path(__file__).parents[2]
PACKAGES = ("app", "memory", "themes")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = ["wheel", "--no-deps", "--no-build-isolation", "--quiet", "."]
    subprocess.run([sys.executable, "-m", "pip", *build], cwd=source, check=True)
    return next(source.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A new environment. It borrows the dependencies, as compiling llama.cpp takes minutes."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    install = ["--python", folder / "bin/python", "install", "--no-deps", "--no-compile", "--quiet"]
    subprocess.run([sys.executable, "-m", "pip", *install, wheel], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin"


def output_of(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_wheel_has_every_file_under_one_name(wheel):
    files = (path for name in PACKAGES for path in (ROOT / name).rglob("[!.]*") if path.is_file())
    wanted = {f"ctxchat/{p.relative_to(ROOT)}" for p in files if "__pycache__" not in p.parts}
    assert {n for n in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in n} == wanted


def test_ask_and_demo_work_from_the_wheel(installed, tmp_path):
    where = "import ctxchat.memory; print(ctxchat.memory.__file__)"
    assert str(installed.parent) in output_of(installed / "python", "-c", where, cwd=tmp_path)
    ctxchat = (installed / "ctxchat", "--set=embedder=off", "--set=max_reply=6")
    assert output_of(*ctxchat, "ask", "Hello.", cwd=tmp_path).strip()
    output_of(*ctxchat, "demo", "trip", "--html", "page.html", cwd=tmp_path)
    assert "pinned" in (tmp_path / "page.html").read_text()


def test_the_example_of_the_library_runs(installed, model_path, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)[1]
    (tmp_path / "model.gguf").symlink_to(model_path)
    assert "$3,000" in output_of(installed / "python", "-c", example, cwd=tmp_path)
