"""Layouts of arrays over devices."""

from arrayx._ir.device import SingleDeviceSharding

__all__ = ["SingleDeviceSharding"]
