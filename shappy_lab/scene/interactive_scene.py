"""The scene: one robot, its terrain and its sensors, in every world."""

from typing import Annotated, Any, Self

import mujoco
import torch
from pydantic import Field
from torch import Tensor

from shappy_lab.config import MISSING, Cfg, configclass
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.scene.articulation import Articulation
from shappy_lab.scene.articulation_cfg import ArticulationCfg
from shappy_lab.scene.box_index import FieldBoxes
from shappy_lab.scene.ground import Ground
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.model import build_spec, compile_spec, spare_box
from shappy_lab.scene.terrain import Terrain
from shappy_lab.scene.tiles import TerrainGeneratorCfg
from shappy_lab.sensors import CameraCfg, SensorCfg
from shappy_lab.sim import SimulationCfg
from shappy_lab.sim.devices import open_simulator


@configclass
class InteractiveSceneCfg(Cfg):
    """Subclass it and add sensors as fields; a sensor's field name is its name in the scene."""

    num_envs: Annotated[int, Field(gt=0, le=2**18)] = 1
    robot: ArticulationCfg = MISSING
    terrain: TerrainGeneratorCfg = TerrainGeneratorCfg()

    def check(self) -> None:
        if not isinstance(self.robot, ArticulationCfg):
            raise ConfigError("robot must be an ArticulationCfg")

    def without_cameras(self) -> Self:
        return self.replace(**{name: None for name, item in vars(self).items() if isinstance(item, CameraCfg)})


class InteractiveScene:
    def __init__(self, cfg: InteractiveSceneCfg, sim_cfg: SimulationCfg, decimation: int, seed: int) -> None:
        self.cfg, self.num_envs, self.step_dt = cfg, cfg.num_envs, sim_cfg.dt * decimation
        tiles = cfg.terrain.generate(seed)
        boxes = FieldBoxes(tiles, RobotLayout.of(cfg.robot).reach)
        spec = build_spec(cfg.robot, cfg.terrain, sim_cfg, [spare_box(slot) for slot in range(boxes.num_slots)])
        sensors = {name: value for name, value in vars(cfg).items() if isinstance(value, SensorCfg)}
        model = compile_spec(spec)
        layout = RobotLayout(cfg.robot, model)
        for name, sensor in sensors.items():
            try:
                sensor.prepare(name, spec, model, layout)
            except ConfigError as error:
                raise ConfigError(f"env.scene.{name}: {error}") from None

        self.sim = open_simulator(compile_spec(spec), sim_cfg, cfg.num_envs, decimation)
        self.device = self.sim.device
        self.robot = Articulation(cfg.robot, layout, self.sim)
        self.terrain = Terrain(cfg.terrain, tiles, boxes, self.sim)
        self.ground = Ground(self.robot, self.terrain)
        self.sensors = {name: sensor.create(name, self) for name, sensor in sensors.items()}
        self._entities: dict[str, Any] = {"robot": self.robot, "terrain": self.terrain, **self.sensors}

    def __getitem__(self, name: str) -> Any:
        if name not in self._entities:
            raise ConfigError(unknown_name("scene entity", name, self._entities))
        return self._entities[name]

    @property
    def env_origins(self) -> Tensor:
        return self.terrain.env_origins

    def camera_model(self, num_boxes: int, body: int, lit: bool = False) -> mujoco.MjModel:
        """A model for rendering alone: the robot with one camera, on `body`, a floor and `num_boxes` slots."""
        spec = build_spec(self.cfg.robot, self.cfg.terrain, self.sim.cfg, [spare_box(n) for n in range(num_boxes)])
        for item in (*spec.cameras, *spec.lights):
            spec.delete(item)
        spec.bodies[body].add_camera()
        if lit:
            spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, specular=[0, 0, 0])
        spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        return compile_spec(spec)

    def tick(self, restart: bool = False) -> None:
        """Let the sensors that have a clock of their own catch up."""
        for sensor in self.sensors.values():
            sensor.tick(restart)

    def record_step(self) -> None:
        """Read what the physics step produced: torques, accelerations and contacts."""
        self.robot.data.record_step(self.step_dt)
        for sensor in self.sensors.values():
            sensor.record_step()

    def update(self) -> None:
        """Read the current state. Repeating it changes nothing."""
        self.robot.data.update()
        self.ground.update()

    def lift_out_of_ground(self, mask: Tensor) -> None:
        """After `update`: raise the chosen robots until no foot is inside the ground."""
        feet = self.robot.data.foot_pos_w
        depth = self.terrain.height_at(feet, headroom=0.0) + self.robot.layout.foot_radius - feet[..., 2]
        self.robot.raise_by(torch.where(mask, depth.amax(dim=1).clamp(min=0), 0.0))

    def reset(self, mask: Tensor) -> None:
        self.sim.reset(mask)
        self.terrain.reset(mask)
        self.robot.reset(mask, self.terrain.env_origins)
        for sensor in self.sensors.values():
            sensor.reset(mask)
