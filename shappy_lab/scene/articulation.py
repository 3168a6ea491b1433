"""The robot in every world: reading its state and writing targets."""

import torch
from torch import Tensor

from shappy_lab.config import match_names
from shappy_lab.rotations import quat_apply, quat_to_matrix
from shappy_lab.scene.articulation_cfg import ArticulationCfg
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.sim import Simulator
from shappy_lab.tensors import Index, as_index, put, put_columns


class ArticulationData:
    """The robot's state, with the environment first. `_w` is the world frame and `_b` the torso frame."""

    def __init__(self, layout: RobotLayout, sim: Simulator) -> None:
        def constant(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=sim.device)[None]

        self._sim, joints = sim, len(layout.joints)
        self._qpos_ids, self._dof_ids = as_index(layout.qpos_ids, sim.device), as_index(layout.dof_ids, sim.device)
        self._bodies = torch.tensor(layout.link_bodies, device=sim.device)
        self._foot_bodies = self._bodies[layout.foot_ids]
        self._foot_offsets = constant(layout.link_offsets[layout.foot_ids])
        self.default_root_pos = constant(layout.default_root_pos)
        self.default_joint_pos = constant(layout.default_joint_pos).repeat(sim.num_worlds, 1)
        self.joint_pos_limits = constant(layout.joint_limits).repeat(sim.num_worlds, 1, 1)
        self.encoder_offset = constant(layout.encoder_offsets).repeat(sim.num_worlds, 1)
        """What each encoder reads above `joint_pos`, in rad."""

        self.root_pos_w, self.root_quat_w, self.heading_w = sim.zeros(3), sim.zeros(4), sim.zeros()
        self.root_lin_vel_w, self.root_lin_vel_b, self.root_ang_vel_b = sim.zeros(3), sim.zeros(3), sim.zeros(3)
        self.projected_gravity_b = sim.zeros(3)
        self.joint_pos, self.joint_vel = sim.zeros(joints), sim.zeros(joints)
        self.joint_acc = sim.zeros(joints)
        """Change of joint speed over the last control step, in rad/s²."""
        self.applied_torque = sim.zeros(joints)
        """Motor torque in the last physics step, in N·m."""
        self.mean_square_torque = sim.zeros(joints)
        """Squared motor torque, averaged over the physics steps of the last control step."""
        self.foot_pos_w = sim.zeros(len(layout.foot_ids), 3)

    @property
    def default_joint_vel(self) -> Tensor:
        return torch.zeros_like(self.joint_vel)

    @property
    def root_ang_vel_w(self) -> Tensor:
        return quat_apply(self.root_quat_w, self.root_ang_vel_b)

    @property
    def body_pos_w(self) -> Tensor:
        return torch.cat([self._sim.xpos[:, 1:], self.foot_pos_w], dim=1)

    @property
    def body_quat_w(self) -> Tensor:
        return self._sim.xquat[:, self._bodies]

    @property
    def body_ang_vel_w(self) -> Tensor:
        return self._sim.cvel[:, self._bodies, :3]

    @property
    def body_lin_vel_w(self) -> Tensor:
        # MuJoCo gives each body's twist about the robot's centre of mass.
        twist = self._sim.cvel[:, self._bodies]
        return twist[..., 3:] + torch.linalg.cross(twist[..., :3], self.body_pos_w - self._sim.subtree_com[:, 1:2])

    @property
    def substep_torque(self) -> Tensor:
        """Motor torque in each physics step of the last control step: (num_envs, decimation, joints)."""
        return self._sim.substep_qfrc_actuator[:, :, self._dof_ids]

    def record_step(self, dt: float) -> None:
        """Read what only a physics step produces. Call it before `update`, which replaces the previous speeds."""
        self.joint_acc.copy_((self._sim.qvel[:, self._dof_ids].float() - self.joint_vel) / dt)
        torque = self.substep_torque
        self.applied_torque.copy_(torque[:, -1])
        self.mean_square_torque.copy_(torque.square().mean(dim=1))

    def update(self) -> None:
        sim = self._sim
        qpos, qvel = sim.qpos.float(), sim.qvel.float()
        axes = quat_to_matrix(qpos[:, 3:7])
        self.root_pos_w.copy_(qpos[:, :3])
        self.root_quat_w.copy_(qpos[:, 3:7])
        self.heading_w.copy_(torch.atan2(axes[:, 1, 0], axes[:, 0, 0]))
        self.root_lin_vel_w.copy_(qvel[:, :3])
        self.root_lin_vel_b.copy_((axes * qvel[:, :3, None]).sum(dim=1))
        self.root_ang_vel_b.copy_(qvel[:, 3:6])
        self.projected_gravity_b.copy_(-axes[:, 2])
        self.joint_pos.copy_(qpos[:, self._qpos_ids])
        self.joint_vel.copy_(qvel[:, self._dof_ids])
        offsets = quat_apply(sim.xquat[:, self._foot_bodies], self._foot_offsets)
        self.foot_pos_w.copy_(sim.xpos[:, self._foot_bodies] + offsets)


class Articulation:
    """Writes change the simulator's state at once; `data` shows them after the next refresh."""

    def __init__(self, cfg: ArticulationCfg, layout: RobotLayout, sim: Simulator) -> None:
        self.cfg, self.layout, self._sim = cfg, layout, sim
        self.joint_names, self.body_names = layout.joint_names, layout.body_names
        self.num_joints, self.num_bodies = len(self.joint_names), len(self.body_names)
        self.data = ArticulationData(layout, sim)
        self._qpos_ids = torch.tensor(layout.qpos_ids, device=sim.device)
        self._dof_ids = torch.tensor(layout.dof_ids, device=sim.device)
        self._driven = as_index(layout.driven, sim.device)
        self._rest = sim.nominal("qpos0")
        self._rest[self._qpos_ids] = self.data.default_joint_pos[0]
        self._target_limits = torch.tensor(layout.target_limits.T, dtype=torch.float32, device=sim.device)
        self._num_motors = len(layout.driven)
        sim.ctrl[:, :, : self._num_motors] = self.data.default_joint_pos[:, None, self._driven]
        self.stiffness, self.damping, self.effort_limits = (
            torch.tensor(values, dtype=torch.float32, device=sim.device).repeat(sim.num_worlds, 1)
            for values in (layout.stiffness, layout.damping, layout.effort_limits)
        )
        if cfg.battery is not None:
            self._torque_range = sim.field("jnt_actfrcrange")
            self._driven_joints = as_index([layout.joints[joint] for joint in layout.driven], sim.device)

    def find_joints(self, patterns: str | list[str], preserve_order: bool = False) -> tuple[list[int], list[str]]:
        ids = match_names(patterns, self.joint_names, "joint", preserve_order)
        return ids, [self.joint_names[index] for index in ids]

    def find_bodies(self, patterns: str | list[str], preserve_order: bool = False) -> tuple[list[int], list[str]]:
        ids = match_names(patterns, self.body_names, "body", preserve_order)
        return ids, [self.body_names[index] for index in ids]

    def set_motor_targets(self, targets: Tensor, motors: Index) -> None:
        """Set the target angles, (num_envs, decimation, motors), of each physics step of the next control step."""
        low, high = self._target_limits[0, motors], self._target_limits[1, motors]
        self._sim.ctrl[:, :, motors] = (
            targets.clamp(low, high) - self.data.encoder_offset[:, None, self._driven][..., motors]
        )

    def limit_power(self) -> None:
        """Apply the battery's limit, if there is one, to the next control step."""
        if self.cfg.battery is None:
            return
        speed, limit = self.data.joint_vel[:, self._driven], self.effort_limits
        error = self._sim.ctrl[:, -1, : self._num_motors] - self.data.joint_pos[:, self._driven]
        demand = (self.stiffness * error - self.damping * speed).clamp(-limit, limit)
        share = self.cfg.battery.torque_share(demand, speed)[:, None]
        allowed = torch.where(share < 1, (share * demand.abs()).clamp(min=1e-3), limit)
        self._torque_range[:, self._driven_joints] = torch.stack([-allowed, allowed], -1).to(self._torque_range.dtype)

    def write_root_pose_to_sim(self, pose: Tensor, mask: Tensor) -> None:
        """Position and quaternion, (num_envs, 7)."""
        put_columns(self._sim.qpos, mask, slice(0, 7), pose)

    def write_root_velocity_to_sim(self, velocity: Tensor, mask: Tensor) -> None:
        """Linear then angular velocity in the world frame, (num_envs, 6)."""
        spin = (quat_to_matrix(self._sim.qpos[:, 3:7].float()) * velocity[:, 3:, None]).sum(dim=1)
        put_columns(self._sim.qvel, mask, slice(0, 6), torch.cat([velocity[:, :3], spin], dim=1))

    def read_root_velocity_from_sim(self) -> Tensor:
        """The counterpart of `write_root_velocity_to_sim`. Unlike `data`, it shows writes made in this step."""
        qvel = self._sim.qvel[:, :6].float()
        return torch.cat([qvel[:, :3], quat_apply(self._sim.qpos[:, 3:7].float(), qvel[:, 3:])], dim=1)

    def write_joint_state_to_sim(
        self, position: Tensor, velocity: Tensor, mask: Tensor, joint_ids: Index = slice(None)
    ) -> None:
        put_columns(self._sim.qpos, mask, self._qpos_ids[joint_ids], position)
        put_columns(self._sim.qvel, mask, self._dof_ids[joint_ids], velocity)

    def reset(self, mask: Tensor, origins: Tensor) -> None:
        """Stand the chosen robots at `origins` in the default pose, facing along x."""
        position = origins + self.data.default_root_pos
        level = torch.nn.functional.pad(torch.ones_like(position[:, :1]), (0, 3))
        put(self._sim.qpos, mask, torch.cat([position, level, self._rest[7:].expand(len(mask), -1)], dim=1))
        for buffer in (self.data.joint_acc, self.data.applied_torque, self.data.mean_square_torque):
            put(buffer, mask, 0.0)
