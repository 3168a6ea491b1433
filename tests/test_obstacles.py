"""The obstacles that need sight, and the shipped policies that cross them."""

import numpy as np
import pytest
import torch

from helpers import QUICK, cli, make, place, plain_cfg
from shappy_lab import mdp
from shappy_lab.envs.side import field_of_tiles
from shappy_lab.errors import ConfigError
from shappy_lab.evaluation.course import Selection
from shappy_lab.evaluation.evaluate import backend_for_policy, course_for, evaluate
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.runs import TrainedPolicy
from shappy_lab.scene import TerrainGeneratorCfg, Tile
from shappy_lab.scene.heights import tile_heights
from shappy_terrains import PUPPER_TRACK


@pytest.mark.parametrize("seed", range(4))
def test_each_side_has_stones_with_gaps_no_wider_than_the_stated_one(seed):
    track = PUPPER_TRACK.replace(obstacles=["stones"], num_obstacles=1)
    tile, x = track.build(1.0, np.random.default_rng(seed)), torch.arange(0, 2.0, 0.001)
    for y in (-0.08, 0.08):
        is_hole = tile_heights(tile, torch.stack([x, 0 * x + y], dim=1))[x < tile.finish] < tile.hole_below
        kinds, lengths = is_hole.unique_consecutive(return_counts=True)
        assert kinds.sum() >= track.num_stones
        assert lengths[kinds].max() / 1000 == pytest.approx(track.stone_gap_range[1], abs=0.002)


@pytest.mark.parametrize(("kind", "column", "span"), [("bar", 3, "bar_height_range"), ("slit", 2, "slit_width_range")])
def test_an_opening_is_reported_until_the_hind_feet_are_through(kind, column, span):
    size = getattr(PUPPER_TRACK, span)[1]
    track = PUPPER_TRACK.replace(obstacles=[kind], num_obstacles=1, **{span: (size, size)})
    env = make(plain_cfg(3, terrain=TerrainGeneratorCfg({kind: track})))
    end = track.approach + track.opening_length
    place(env, [(track.approach - 0.2, 0, 0.1), (end + 0.02, 0, 0.1), (end + 0.4, 0, 0.1)])
    seen = mdp.next_opening(env, 0.55)
    assert seen[:, 0].tolist() == pytest.approx([0.2, -track.opening_length - 0.02, 0.55], abs=1e-5)
    assert seen[:, column].tolist() == pytest.approx([size, size, 0.55])


def test_only_keeps_the_named_kinds_and_refuses_a_misspelt_one():
    field = TerrainGeneratorCfg({"a": PUPPER_TRACK, "b": PUPPER_TRACK}, only=["b"])
    assert list(field.kinds()) == ["b"]
    with pytest.raises(ConfigError, match="terrain kind"):
        field.replace(only=["c"]).kinds()


def test_a_specialist_whose_kinds_include_flat_ground_trains_and_can_be_put_on_other_ground(tmp_path):
    options = ["--max_iterations", 1, "--log_dir", tmp_path, *QUICK, "env.scene.terrain.only=[gaps, flat]"]
    assert cli("train", "--task", "Shappy-Parkour-Blind-v0", *options, "env.scene.terrain.num_rows=2") == 0
    assert len(field_of_tiles(TrainedPolicy.load(tmp_path).setup.env.scene.terrain, [Tile()]).kinds()) == 1


@pytest.mark.parametrize(
    ("task", "kind", "level"),
    [
        ("A1-Parkour-Privileged-v0", "gaps", 3),
        ("A1-Parkour-Privileged-v0", "step", 3),
        ("Shappy-Parkour-Depth-v0", "gaps", 4),
    ],
)
def test_a_shipped_parkour_policy_crosses(task, kind, level):
    policy = TrainedPolicy.load(f"pretrained:{task}")
    course, backend = course_for(policy, "field"), backend_for_policy(policy, PROTOCOLS["standard"])
    backend.batch_size = 5
    [row] = evaluate(backend, course, [c for c in course.cases(Selection(levels=[level])) if c.kind == kind], 5, 0)
    assert row["crossed"] >= 4
