"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys

import pytest

from helpers import ROOT
from shappy_robots import GO2_CFG

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BUILD_NEW_TASKS = """
import sys, torch
from shappy_lab.envs import ManagerBasedRLEnv, list_tasks, load_task_file
from shappy_lab.envs.preflight import preflight
known = {task.id for task in list_tasks()}
for path in sys.argv[1:]:
    load_task_file(path)
for task in [task for task in list_tasks() if task.id not in known]:
    cfg = task.env_cfg()
    cfg.scene.num_envs, cfg.scene.terrain.num_rows = 20, 2
    env = ManagerBasedRLEnv(cfg)
    assert env.step(torch.zeros(20, 12, device=env.device))[1].isfinite().all() and not env.capture_check.problems
    preflight(env)
    print("built", task.id)
"""


def test_the_python_examples_run(tmp_path):
    (tmp_path / "unitree_go2").mkdir()
    model = GO2_CFG.mjcf_path().read_text().replace('frictionloss="0.2"', 'actuatorfrcrange="-24 24"')
    home = f'<keyframe><key name="home" qpos="0 0 0.27 1 0 0 0 {"0 0.9 -1.8 " * 4}"/></keyframe></mujoco>'
    (tmp_path / "unitree_go2" / "scene.xml").write_text(model.replace("</mujoco>", home))
    examples = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]
    examples += [file.read_text() for file in (ROOT / "examples").glob("*.py")]
    files = [tmp_path / f"example{number}.py" for number in range(len(examples))]
    for file, code in zip(files, examples, strict=True):
        file.write_text(code)
    output = subprocess.check_output([sys.executable, "-c", BUILD_NEW_TASKS, *files], cwd=tmp_path, text=True)
    assert output.count("built ") == sum(code.count("@register_task") for code in examples) >= 8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)(?:#([^)]+))?\)", page.read_text()):
        path = page.parent / target
        assert path.is_file(), target
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in re.findall(r"#+ (.*)", path.read_text())
        ]


def test_the_reference_is_up_to_date():
    page = runpy.run_path(ROOT / "docs" / "write_reference.py")
    assert page["PATH"].read_text(encoding="utf-8") == page["reference"](), "run python docs/write_reference.py"
