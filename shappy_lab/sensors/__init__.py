"""Contact sensors, height scans and cameras."""

from shappy_lab.sensors.camera import Camera, CameraCfg
from shappy_lab.sensors.contact import ContactSensor, ContactSensorCfg
from shappy_lab.sensors.depth_camera import DepthCamera, DepthCameraCfg
from shappy_lab.sensors.fisheye_camera import FisheyeCamera, FisheyeCameraCfg
from shappy_lab.sensors.ray_caster import GridPatternCfg, RayCaster, RayCasterCfg, RingPatternCfg
from shappy_lab.sensors.sensor import Sensor, SensorCfg

__all__ = [
    "Camera",
    "CameraCfg",
    "ContactSensor",
    "ContactSensorCfg",
    "DepthCamera",
    "DepthCameraCfg",
    "FisheyeCamera",
    "FisheyeCameraCfg",
    "GridPatternCfg",
    "RayCaster",
    "RayCasterCfg",
    "RingPatternCfg",
    "Sensor",
    "SensorCfg",
]
