"""Reading a user's volume, in any supported format, before it is aligned."""

from sonoguide.scans.volumes.read import read_volume
from sonoguide.scans.volumes.volume import Volume

__all__ = ["Volume", "read_volume"]
