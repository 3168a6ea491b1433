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
    """The robot's state. `_w` is the world frame and `_b` the torso frame. Shapes leave out the leading `num_envs`."""

    def __init__(self, cfg: ArticulationCfg, layout: RobotLayout, sim: Simulator) -> None:
        def constant(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=sim.device)[None]

        joints = len(layout.joints)
        self._sim = sim
        self._qpos_ids = as_index(layout.qpos_ids, sim.device)
        self._dof_ids = as_index(layout.dof_ids, sim.device)
        self._bodies = torch.tensor(layout.link_bodies, device=sim.device)
        self._foot_bodies = self._bodies[layout.foot_ids]
        self._foot_offsets = constant(layout.link_offsets[layout.foot_ids])
        self._soft_share = cfg.soft_joint_pos_limit_factor
        self.default_root_pos = constant(layout.default_root_pos)
        """Where the torso starts, from the tile's spawn point: (1, 3), in m."""
        self.default_joint_pos = constant(layout.default_joint_pos).repeat(sim.num_worlds, 1)
        """The default pose: (joints), in rad."""
        self.joint_ref = constant(layout.joint_refs)
        """The file's `ref`, each joint's angle in the pose that it draws: (1, joints). It is 0 in most files."""
        self.joint_pos_limits = constant(layout.joint_limits).repeat(sim.num_worlds, 1, 1)
        """Each joint's range: (joints, 2). One without limits has ±1e6."""
        self.encoder_offset = constant(layout.encoder_offsets).repeat(sim.num_worlds, 1)
        """What each encoder reads above `joint_pos`: (joints), in rad."""

        self.root_pos_w = sim.zeros(3)
        """The torso's position: (3), in m."""
        self.root_quat_w = sim.zeros(4)
        """Its orientation: (4), as w, x, y, z."""
        self.heading_w = sim.zeros()
        """The yaw of its x axis, in rad."""
        self.root_lin_vel_w = sim.zeros(3)
        """The velocity of its origin: (3), in m/s."""
        self.root_lin_vel_b = sim.zeros(3)
        """The same in its own frame."""
        self.root_ang_vel_b = sim.zeros(3)
        """Its angular velocity in its own frame: (3), in rad/s."""
        self.projected_gravity_b = sim.zeros(3)
        """The direction of gravity in its own frame: (3). It is (0, 0, −1) when level."""
        self.joint_pos = sim.zeros(joints)
        """True angles, in the file's order: (joints), in rad."""
        self.joint_vel = sim.zeros(joints)
        """(joints), in rad/s."""
        self.joint_acc = sim.zeros(joints)
        """Change of joint speed over the last control step: (joints), in rad/s²."""
        self.applied_torque = sim.zeros(joints)
        """Motor torque in the last physics step: (joints), in N·m."""
        self.mean_square_torque = sim.zeros(joints)
        """Squared motor torque, averaged over the physics steps of the last control step: (joints)."""
        self.foot_pos_w = sim.zeros(len(layout.foot_ids), 3)
        """The centre of each foot, one foot radius above its sole: (feet, 3)."""

    @property
    def default_joint_vel(self) -> Tensor:
        """Zeros: (joints)."""
        return torch.zeros_like(self.joint_vel)

    @property
    def default_root_state(self) -> Tensor:
        """Position, quaternion, and linear and angular velocity at the start, from the spawn point: (13)."""
        pose = torch.cat([self.default_root_pos.expand_as(self.root_pos_w), torch.ones_like(self.root_pos_w[:, :1])], 1)
        return torch.nn.functional.pad(pose, (0, 9))

    @property
    def root_state_w(self) -> Tensor:
        """Position, quaternion, and linear and angular velocity: (13)."""
        return torch.cat([self.root_pos_w, self.root_quat_w, self.root_lin_vel_w, self.root_ang_vel_w], dim=1)

    @property
    def soft_joint_pos_limits(self) -> Tensor:
        """The middle `soft_joint_pos_limit_factor` of each joint's range: (joints, 2)."""
        middle = self.joint_pos_limits.mean(dim=-1, keepdim=True)
        return middle + self._soft_share * (self.joint_pos_limits - middle)

    @property
    def root_ang_vel_w(self) -> Tensor:
        """The torso's angular velocity: (3), in rad/s."""
        return quat_apply(self.root_quat_w, self.root_ang_vel_b)

    @property
    def body_pos_w(self) -> Tensor:
        """The origin of each link, with the feet last: (links, 3)."""
        return torch.cat([self._sim.xpos[:, 1:], self.foot_pos_w], dim=1)

    @property
    def body_quat_w(self) -> Tensor:
        """Each link's orientation: (links, 4)."""
        return self._sim.xquat[:, self._bodies]

    @property
    def body_ang_vel_w(self) -> Tensor:
        """Each link's angular velocity: (links, 3)."""
        return self._sim.cvel[:, self._bodies, :3]

    @property
    def body_lin_vel_w(self) -> Tensor:
        """The velocity of each link's origin: (links, 3)."""
        # MuJoCo gives each body's twist about the robot's centre of mass.
        twist = self._sim.cvel[:, self._bodies]
        return twist[..., 3:] + torch.linalg.cross(twist[..., :3], self.body_pos_w - self._sim.subtree_com[:, 1:2])

    @property
    def substep_torque(self) -> Tensor:
        """Motor torque in each physics step of the last control step: (decimation, joints)."""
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
        self.data = ArticulationData(cfg, layout, sim)
        self._qpos_ids = torch.tensor(layout.qpos_ids, device=sim.device)
        self._dof_ids = torch.tensor(layout.dof_ids, device=sim.device)
        self._driven = as_index(layout.driven, sim.device)
        self._looped = self._qpos_ids[layout.looped_joints]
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

    def demanded_torque(self) -> Tensor:
        """What each motor's gains ask for, before any limit, at the present state and target: (num_envs, motors)."""
        error = self._sim.ctrl[:, -1, : self._num_motors] - self.data.joint_pos[:, self._driven]
        return self.stiffness * error - self.damping * self.data.joint_vel[:, self._driven]

    def limit_power(self) -> None:
        """Apply the battery's limit, if there is one, to the next control step."""
        if self.cfg.battery is None:
            return
        speed, limit = self.data.joint_vel[:, self._driven], self.effort_limits
        demand = self.demanded_torque().clamp(-limit, limit)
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
        """A joint that is tied to another follows that one, and those in a closed chain keep the default pose."""
        qpos, addresses = self._sim.qpos, self.layout.qpos_ids
        put_columns(qpos, mask, self._qpos_ids[joint_ids], position)
        put_columns(self._sim.qvel, mask, self._dof_ids[joint_ids], velocity)
        if self.layout.looped_joints:
            put_columns(qpos, mask, self._looped, self._rest[self._looped].expand(len(mask), -1))
        for coupling in self.layout.couplings:
            put(qpos[:, addresses[coupling.follower]], mask, coupling.follow(qpos[:, addresses[coupling.leader]]))

    def raise_by(self, height: Tensor) -> None:
        """Move each robot up, in the simulator and in `data` alike."""
        for position in (self._sim.qpos, self.data.root_pos_w):
            position[:, 2] += height
        for positions in (self._sim.xpos[:, 1:], self._sim.subtree_com, self.data.foot_pos_w):
            positions[..., 2] += height[:, None]

    def reset(self, mask: Tensor, origins: Tensor) -> None:
        """Stand the chosen robots at `origins` in the default pose, facing along x."""
        position = origins + self.data.default_root_pos
        level = torch.nn.functional.pad(torch.ones_like(position[:, :1]), (0, 3))
        put(self._sim.qpos, mask, torch.cat([position, level, self._rest[7:].expand(len(mask), -1)], dim=1))
        for buffer in (self.data.joint_acc, self.data.applied_torque, self.data.mean_square_torque):
            put(buffer, mask, 0.0)
