"""The names by which users ask for a driver."""

import pkgutil
from collections.abc import Callable
from functools import partial

from sonoguide.files import SonoguideError
from sonoguide.haptics.driver import Driver
from sonoguide.haptics.inverse3 import Inverse3
from sonoguide.haptics.pantograph import Pantograph

DRIVERS: dict[str, Callable[[], Driver]] = {
    "inverse3": Inverse3,
    "pantograph": Pantograph,
    "pantograph-v2": partial(Pantograph, 2),
}


def make_driver(name: str) -> Driver:
    """One of `DRIVERS`, or a user's own, named as `module:Class`."""
    if name in DRIVERS:
        return DRIVERS[name]()
    if ":" not in name:
        raise SonoguideError(f"unknown device {name!r}; choose from {', '.join(DRIVERS)}, or give module:Class")
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SonoguideError(f"cannot load the driver {name}: {error}; is its folder on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, Driver)):
        raise SonoguideError(f"{name} is not a subclass of sonoguide.haptics.driver.Driver")
    return found()
