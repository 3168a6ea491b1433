"""The browser viewer, and how robots are drawn."""

import io
import re
import shutil
import socket
import time

import imageio.v3 as imageio
import numpy as np
import psutil
import pytest
import torch

from helpers import BLIND, cli, make, plain_cfg, task_setup
from shappy_lab.rl.networks.models import Policy
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.viz.renderer import Renderer
from shappy_lab.viz.viewer import Stairs, Viewer
from shappy_terrains.stairs import stair_flight


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def viewer():
    """The shipped policy, on a robot that also carries a camera."""
    stairs = Stairs(lambda rise, tread: stair_flight(rise, tread, 5, 0.4, 0.4, 0.8, 0.15), 0.06, 0.08)
    agent = Policy(TrainedPolicy.load("pretrained", BLIND).actor)
    viewer = Viewer(task_setup("Shappy-Stairs-Depth-v0").env, agent, stairs, free_port())
    yield viewer
    viewer.server.stop()


@pytest.fixture(scope="module")
def browser():
    if shutil.which("chromium") is None:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def steps(viewer, count):
    for _ in range(count):
        viewer.step()
    return viewer.env.scene.robot.data


def test_it_listens_on_the_loopback_alone_and_opens_no_tunnel(viewer):
    own = [item.laddr for item in psutil.Process().net_connections() if item.status == psutil.CONN_LISTEN]
    assert ("127.0.0.1", viewer.server.get_port()) in own and all(address.ip == "127.0.0.1" for address in own)
    assert "request_share_url" in vars(viewer.server)


def test_the_controls_drive_push_and_rebuild_the_ground(viewer):
    stick = viewer.controls
    viewer.kind.value, stick.forward.value, stick.turn.value = "flat", 0.0, 1.0
    assert steps(viewer, 90).heading_w > 1.2 and viewer.level.visible and not viewer.rise.visible
    stick.forward.value, stick.turn.value = 0.4, 0.0
    assert steps(viewer, 60).heading_w > 1.0 and not stick.steer.visible, "there is no lane to turn back to"
    stick.stop()
    stick.paused.value = True
    for _ in range(5):
        viewer.push("left")
        steps(viewer, 1)
    stick.paused.value = False
    assert 0.4 < steps(viewer, 1).root_lin_vel_b[0, 1] < 1.1, "five pushes during a pause are one"
    viewer.kind.value, viewer.level.value = "stairs", 6
    steps(viewer, 1)
    assert "Steps or obstacles of 4 cm on treads of" in viewer.sizes.content


def test_the_outcome_is_that_of_the_present_setting(viewer):
    def attempt(rise, tread):
        viewer.kind.value, viewer.rise.value, viewer.tread.value = "stair course", rise, tread
        steps(viewer, 1)
        assert viewer.verdict.lines[:2] == ["Last attempt: running", "At this setting: none yet"]
        while not viewer.referee.counts:
            steps(viewer, 1)
        return viewer.verdict.lines

    viewer.controls.forward.value = 0.5
    assert attempt(4.0, 80.0)[:2] == ["Last attempt: crossed", "At this setting: crossed 1"]
    assert re.fullmatch(r"Hottest motor: [01]\.\d\d N·m RMS, (within|OVER) its rating of 1", viewer.verdict.lines[2])
    assert attempt(25.0, 200.0)[0] in ("Last attempt: stalled", "Last attempt: fell")


def test_walking_round_the_stairs_is_no_crossing(viewer):
    viewer.kind.value, viewer.rise.value, viewer.tread.value = "stair course", 5.0, 80.0
    for position in ((0.0, 0.0), (0.8, 0.9), (1.8, 0.0)):
        viewer.env.sim.qpos[0, :2] = torch.tensor(position)
        steps(viewer, 1)
    assert viewer.referee.counts == {"left the lane": 1}


def test_a_browser_shows_the_robot_and_its_controls_work(viewer, browser, tmp_path):
    def until(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            steps(viewer, 1)
            page.wait_for_timeout(100)

    def robot_is_drawn(width, height):
        picture = imageio.imread(io.BytesIO(page.screenshot()))[:height, :width, :3].astype(int)
        red, green, blue = np.moveaxis(picture, 2, 0)
        return ((red > blue + 70) & (green > blue + 30)).mean() > 0.003

    stick = viewer.controls
    stick.forward.value = 0.5
    page = browser.new_page(viewport={"width": 900, "height": 700})
    page.set_default_timeout(90_000)
    page.goto(viewer.url)
    for text in ("Reward per second", "Hottest motor, RMS", "Depth camera", "contact force"):
        page.get_by_text(text).first.wait_for(state="attached")
    page.get_by_text("Pause", exact=True).click()
    until(lambda: stick.paused.value)
    page.get_by_role("button", name="Reset", exact=True).click()
    until(lambda: viewer.env.episode_length_buf == 0)
    until(lambda: robot_is_drawn(550, 700))
    box = page.locator("input[value='0.5']").first.element_handle()
    box.click(click_count=3)
    page.keyboard.type("-0.5", delay=50)
    until(lambda: stick.forward.value == -0.5)
    box.evaluate("box => box.blur()")
    page.keyboard.press("j")
    until(lambda: stick.turn.value == 0.5)
    page.keyboard.press("Space")
    until(lambda: stick.forward.value == stick.turn.value == 0)
    page.set_viewport_size({"width": 390, "height": 700})
    until(lambda: robot_is_drawn(390, 700) and page.get_by_text("Last attempt").bounding_box()["y"] > 0.62 * 700)
    page.close()
    stick.paused.value = False


def test_a_report_fits_a_phone(browser, tmp_path):
    grid = ["--rise", 0.04, 0.14, "--trials", 1, "--json", tmp_path / "r.json"]
    assert cli("evaluate", "--checkpoint", f"pretrained:{BLIND}", *grid) == 0
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((tmp_path / "r.html").as_uri())
    assert page.get_by_text("it climbs 4 cm").bounding_box()["y"] < 300
    torque = page.get_by_text("hottest motor, N·m").bounding_box()
    assert torque["x"] + torque["width"] <= page.evaluate("document.documentElement.scrollWidth") == 390
    shrinking = page.evaluate("Array.from(document.images, image => image.width / image.naturalWidth)")
    assert min(shrinking) > 0.85, "10 pt text must stay over 11 px"


def test_play_serves_the_viewer_for_any_task(capsys):
    options = ["--agent", "zero", "--viewer", "--seconds", 0.1, "--port", port := free_port()]
    assert cli("play", "--task", "A1-Rough-Blind-v0", *options) == 0
    assert f"http://127.0.0.1:{port}" in capsys.readouterr().out


def test_a_video_frame_shows_the_camera_and_the_users_own_model(tmp_path):
    cfg = task_setup("Shappy-Stairs-Depth-v0", 1).env
    cfg.scene.terrain = plain_cfg().scene.terrain
    (tmp_path / "green.xml").write_text(cfg.scene.robot.mjcf_path().read_text().replace("0.95 0.62 0.15", "0 1 0"))
    cfg.scene.robot.visual_mjcf = tmp_path / "green.xml"
    env = make(cfg)
    frame = Renderer(env, size=(192, 144)).render().astype(int)
    assert (frame[..., 1] > frame[..., 0] + 60).mean() > 0.005
    assert np.abs(frame[:48, :48, 0] - 255 * (1 - env.scene["camera"].depth[0].numpy() / 0.8)).max() <= 1
