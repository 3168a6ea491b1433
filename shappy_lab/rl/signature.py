"""Whether saved weights fit a config."""

from typing import TYPE_CHECKING, Any

from shappy_lab.config import differences, to_data
from shappy_lab.config.classes import field_defaults
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError

if TYPE_CHECKING:
    from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg as Agent


def group_signature(env: ManagerBasedRLEnv, name: str) -> dict[str, Any] | None:
    manager = env.observation_manager
    if name in manager.cameras:
        return {"shape": list(manager.group_obs_dim[name]), **manager.cameras[name].cfg.pixel_meaning()}
    if (group := manager.groups.get(name)) is None:
        return None
    frames = {term: channel.frames for term, channel in group.channels.items()}
    return {
        "terms": list(group.channels),
        "history_length": frames if len(set(frames.values())) > 1 else max(frames.values()),
        "history_layout": group.cfg.history_layout,
        **{term: {"width": c.width, "scale": to_data(c.term.cfg.scale)} for term, c in group.channels.items()},
    }


def action_signature(env: ManagerBasedRLEnv) -> dict[str, Any]:
    actions = {
        name: {"width": term.action_dim, "joints": getattr(term, "joint_names", None)}
        | {key: to_data(getattr(term.cfg, key, None)) for key in ("scale", "use_default_offset")}
        | {"offset": getattr(term.cfg, "offset", None) or None}
        for name, term in env.action_manager.terms.items()
    }
    return {"control_period": round(env.step_dt, 9), "actions": actions}


def _structure(cfg: Any) -> dict[str, Any] | None:
    """A config without its floats, which are weights and rates and decide no shape."""
    return cfg and {key: value for key, value in to_data(cfg).items() if not isinstance(value, float)}


def model_signature(env: ManagerBasedRLEnv, agent: "Agent", role: str) -> dict[str, Any]:
    cfg, groups = getattr(agent, role), list(agent.obs_groups[role])  # type: ignore[index]
    model = {key: value for key, value in cfg.to_rsl_rl().items() if key != "class_name"}
    model |= {"encoder": _structure(cfg.encoder), "experts": _structure(cfg.experts)}
    observations = {name: group_signature(env, name) for name in groups}
    return {"env": {"observations": observations}, "agent": {role: model, "obs_groups": {role: groups}}}


def signature(env: ManagerBasedRLEnv, agent: "Agent") -> dict[str, Any]:
    """What gives saved tensors their shapes and meaning: for the `policy`, and in addition for `training`."""
    policy = model_signature(env, agent, "actor")
    policy["env"] |= action_signature(env)
    policy["agent"] |= {"algorithm": added} if (added := agent.learner().actor_signature()) else {}
    training = agent.learner().signature(env, agent)
    terrain = env.scene.terrain
    training["env"]["scene"] = {"terrain": {"num_rows": terrain.num_rows, "sub_terrains": terrain.kind_names}}
    return {"policy": policy, "training": training}


def _add_newer_settings(saved: dict[str, Any], agent: "Agent") -> None:
    """A checkpoint that is older than a setting was trained with that setting's default, as its config is read."""
    for name in ("encoder", "experts"):
        cfg, old = getattr(agent.actor, name), saved["policy"]["agent"]["actor"].get(name)
        if old and (now := _structure(cfg)) and old.get("class") == now.get("class"):
            defaults = field_defaults(type(cfg))
            old |= {key: to_data(defaults.get(key)) for key in now.keys() - old.keys()}


def require_fit(checkpoint: dict[str, Any], env: ManagerBasedRLEnv, agent: "Agent", *sections: str) -> None:
    """Raise, naming the differences, unless the checkpoint was trained with the same `sections` of the signature."""
    saved = (checkpoint.get("infos") or {}).get("signature")
    now = signature(env, agent)
    if saved is None or any(section not in saved for section in sections):
        raise ConfigError("the checkpoint lacks the training state that this needs; start from its weights with --init")
    _add_newer_settings(saved, agent)
    found = [
        line
        for section in sections
        for root in ("env", "agent")
        for line in differences(saved[section][root], now[section][root], root)
    ]
    if found:
        raise ConfigError(f"the checkpoint does not fit this config: {'; '.join(dict.fromkeys(found))}")
