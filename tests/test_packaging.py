"""What users install, and the packages that they write."""

import subprocess
import sys
import zipfile

import pytest

from helpers import ROOT, cli


def build(project, out, *options):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", out, *options, project], check=True)
    (wheel,) = out.glob("*.whl")
    return zipfile.ZipFile(wheel)


def test_a_wheel_built_from_the_sdist_holds_every_file_of_the_packages(tmp_path):
    packages = [ROOT / "shappy_lab", *ROOT.glob("*/shappy_*")]
    files = [(path, top) for top in packages for path in top.rglob("*") if "__pycache__" not in path.parts]
    wanted = {path.relative_to(top.parent).as_posix() for path, top in files if path.is_file()}
    assert wanted <= set(build(ROOT, tmp_path).namelist()) and any(name.endswith(".pt") for name in wanted)


def test_a_scaffolded_package_registers_its_task_through_the_entry_point_and_trains(tmp_path):
    assert cli("new_task", tmp_path / "My kerbs") == 0
    build(tmp_path / "My kerbs", tmp_path, "--wheel").extractall(site := tmp_path / "site")
    options = ["--num_envs", "8", "--max_iterations", "1", "--log_dir", "run", "env.scene.terrain.num_cols=6"]
    code = f"""
from shappy_lab.cli import main
assert main(["train", "--task", "My-Kerbs-v0", "agent.evaluation=None", *{options}]) == 0
assert main(["play", "--checkpoint", "run", "--seconds", "0.1"]) == 0
"""
    subprocess.run([sys.executable, "-c", code], cwd=site, check=True)
    assert "my_kerbs.KerbCfg" in (site / "run" / "params" / "env.yaml").read_text()


@pytest.mark.parametrize(
    ("name", "words"), [("taken", "not empty"), ("3d", "cannot name"), ("numpy", "exists already")]
)
def test_new_task_overwrites_and_shadows_nothing(name, words, tmp_path, capsys):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "mine.txt").touch()
    assert cli("new_task", tmp_path / name) == 1 and words in capsys.readouterr().err
    assert [path.name for path in tmp_path.rglob("*")] == ["taken", "mine.txt"]
