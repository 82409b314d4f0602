"""A synthetic fetal head, with a map of its structures."""

from sonoguide.scans.phantom.make import Phantom, make_phantom
from sonoguide.scans.phantom.structures import Structure, slice_structures

__all__ = ["Phantom", "Structure", "make_phantom", "slice_structures"]
