"""A user's meshes and height maps, and routes over them."""

import json
import logging

import imageio.v3 as imageio
import numpy as np
import pytest
import torch
import trimesh

from dogs import bare
from helpers import BLIND, cli, place
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.evaluation.course import GroundFile, Selection, get_course
from shappy_lab.evaluation.evaluate import course_for
from shappy_lab.runs import TrainedPolicy
from shappy_lab.scene.heights import tile_heights
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.route import RouteProgress
from shappy_robots import A1_CFG, PUPPER_V3_CFG
from shappy_terrains import HeightArrayCfg, InvertedPyramidStairsCfg, MeshTerrainCfg, PyramidStairsCfg, StairFlightCfg
from shappy_terrains.storeys import spans_at

PRETRAINED = ["--checkpoint", f"pretrained:{BLIND}"]


def boxes(*bounds):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=np.transpose(item)) for item in bounds])


def house(rise, steps, *others):
    """Boards with nosing over a floor. The first riser is at x = 1, and the landing is 1 m long."""
    ends = [1.28 + 0.28 * step for step in range(steps - 1)] + [2 + 0.28 * (steps - 1)]
    treads = [
        ((0.975 + 0.28 * step, end), (-0.45, 0.45), ((step + 1) * rise - 0.02, (step + 1) * rise))
        for step, end in enumerate(ends)
    ]
    return boxes(((0, ends[-1]), (-0.45, 0.45), (-0.02, 0)), *treads, *others)


CEILING = ((0, 2.56), (-0.45, 0.45), (2.4, 2.5))


def exported(mesh, path):
    mesh.export(path)
    return path


def route_tile(path, *route, **options):
    course = get_course("route")(RobotLayout.of(PUPPER_V3_CFG))
    [case] = course.cases(Selection(ground=GroundFile(path, route, **options)))
    return course.tile(case, 0)


def rows_of(folder, *arguments):
    assert cli("evaluate", *PRETRAINED, "--trials", 4, "--json", folder / "rows.json", *arguments) == 0
    return json.loads((folder / "rows.json").read_text())["results"]


@pytest.mark.parametrize("yaw", [0.0, 0.5, 2.0])
def test_a_mesh_keeps_its_edges_and_overhangs_at_any_angle(yaw, tmp_path):
    turn = trimesh.transformations.rotation_matrix(yaw, (0, 0, 1))
    path = exported(house(0.05, 3, CEILING).apply_transform(turn), tmp_path / "house.stl")
    start, end = (np.array([[0.3, 0, 0], [2.0, 0, 0]]) @ turn[:3, :3].T)[:, :2]
    tile = route_tile(path, *start, *end)
    before, under_nosing = (sorted(spans)[1:] for spans in spans_at(tile, np.array([[0.673, 0.1], [0.957, 0.1]])))
    firm = [[span for span in spans if span[1] > tile.hole_below] for spans in (before, under_nosing)]
    np.testing.assert_allclose(firm[0], [(-0.02, 0), (2.4, 2.5)], atol=2e-4)
    np.testing.assert_allclose(firm[1], [(-0.02, 0), (0.03, 0.05), (0.08, 0.1), (2.4, 2.5)], atol=2e-4)
    assert (tile.spawn_level, tile.route[-1][2], tile.rise) == pytest.approx((0, 0.15, 0.05), abs=1e-4)


def test_a_route_starts_on_the_storey_that_it_can_be_walked_from(tmp_path):
    path = exported(house(0.17, 3, CEILING), tmp_path / "house.stl")
    down = route_tile(path, 2.2, 0, 0.3, 0)
    assert [point[2] for point in down.route] == pytest.approx([0.51, 0], abs=1e-4)


def test_a_ramp_in_a_mesh_stays_one_smooth_ramp(tmp_path):
    ramp = trimesh.convex.convex_hull([(x, y, z) for x, z in ((0, 0), (2, 0), (2, 0.5)) for y in (-1, 1)])
    tile = MeshTerrainCfg(file=exported(ramp, tmp_path / "ramp.obj")).build(1, None)
    points = 1.8 * torch.rand(50, 2) - 0.9
    assert len(tile.boxes) == 1 and torch.allclose(tile_heights(tile, points), (points[:, 0] + 1) / 4, atol=1e-3)


def test_a_robot_trains_under_a_ceiling_and_its_scans_see_the_floor(tmp_path):
    kind = MeshTerrainCfg(file=exported(house(0.17, 3, CEILING), tmp_path / "house.stl"), spawn=(0.5, 0.0))
    env = bare(A1_CFG, kind)
    heights = env.scene.terrain.height_at(torch.tensor([[[0.0, 0.0], [0.6, 0.0], [0.9, 0.0]]]))
    assert (
        heights[0].tolist() == pytest.approx([0, 0.17, 0.34], abs=1e-4) and env.scene.robot.data.root_pos_w[0, 2] < 0.4
    )


def test_what_a_mesh_or_a_height_map_lacks_is_a_hole(tmp_path):
    sheets = [[(a, -1, 0), (b, -1, 0), (b, 1, 0), (a, 1, 0)] for a, b in ((-2, 0.8), (1.2, 2))]
    mesh = trimesh.Trimesh(np.concatenate(sheets), [(0, 1, 2), (0, 2, 3), (4, 5, 6), (4, 6, 7)])
    trench = np.zeros((40, 20))
    trench[28:32] = -2.0
    for kind in (MeshTerrainCfg(file=exported(mesh, tmp_path / "gap.obj")), HeightArrayCfg(heights=trench)):
        env = bare(A1_CFG, kind)
        place(env, (0.7, 0.0, 0.3))
        assert mdp.base_height_l2(env, 0.3) < 1e-6 and not mdp.fell_into_hole(env, 0.3)
        place(env, (1.0, 0.0, -0.5))
        assert mdp.fell_into_hole(env, 0.3) and env.scene.terrain.height_at(torch.tensor([[[0.81, 0.0]]])) < -1


def test_a_mesh_is_stood_up_by_its_format_or_refused(tmp_path):
    y_up = house(0.05, 3).apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    assert route_tile(exported(y_up, tmp_path / "a.glb"), 0.3, 0, 2, 0).route[-1][2] == pytest.approx(0.15, abs=1e-4)
    for mesh, name, axis in ((y_up, "a.obj", "y"), (house(0.05, 3), "b.glb", "z")):
        with pytest.raises(ConfigError, match="set up_axis"):
            route_tile(exported(mesh, tmp_path / name), 0.3, 0, 2, 0)
        assert route_tile(tmp_path / name, 0.3, 0, 2, 0, up_axis=axis).rise == pytest.approx(0.05)


def test_what_cannot_be_represented_is_reported(tmp_path, caplog):
    wall = trimesh.Trimesh([(1, -1, 0), (1, 1, 0), (1, 1, 1), (1, -1, 1)], [(0, 1, 2), (0, 2, 3)])
    path = exported(boxes(((-2, 2), (-1, 1), (-0.1, 0))) + wall, tmp_path / "wall.stl")
    with caplog.at_level(logging.WARNING):
        MeshTerrainCfg(file=path).build(1, None)
    assert "walls without thickness" in caplog.text


KERB = np.repeat([[0.0], [0.0], [0.04]], 4, axis=1)


@pytest.mark.parametrize(
    ("name", "contents", "unit"),
    [
        ("a.csv", b"0,0,0,0\n0,0,0,0\n0.04,0.04,0.04,4e-2\n", None),
        ("excel.csv", "\ufeff0;0;0;0\r\n0;0;0;0\r\n0,04;0,04;0,04;0,04\r\n\r\n".encode(), None),
        ("pandas.csv", b",0,1,2,3\n0,0,0,0,0\n1,0,0,0,0\n2,4,4,4,4\n", 0.01),
        ("no index.csv", b"0,1,2,3\n0,0,0,0\n0,0,0,0\n4,4,4,4\n", 0.01),
        ("numpy.txt", b"# heights\n0 0 0 0\n 0  0 0 0\n40 40 40 40\n", 0.001),
        ("a.png", imageio.imwrite("<bytes>", (KERB * 5000).astype(np.uint8), extension=".png"), 0.0002),
        ("deep.png", imageio.imwrite("<bytes>", (KERB * 1e6).astype(np.uint16), extension=".png"), 1e-6),
    ],
)
def test_height_maps_read_as_people_save_them(name, contents, unit, tmp_path):
    (tmp_path / name).write_bytes(contents)
    np.testing.assert_allclose(HeightArrayCfg(heights=tmp_path / name, unit=unit).in_metres(), KERB)
    if unit:
        with pytest.raises(ConfigError, match=r"[Ss]et unit"):
            HeightArrayCfg(heights=tmp_path / name).in_metres()


def test_low_open_stairs_are_crossed_and_high_ones_under_a_ceiling_are_not(tmp_path, capsys):
    route = ["--route", 0.3, 0, 2.0, 0]
    [low] = rows_of(tmp_path, "--ground", exported(house(0.03, 3), tmp_path / "low.stl"), *route)
    [high] = rows_of(tmp_path, "--ground", exported(house(0.17, 3, CEILING), tmp_path / "high.stl"), *route)
    assert (low["crossed"], high["crossed"]) == (4, 0) and "ends on that at 0.51 m" in capsys.readouterr().out


def test_walking_under_the_finish_is_no_crossing(tmp_path):
    course = get_course("route")(RobotLayout.of(PUPPER_V3_CFG))
    progress = RouteProgress(route_tile(exported(house(0.17, 3), tmp_path / "a.stl"), 0.3, 0, 2, 0), course.robot, 2)
    assert progress.arrived(np.arange(2), np.array([[1.8, 0, 0.16], [1.8, 0, 0.67]])).tolist() == [False, True]


def test_a_route_may_turn_on_a_landing_in_evaluate_and_in_play(tmp_path, capsys):
    heights = np.zeros((20, 20))
    heights[8:] = 3
    heights[8:, 12:] = 6
    np.savetxt(tmp_path / "landing.csv", heights, delimiter=",")
    ground = ["--ground", tmp_path / "landing.csv", "--unit", "cm", "--route", 0.3, 0.5, 1.4, 0.5, 1.4, 1.7]
    [row] = rows_of(tmp_path, *ground)
    assert row["crossed"] == 4 and row["gait"]["torso"][-1][:2] == pytest.approx([2.3, 0.23], abs=0.04)
    assert cli("play", *PRETRAINED, *ground, "--num_envs", 2, "--seconds", 10) == 0
    assert "Episodes: crossed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--route", 30, 0, 200, 0], "the route is off"),
        (["--route", 300, 0, 2000, 0], "Give it in metres"),
        (["--route", 0.3, 0, 2], "two points or more"),
        (["--route", 1.0, 0, 2, 0], "cannot stand at the route's start"),
        ([], "needs both"),
        (["--route", 0.3, 0, 2, 0, "--course", "stairs"], "takes no ground"),
        (["--route", 0.3, 0, 2, 0, "env.rewards.alive.weight=1"], "it belongs to training"),
        (["--route", 0.3, 0, 2, 0, "env.sim.dt=0.001"], "the protocol sets the physics"),
    ],
)
def test_a_route_or_an_override_that_cannot_be_meant_is_refused(arguments, reason, tmp_path, error):
    assert reason in error(
        "evaluate", *PRETRAINED, "--ground", exported(house(0.17, 3), tmp_path / "a.stl"), *arguments
    )


def test_friction_takes_effect_on_a_course_on_a_field_and_in_play(tmp_path):
    icy = "env.scene.terrain.friction=0.02"
    assert [rows_of(tmp_path, "--rise", 0.04, *more)[0]["crossed"] for more in ([], [icy])] == [4, 0]
    policy = TrainedPolicy.load("pretrained", BLIND, [icy])
    assert policy.setup.env.events.friction is None and course_for(policy, "field").usual_friction() == 0.02


@pytest.mark.parametrize("kind", [StairFlightCfg, PyramidStairsCfg, InvertedPyramidStairsCfg])
def test_open_risers_have_the_same_treads_and_nothing_under_them(kind):
    closed, opened = (
        kind(open_riser_share=share, nosing_range=(0.01, 0.01)).build(0.6, np.random.default_rng(0)) for share in (0, 1)
    )
    points = torch.stack([torch.linspace(0.001, 1.5, 200), torch.zeros(200)], dim=1)
    assert torch.allclose(tile_heights(closed, points), tile_heights(opened, points), atol=1e-5)
    assert max(box.half_size[2] for box in opened.boxes) == pytest.approx(0.0125)
