"""Contact sensors and height scans."""

from shappy_lab.sensors.camera import DepthCamera, DepthCameraCfg
from shappy_lab.sensors.contact import ContactSensor, ContactSensorCfg
from shappy_lab.sensors.ray_caster import GridPatternCfg, RayCaster, RayCasterCfg, RingPatternCfg
from shappy_lab.sensors.sensor import Sensor, SensorCfg

__all__ = [
    "ContactSensor",
    "ContactSensorCfg",
    "DepthCamera",
    "DepthCameraCfg",
    "GridPatternCfg",
    "RayCaster",
    "RayCasterCfg",
    "RingPatternCfg",
    "Sensor",
    "SensorCfg",
]
