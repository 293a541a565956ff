"""Devices, their memory and libraries, and the disk cache. Backends see `_ir`, never an `Array`."""
