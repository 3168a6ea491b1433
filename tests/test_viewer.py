"""The browser viewer, and how robots are drawn."""

import io
import shutil
import socket
import time

import imageio.v3 as imageio
import numpy as np
import psutil
import pytest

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


def steps(viewer, count):
    for _ in range(count):
        viewer.step()
    return viewer.env.scene.robot.data


def test_it_listens_on_the_loopback_alone_and_opens_no_tunnel(viewer):
    own = [item.laddr for item in psutil.Process().net_connections() if item.status == psutil.CONN_LISTEN]
    assert ("127.0.0.1", viewer.server.get_port()) in own and all(address.ip == "127.0.0.1" for address in own)
    assert "request_share_url" in vars(viewer.server)


def test_the_controls_drive_push_and_rebuild_the_ground(viewer):
    viewer.kind.value, viewer.forward.value, viewer.turn.value = "flat", 0.0, 1.0
    assert steps(viewer, 50).heading_w > 0.6 and viewer.level.visible and not viewer.rise.visible
    viewer.turn.value = 0.0
    steps(viewer, 20)
    viewer.push("left")
    assert steps(viewer, 1).root_lin_vel_b[0, 1] > 0.4
    viewer.kind.value, viewer.rise.value, viewer.tread.value, viewer.forward.value = "stair course", 3.0, 120.0, 0.5
    assert steps(viewer, 120).root_pos_w[0, 2] > 0.2
    assert (viewer.env.scene.terrain.rise, viewer.env.scene.terrain.tread) == pytest.approx((0.03, 0.12))


@pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not installed")
def test_a_browser_shows_the_robot_and_its_controls_work(viewer, tmp_path):
    from playwright.sync_api import sync_playwright

    def until(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            steps(viewer, 1)
            page.wait_for_timeout(100)

    def robot_is_drawn():
        red, green, blue = np.moveaxis(imageio.imread(io.BytesIO(page.screenshot()))[:, :600, :3].astype(int), 2, 0)
        return ((red > blue + 70) & (green > blue + 30)).mean() > 0.003

    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1000, "height": 1000})
        page.set_default_timeout(90_000)
        page.goto(viewer.url)
        for text in ("Reward per second", "Largest torque", "Depth camera"):
            page.get_by_text(text).first.wait_for(state="attached")
        page.get_by_text("Pause", exact=True).click()
        until(lambda: viewer.paused.value)
        until(robot_is_drawn)
        page.screenshot(path=tmp_path / "viewer.png")
        page.get_by_role("button", name="Reset", exact=True).click()
        until(lambda: viewer.env.episode_length_buf == 0)
        browser.close()
    viewer.paused.value = False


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
