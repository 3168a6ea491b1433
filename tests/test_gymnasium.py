import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from helpers import BLIND, task_setup
from shappy_lab.envs import list_tasks, register_task
from shappy_lab.errors import ConfigError
from shappy_tasks import FlatCfg, FlatPpoCfg


def test_every_task_is_registered_with_gymnasium_once():
    assert all(task.id in gymnasium.registry for task in list_tasks())
    with pytest.raises(ConfigError, match="registered twice"):
        register_task(BLIND, agent=FlatPpoCfg)(FlatCfg)


def test_the_vector_environment_resets_in_the_same_step_and_offers_the_final_observation():
    cfg = task_setup().env
    cfg.episode_length_s = 0.04
    envs = gymnasium.make_vec(BLIND, num_envs=3, cfg=cfg)
    observations, _ = envs.reset(seed=0)
    assert observations in envs.observation_space
    assert envs.step(np.full((3, 12), 0.1, np.float32))[4] == {}
    observations, _, terminated, truncated, info = envs.step(np.full((3, 12), 0.2, np.float32))
    assert truncated.all() and not terminated.any() and info["_final_obs"].all()
    assert info["final_obs"][1]["policy"][24] == pytest.approx(0.2) and observations["policy"][1, 24] == 0


@pytest.mark.filterwarnings("ignore:.*Box")
def test_the_single_environment_passes_gymnasiums_checks():
    env = gymnasium.make("Shappy-Flat-v0").unwrapped
    check_env(env, skip_render_check=True)
    assert env.action_space.shape == (12,)
