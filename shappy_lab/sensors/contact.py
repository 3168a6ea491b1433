"""Forces between the robot's links and the ground, with air time."""

from typing import TYPE_CHECKING, Annotated, Literal

import mujoco
import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import NonNegative, configclass, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.sensors.sensor import Sensor, SensorCfg
from shappy_lab.sim import Simulator
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.scene import InteractiveScene
    from shappy_lab.scene.layout import RobotLayout

_FORCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
_NET_FORCE = 3


def add_ground_force_sensor(spec: mujoco.MjSpec, name: str, geom: str) -> None:
    """Add a MuJoCo sensor whose three values are the ground's net force on `geom`, in the world frame."""
    spec.add_sensor(
        name=name,
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        objname="world",
        reftype=mujoco.mjtObj.mjOBJ_GEOM,
        refname=geom,
        intprm=[_FORCE, _NET_FORCE, 1],
    )


@configclass
class ContactSensorCfg(SensorCfg):
    """Ground contact of some links. A foot counts as its own link, and not as part of the body that carries it."""

    body_names: str | list[str] = ".*"
    """Links without a collision geom are left out."""
    force_threshold: NonNegative = 1.0
    """A link whose force exceeds this, in N, in any physics step of a control step, is in contact."""
    history_length: Annotated[int, Field(ge=0, le=1000)] = 0
    """How many physics steps `net_forces_w_history` holds. With 0 it holds those of the last control step."""
    track_air_time: Literal[True] = True

    def link_geoms(self, model: mujoco.MjModel, layout: "RobotLayout") -> dict[int, list[int]]:
        """The collision geoms of each selected link."""
        found = {}
        solid = (model.geom_contype | model.geom_conaffinity) != 0
        for link in match_names(self.body_names, layout.body_names, "body"):
            on_body = (solid & (model.geom_bodyid == layout.link_bodies[link])).nonzero()[0].tolist()
            if link in layout.foot_ids:
                found[link] = layout.feet[layout.foot_ids.index(link)].geoms
            elif geoms := [geom for geom in on_body if geom not in layout.foot_geoms]:
                found[link] = geoms
        if not found:
            raise ConfigError(f"none of the bodies that match {self.body_names!r} has a collision geom")
        return found

    def prepare(self, name: str, spec: mujoco.MjSpec, model: mujoco.MjModel, layout: "RobotLayout") -> None:
        for geoms in self.link_geoms(model, layout).values():
            for geom in geoms:
                add_ground_force_sensor(spec, f"{name}/{geom}", model.geom(geom).name)

    def create(self, name: str, scene: "InteractiveScene") -> "ContactSensor":
        return ContactSensor(self, name, scene)


class ContactSensorData:
    """Readings with shape (num_envs, links, ...). Times are in s and advance by whole control steps."""

    def __init__(self, sim: Simulator, links: int, history: int) -> None:
        self.net_forces_w = sim.zeros(links, 3)
        """The ground's force on each link, averaged over the last control step, in N."""
        self.net_forces_w_history = sim.zeros(history, links, 3)
        """That force in each of the last physics steps, newest first: (num_envs, steps, links, 3)."""
        self.peak_force = sim.zeros(links)
        """The largest magnitude of that force in any physics step of the last control step."""
        self.in_contact = sim.zeros(links, dtype=torch.bool)
        """Whether `peak_force` is over the sensor's `force_threshold`."""
        self.first_contact = sim.zeros(links, dtype=torch.bool)
        """Whether the link touched down in the last control step."""
        self.current_air_time = sim.zeros(links)
        """Since the link left the ground, or 0 while it touches."""
        self.last_air_time = sim.zeros(links)
        """The length of its last whole swing."""
        self.current_contact_time = sim.zeros(links)
        """Since the link touched down, or 0 while it is in the air."""
        self.last_contact_time = sim.zeros(links)
        """The length of its last whole stance."""


class ContactSensor(Sensor):
    def __init__(self, cfg: ContactSensorCfg, name: str, scene: "InteractiveScene") -> None:
        self.cfg, self._sim, self._dt = cfg, scene.sim, scene.step_dt
        model, layout = scene.sim.model, scene.robot.layout
        geoms = cfg.link_geoms(model, layout)
        self.link_ids = list(geoms)
        self.body_names = [layout.body_names[link] for link in geoms]
        self.data = ContactSensorData(scene.sim, len(geoms), cfg.history_length or scene.sim.substeps)
        self._buffers = list(vars(self.data).values())  # torch 2.11 cannot trace `vars`
        flat = [geom for group in geoms.values() for geom in group]
        start = int(model.sensor(f"{name}/{flat[0]}").adr[0])
        self._columns = slice(start, start + 3 * len(flat))
        membership = [[float(geom in group) for geom in flat] for group in geoms.values()]
        self._membership = None if len(flat) == len(geoms) else torch.tensor(membership, device=scene.device)

    @property
    def substep_forces_w(self) -> Tensor:
        """Forces in each physics step of the last control step: (num_envs, decimation, links, 3)."""
        forces = self._sim.substep_sensordata[:, :, self._columns].unflatten(-1, (-1, 3))
        return forces if self._membership is None else self._membership @ forces

    def compute_first_contact(self, dt: float) -> Tensor:
        """Which links touched down within the last `dt` seconds."""
        return self.data.in_contact & (self.data.current_contact_time < dt + 1e-6)

    def record_step(self) -> None:
        data, forces = self.data, self.substep_forces_w
        data.net_forces_w.copy_(forces.mean(dim=1))
        history = data.net_forces_w_history
        history.copy_(torch.cat([forces.flip(1), history], dim=1)[:, : history.shape[1]])
        data.peak_force.copy_(forces.square().sum(dim=-1).amax(dim=1).sqrt())
        touching = data.peak_force > self.cfg.force_threshold
        data.first_contact.copy_(touching & (data.current_air_time > 0))
        lifted = ~touching & data.in_contact
        data.last_air_time.copy_(torch.where(data.first_contact, data.current_air_time, data.last_air_time))
        data.last_contact_time.copy_(torch.where(lifted, data.current_contact_time, data.last_contact_time))
        data.current_air_time.copy_(torch.where(touching, 0.0, data.current_air_time + self._dt))
        data.current_contact_time.copy_(torch.where(touching, data.current_contact_time + self._dt, 0.0))
        data.in_contact.copy_(touching)

    def reset(self, mask: Tensor) -> None:
        for buffer in self._buffers:
            put(buffer, mask, False)
