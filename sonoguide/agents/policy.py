"""Finding a policy by name."""

from collections.abc import Callable

from sonoguide.agents.baselines import BASELINES
from sonoguide.files import StrPath
from sonoguide.geometry import Floats

Policy = Callable[[Floats], Floats]


def open_policy(policy: Policy | StrPath | None, probe: str) -> Policy:
    return policy if callable(policy) else BASELINES[str(policy or "proportional")]
