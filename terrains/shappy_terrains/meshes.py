"""A mesh as boxes, with its overhangs and holes.

Vertical rays find the solid spans over each cell of a grid. The grid is turned to the mesh's own edges and has a line
on each of them, so square stairs come out exactly. Spans that are alike merge.
"""

import functools
import itertools
import logging
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from shappy_lab.errors import ConfigError
from shappy_lab.scene import Box, Tile
from shappy_terrains.height_maps import MAX_CELLS
from shappy_terrains.shapes import DEPTH, Heights, moved, rectangles, tilted_boxes

logger = logging.getLogger(__name__)

HOLE_DEPTH = 5.0
_Y_UP_FORMATS = (".glb", ".gltf")
_WIDEST = 100.0
_WIDEST_LIKELY = 30.0
_SHEET = 0.02
"""The thickness of a sheet that faces down."""
_TOUCHING = 1e-4
_SHARP = math.radians(10)
_REPORTED_LOSS, _REFUSED_LOSS = 0.01, 0.5

Span = tuple[float, float, float, float]
"""Bottom, top, and the top's slope along x and y."""
Region = tuple[tuple[float, float], ...]


def _level_area(mesh: Any, axis: int) -> float:
    return float(mesh.area_faces[np.abs(mesh.face_normals[:, axis]) > 0.8].sum())


def read_mesh(path: Path, unit: float | None, up_axis: str | None) -> Any:
    """In metres, with z up. What is not given is taken from the format, and refused if the mesh speaks against it."""
    import trimesh

    try:
        mesh = trimesh.load_mesh(path)
    except Exception as error:
        raise ConfigError(f"cannot read the mesh file {path}: {error}") from None
    if not len(mesh.faces) or not np.isfinite(mesh.vertices).all():
        raise ConfigError(f"the mesh file {path} has no triangles")
    if up_axis is None:
        up_axis, other = ("y", "z") if path.suffix.lower() in _Y_UP_FORMATS else ("z", "y")
        if _level_area(mesh, "xyz".index(other)) > 2 * _level_area(mesh, "xyz".index(up_axis)):
            raise ConfigError(
                f"a {path.suffix} file has {up_axis} up, but most of {path} is level with {other} up; set up_axis"
            )
    vertices = (unit or 1.0) * (mesh.vertices[:, [0, 2, 1]] * [1, -1, 1] if up_axis == "y" else mesh.vertices)
    if (width := np.ptp(vertices, axis=0).max()) > (_WIDEST if unit else _WIDEST_LIKELY):
        raise ConfigError(f"the mesh file {path} is {width:g} m across; set unit, such as 0.001 for mm")
    return trimesh.Trimesh(vertices, mesh.faces)


def _creases(mesh: Any) -> Heights:
    """The plan of each edge that is sharp or ends a sheet: (edges, 2 ends, 2)."""
    smooth = np.sort(mesh.face_adjacency_edges[mesh.face_adjacency_angles < _SHARP], axis=1)
    keys = np.array([len(mesh.vertices), 1])
    return mesh.vertices[mesh.edges_unique[~np.isin(mesh.edges_unique @ keys, smooth @ keys)], :2]


def _main_direction(creases: Heights) -> float:
    """The angle, within ±45°, that most of their length is parallel or square to."""
    steps = (creases[:, 1] - creases[:, 0]) @ [1, 1j]
    angles = np.angle(steps**4) / 4
    if not np.abs(steps).sum():
        return 0.0
    groups = np.unique(angles.round(3), return_inverse=True)[1]
    longest = groups == np.bincount(groups, np.abs(steps)).argmax()
    return round(float(np.average(angles[longest], weights=np.abs(steps[longest]))), 7)


def _grid_lines(creases: Heights, axis: int, low: float, high: float, cell: float) -> Heights:
    """One on each crease that runs across `axis`, and more between them so that no cell is wider than `cell`."""
    across = creases[np.abs(creases[:, 0, axis] - creases[:, 1, axis]) < _TOUCHING]
    places, groups = np.unique(across[:, 0, axis].round(4), return_inverse=True)
    lengths = np.bincount(groups, np.abs(across[:, 0, 1 - axis] - across[:, 1, 1 - axis]), len(places))
    inner = places[(lengths >= cell / 2) & (places > low + 3 * _TOUCHING) & (places < high - 3 * _TOUCHING)]
    fixed = [low, *inner[np.diff(inner, prepend=-np.inf) > 3 * _TOUCHING], high]
    parts = [np.linspace(a, b, math.ceil((b - a) / cell - 1e-6) + 1)[:-1] for a, b in itertools.pairwise(fixed)]
    return np.concatenate([*parts, [high]])


def _spans(hits: list[tuple[float, bool, float, float]]) -> list[Span]:
    """From a ray's hits, each a height, whether it faces up and its slopes. A lone sheet is given a thickness."""
    spans: list[Span] = []
    entered: list[tuple[float, float, float]] = []
    for height, faces_up, along, across in sorted(hits, key=lambda hit: (-round(hit[0], 5), not hit[1])):
        if faces_up:
            entered.append((height, along, across))
        elif entered:
            top, *slope = entered.pop()
            spans.append((min(height, top - 2 * _TOUCHING), top, slope[0], slope[1]))
        else:
            spans.append((height - _SHEET, height, along, across))
    spans += [(top - DEPTH, top, along, across) for top, along, across in entered]
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: -span[1]):
        if joined and span[1] >= joined[-1][0] - _TOUCHING:
            joined[-1] = (min(joined[-1][0], span[0]), *joined[-1][1:])
        else:
            joined.append(span)
    return joined


def _cast(mesh: Any, centres: Heights, steepest: float) -> dict[int, list[Span]]:
    """The spans over each cell that has any. Ground that is too steep gets level tops, and so becomes steps."""
    nudged = centres + np.array([1.3e-6, 2.9e-6])  # off the diagonals between triangles
    origins = np.pad(nudged, ((0, 0), (0, 1)), constant_values=mesh.bounds[1, 2] + 1)
    down = np.tile([0.0, 0.0, -1.0], (len(origins), 1))
    faces, rays, points = mesh.ray.intersects_id(origins, down, return_locations=True, multiple_hits=True)
    normals = mesh.face_normals[faces]
    slopes = (-normals[:, :2] / normals[:, 2:]).round(5)
    slopes[np.abs(slopes).max(axis=1) > steepest] = 0.0
    hits = defaultdict(list)
    for ray, height, up, slope in zip(rays, points.reshape(-1, 3)[:, 2], normals[:, 2], slopes.tolist(), strict=True):
        hits[int(ray)].append((float(height), bool(up > 0), slope[0], slope[1]))
    return {ray: _spans(own) for ray, own in hits.items()}


def _boxes(spans: dict[int, list[Span]], centres: Heights, x: Heights, y: Heights) -> list[Box]:
    alike = defaultdict(list)
    for cell, own in spans.items():
        for bottom, top, along, across in own:
            at_origin = round(top - along * centres[cell, 0] - across * centres[cell, 1], 4)
            # Tops that slope both ways stay apart, because a large box cannot follow them and keep square in plan.
            apart = cell if along and across else None if along or across else round(bottom, 4)
            alike[at_origin, along, across, apart].append((*divmod(cell, len(y) - 1), top - bottom))
    boxes = []
    tilted = []
    for (at_origin, along, across, _), cells in alike.items():
        places = np.array([cell[:2] for cell in cells])
        first = places.min(axis=0)
        labels = np.full(np.ptp(places, axis=0) + 1, np.nan)
        labels[tuple((places - first).T)] = 0.0
        thickness = max(cell[2] for cell in cells)
        for a, b, c, d in (np.array(rectangles(labels)) + first.repeat(2)).tolist():
            box = Box.spanning((x[a], x[b]), (y[c], y[d]), (at_origin - thickness, at_origin), ground=True)
            if along or across:
                top = at_origin + along * box.center[0] + across * box.center[1]
                tilted.append([*box.center[:2], top, along, across, x[b] - x[a], y[d] - y[c], thickness])
            else:
                boxes.append(box)
    tops, slope, size = np.split(np.reshape(tilted, (-1, 8)), [3, 5], axis=1)
    return boxes + tilted_boxes(tops, slope, size, ground=True)


def _report_loss(mesh: Any, path: Path, boxes: list[Box], low: Heights, high: Heights, cell: float) -> None:
    """What no vertical ray meets, such as a wall without thickness or a thin rail, is not in the boxes."""
    import trimesh

    points = trimesh.sample.sample_surface(mesh, 2000, seed=0)[0]
    points = points[((points[:, :2] >= low - _TOUCHING) & (points[:, :2] <= high + _TOUCHING)).all(axis=1)]
    lost = np.ones(len(points), dtype=bool)
    axes = Rotation.from_quat(np.roll([box.quat for box in boxes], -1, axis=1)).as_matrix()
    for box, own_axes in zip(boxes, axes, strict=True):
        lost[lost] = (np.abs((points[lost] - box.center) @ own_axes) - box.half_size).max(axis=1) > 0.6 * cell
    share = lost.sum() / max(len(lost), 1)
    message = (
        f"{share:.0%} of the surface of {path} is left out: walls without thickness, or parts thinner than the "
        f"cell_size of {cell:g} m"
    )
    if share > _REFUSED_LOSS:
        raise ConfigError(message)
    if share > _REPORTED_LOSS:
        logger.warning(message)


def _rim(low: Heights, high: Heights, z: tuple[float, float]) -> list[Box]:
    far = 2 * float((high - low).max())
    x, y = ((low[axis] - far, high[axis] + far) for axis in (0, 1))
    sides = [((x[0], low[0]), y), ((high[0], x[1]), y), (x, (y[0], low[1])), (x, (high[1], y[1]))]
    return [Box.spanning(*side, z, ground=True) for side in sides]


@functools.lru_cache(maxsize=64)
def _convert(
    path: Path,
    modified: int,
    unit: float | None,
    up_axis: str | None,
    cell: float,
    steepest: float,
    scale: float,
    region: Region,
) -> tuple[Tile, Heights]:
    mesh = read_mesh(path, unit, up_axis)
    bounds = mesh.bounds[:, :2].copy()
    yaw = _main_direction(_creases(mesh))
    turn = Rotation.from_euler("z", -yaw)
    mesh.vertices = turn.apply(np.array(mesh.vertices)) * [1, 1, scale]
    low, high = mesh.bounds[:, :2]
    if region:
        wanted = turn.apply(np.pad(region, ((0, 0), (0, 1))))[:, :2]
        low, high = np.maximum(low, wanted.min(axis=0)), np.minimum(high, wanted.max(axis=0))
    floor = float(mesh.bounds[0, 2])
    if (high - low).min() < 10 * _TOUCHING:
        return Tile(floor=floor), bounds
    x, y = (_grid_lines(_creases(mesh), axis, low[axis], high[axis], cell) for axis in (0, 1))
    if len(x) * len(y) > MAX_CELLS:
        raise ConfigError(f"cell_size {cell:g} makes {len(x) * len(y):,} cells of {path}, over {MAX_CELLS:,}")
    centres = np.stack(np.meshgrid((x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2, indexing="ij"), axis=-1).reshape(-1, 2)
    spans = _cast(mesh, centres, steepest)
    if not spans:
        raise ConfigError(f"the mesh file {path} has no ground to stand on there")
    tile = Tile(_boxes(spans, centres, x, y), floor)
    _report_loss(mesh, path, tile.boxes, low, high, cell)
    if len(spans) < len(centres):
        boxes = tile.boxes + _rim(low, high, (floor - HOLE_DEPTH, floor))
        tile = Tile(boxes, floor - HOLE_DEPTH, hole_below=floor - HOLE_DEPTH / 2, lowest_ground=floor)
    return replace(tile, boxes=moved(tile.boxes, (0.0, 0.0), yaw)), bounds


def mesh_ground(
    path: Path,
    unit: float | None,
    up_axis: str | None,
    cell: float,
    steepest: float,
    scale: float = 1.0,
    region: Region = (),
) -> tuple[Tile, Heights]:
    """The mesh in its own coordinates, and its lowest and highest x and y.

    Level ground at its lowest point surrounds it. Inside its outline, where it has nothing is a hole.

    Args:
        path: Any format that trimesh reads.
        unit: Metres in one unit of the file.
        up_axis: `y` or `z`.
        cell: The widest cell, in m.
        steepest: The steepest slope that stays a ramp.
        scale: Multiplies its heights.
        region: If given, only the part around these points is converted.
    """
    if not path.is_file():
        raise ConfigError(f"the mesh file {path} does not exist")
    return _convert(path.resolve(), path.stat().st_mtime_ns, unit, up_axis, cell, steepest, scale, region)
