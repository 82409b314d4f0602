"""Unity as a source of images, through ML-Agents. docs/unity.md describes both sides."""

from sonoguide.pyenv.unity.player import UnityStopped
from sonoguide.pyenv.unity.source import EDITOR, ChosenPlane, UnitySource

__all__ = ["EDITOR", "ChosenPlane", "UnitySource", "UnityStopped"]
