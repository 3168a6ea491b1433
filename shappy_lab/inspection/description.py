"""Showing a robot as it will be simulated: in words, and as a drawing of its colliders."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from scipy.spatial import ConvexHull

from shappy_lab.inspection.checks import Stand
from shappy_lab.scene import ArticulationCfg
from shappy_lab.scene.feet import colliders, outline
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.sim import SimulationCfg

_VIEWS = {"from its right": (0, 2), "from the front": (1, 2), "from above": (0, 1)}
_CIRCLE = np.stack([np.cos(np.arange(24) * np.pi / 12), np.sin(np.arange(24) * np.pi / 12)], axis=1)
_FOOT, _OTHER = "#d1581d", "#7f97b8"


def _values(values: Iterable[float]) -> str:
    return ", ".join(dict.fromkeys(f"{value + 0.0:.4g}" for value in values))


def describe_robot(robot: ArticulationCfg, sim: SimulationCfg, sources: Mapping[str, str]) -> list[str]:
    """A line for each setting, with where it came from if `sources` says."""
    layout = RobotLayout.of(robot)
    pose = zip(layout.joint_names, layout.default_joint_pos, strict=True)
    facts = {
        "robot": f"{robot.mjcf}, {layout.mass:.1f} kg, {len(layout.driven)} of {len(layout.joints)} joints driven",
        "pose": ", ".join(f"{name} {angle:g}" for name, angle in pose),
        "feet": f"{', '.join(layout.foot_names)}, {layout.standing_height:.3f} m under the torso",
        "gains": f"stiffness {_values(layout.stiffness)}; damping {_values(layout.damping)}",
        "passive damping": _values(layout.passive_damping),
        "torque limits": f"{_values(layout.effort_limits)} N·m",
        "solver": f"{sim.integrator}, {1000 * sim.dt:g} ms steps, {sim.iterations} iterations",
    }
    lines = []
    for name in facts | dict(sources):
        source = f" ({sources[name]})" if name in facts and name in sources else ""
        lines.append(f"{name.capitalize()}: {facts.get(name) or sources[name]}{source}")
    return lines


def draw_robot(robot: ArticulationCfg, sim: SimulationCfg) -> Figure:
    """Its colliders from three sides, as an episode starts."""
    stand = Stand(robot, sim)
    layout = stand.layout
    figure = Figure((12, 4.2), layout="constrained")
    for axes, (title, plane) in zip(figure.subplots(1, 3), _VIEWS.items(), strict=True):
        for geom in sorted(colliders(stand.model), key=lambda geom: geom in layout.foot_geoms):
            points, radius = outline(stand.model, stand.data, geom)
            flat = (points[:, None, plane] + max(radius, 1e-5) * _CIRCLE).reshape(-1, 2)
            colour = _FOOT if geom in layout.foot_geoms else _OTHER
            axes.add_patch(Polygon(flat[ConvexHull(flat).vertices], facecolor=colour, edgecolor="#1c2430", alpha=0.6))
        axes.plot(*stand.data.xanchor[layout.joints][:, plane].T, "k+")
        if plane[1] == 2:
            axes.axhline(0, color="black", linewidth=1)
        else:
            for foot in layout.feet:
                axes.annotate(
                    foot.name,
                    (foot.centre[0], foot.centre[1]),
                    xytext=(4, 8),
                    textcoords="offset points",
                    parse_math=False,
                )
        axes.set(title=title, xlabel=f"{'xyz'[plane[0]]} (m)", ylabel=f"{'xyz'[plane[1]]} (m)")
        axes.set_aspect("equal", adjustable="datalim")
    key = [Patch(color=_FOOT, label="feet"), Patch(color=_OTHER, label="other colliders; + marks a joint")]
    figure.legend(handles=key, loc="outside lower center", ncols=2, frameon=False)
    return figure
