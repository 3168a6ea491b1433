"""Reading a URDF as a floating robot with its colliders. Its visuals are left out, so their meshes may be missing."""

import functools
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import mujoco

from shappy_lab.errors import ConfigError

_HULL_VERTICES = 64
# Links without an inertial have no mass, and an inertia that no real body has is evened out.
_COMPILER = {"fusestatic": "true", "inertiafromgeom": "false", "balanceinertia": "true", "discardvisual": "true"}


def is_urdf(path: Path) -> bool:
    return path.suffix.lower() in (".urdf", ".xacro") or _root(path).tag == "robot"


def _root(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(path.read_bytes().lstrip())
    except ElementTree.ParseError as error:
        if path.suffix.lower() not in (".urdf", ".xacro"):
            return ElementTree.Element("mujoco")  # MuJoCo's own parser is more lenient, and names the faults itself
        raise ConfigError(f"cannot read {path}: {error}") from None


def _find_mesh(urdf: Path, name: str) -> Path:
    """A `package://` or `file://` name is looked for from the URDF's folder upward, with ever less of its front."""
    parts = PurePosixPath(name.partition("://")[2] or name).parts
    for folder in urdf.absolute().parents:
        for first in range(parts[0] == "/", len(parts)):
            if (path := folder.joinpath(*parts[first:])).is_file():
                return path
    raise ConfigError(f"{urdf} collides with the mesh {name}, which is not in or above its folder")


def collision_meshes(path: Path) -> list[Path]:
    return [_find_mesh(path, mesh.attrib["filename"]) for mesh in _root(path).iterfind("link/collision/geometry/mesh")]


def _hull_as_stl(path: Path) -> bytes:
    import trimesh

    try:
        return trimesh.load_mesh(path).convex_hull.export(file_type="stl")
    except Exception as error:
        raise ConfigError(f"cannot read the mesh file {path}: {error}") from None


def _keep_colliders(root: ElementTree.Element, path: Path) -> dict[str, bytes]:
    """Drop the visuals, and name each collider after its link, which may be merged into another. Returns the meshes."""
    assets: dict[Path, str] = {}
    for link in root.iterfind("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
        colliders = link.findall("collision")
        for number, collider in enumerate(colliders):
            collider.set("name", link.attrib["name"] + f"_geom{number}" * (len(colliders) > 1))
            for mesh in collider.iterfind("geometry/mesh"):
                file = _find_mesh(path, mesh.attrib["filename"])
                mesh.set("filename", assets.setdefault(file, f"{file.stem}_{len(assets)}.stl"))
    return {name: _hull_as_stl(file) for file, name in assets.items()}


def _repair_placeholder_inertias(root: ElementTree.Element) -> None:
    """A link that is only a frame often has six equal tiny numbers as its inertia, which MuJoCo refuses."""
    for inertia in root.iterfind("link/inertial/inertia"):
        values = {name: float(inertia.get(name, 0)) for name in ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")}
        if len(set(values.values())) == 1:
            inertia.attrib |= {"ixy": "0", "ixz": "0", "iyz": "0"}


def _add_mimics(spec: mujoco.MjSpec, root: ElementTree.Element) -> None:
    coupled = {equality.name1 for equality in spec.equalities}
    for joint in root.iterfind("joint"):
        if (mimic := joint.find("mimic")) is not None and joint.attrib["name"] not in coupled:
            equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT)
            equality.name1, equality.name2 = joint.attrib["name"], mimic.attrib["joint"]
            equality.data[:5] = [float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1)), 0, 0, 0]


@functools.lru_cache(maxsize=8)
def _as_mjcf(path: Path, contents: bytes) -> tuple[str, dict[str, bytes]]:
    root = _root(path)
    if any("xacro" in item.tag for item in root.iter()):
        raise ConfigError(f"{path} holds xacro macros; expand them first, with `xacro {path.name} > robot.urdf`")
    assets = _keep_colliders(root, path)
    _repair_placeholder_inertias(root)
    for extension in root.findall("mujoco"):
        root.remove(extension)
    ElementTree.SubElement(ElementTree.SubElement(root, "mujoco"), "compiler", _COMPILER)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"), assets=assets)
    if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in spec.joints):
        spec.worldbody.bodies[0].add_freejoint()
    for mesh in spec.meshes:
        mesh.maxhullvert = _HULL_VERTICES
    _add_mimics(spec, root)
    spec.compile()
    return spec.to_xml(), assets


def read_urdf(path: Path) -> mujoco.MjSpec:
    """Links on fixed joints are merged into their parents."""
    text, assets = _as_mjcf(path.resolve(), path.read_bytes())
    return mujoco.MjSpec.from_string(text, assets=assets)
