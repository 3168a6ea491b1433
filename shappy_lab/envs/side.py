"""Side environments: small relatives of a task, for judging, filming, driving and checking it."""

from collections.abc import Callable, Sequence
from typing import Any

from shappy_lab.config.classes import children
from shappy_lab.envs.cfg import ManagerBasedRLEnvCfg
from shappy_lab.scene import TerrainGeneratorCfg, Tile
from shappy_lab.scene.tiles import GivenTileCfg


def no_terms(term: Any) -> bool:
    return False


def side_cfg(
    cfg: ManagerBasedRLEnvCfg, num_envs: int, device: str = "cpu", **keep: Callable[[Any], bool]
) -> ManagerBasedRLEnvCfg:
    """An uncompiled copy of a task's config, with the default back end of `device`.

    Args:
        cfg: The task. It is left as it is.
        num_envs: Of the copy.
        device: Of the copy.
        **keep: For a section such as `events`, which of its terms stay. `no_terms` drops them all.
    """
    cfg = cfg.copy()
    cfg.scene.num_envs = num_envs
    cfg.compute_final_obs = False
    cfg.sim = cfg.sim.replace(device=device, backend="auto", compile=False)
    for section, stays in keep.items():
        terms = children(getattr(cfg, section)).items()
        setattr(cfg, section, {name: term for name, term in terms if term is not None and stays(term)})
    return cfg


def field_of_tiles(ground: TerrainGeneratorCfg, tiles: Sequence[Tile]) -> TerrainGeneratorCfg:
    """A field with the friction and softness of `ground`, and one of `tiles` on each level."""
    kinds = {"given": GivenTileCfg(tiles=list(tiles))}
    return ground.replace(sub_terrains=kinds, only=[], num_rows=len(tiles), num_cols=1, scale=1.0, difficulty="even")
