"""`sonoguide/FindPlane-v0`: a free plane in a fetal head."""

from sonoguide.pyenv.forms import BatchedEnv, SingleEnv


class FindPlaneEnv(SingleEnv):
    """Move an image plane through a fetal head, and stop on a target plane.

    ## Actions

    `Box(-1, 1, (7,))`, in the image's frame: u is right, v is down and n = u x v.

    | Index | Meaning of 1 |
    |---|---|
    | 0 to 2 | 5 mm along u, v, n. The whole shift is cut to 5 mm |
    | 3 to 5 | 10 degrees about u, v, n through the image's centre. The whole turn is cut to 10 degrees |
    | 6 | Stop, if above 0.5: nothing moves, and the episode ends |

    With `actions="discrete"`, `Discrete(25)`: 0 to 5 are a full step on each axis, 6 to 11 the same backwards, 12 to 23
    the same again at 1 mm or 2 degrees, and 24 is stop.

    ## Observation

    `"image"` is `Box(0, 255, (128, 128, 1), uint8)` at 0.75 mm a pixel. `"both"` is a dict of `belief` and `image`.
    `"belief"` is `Box(-5, 5, (44,))`, made from the pose model's answers and the moves, never from the true pose.
    Vectors are along u, v, n, for the likelier twin.

    | Index | Meaning |
    |---|---|
    | 0 to 5 | The action that heads straight for the target. While the head is lost, one that sweeps for it |
    | 6 to 11 | The whole move to the target, in units of 20 mm and 40 degrees |
    | 12 to 17 | Its standard deviations, in units of 1 mm and 2.5 degrees, up to 3 |
    | 18 to 23 | The part of the last action that was not made, beyond mere slowness. 0 without a tracker |
    | 24 to 26 | The head's origin, in units of 20 mm |
    | 27 to 32 | The directions of the face and of the crown |
    | 33, 34 | Of the planes seen parallel to the target: the middle and half the span along n, in units of 15 mm |
    | 35 to 37 | Of all planes seen: the least and most pitch from the target, and the most roll, as sines over 0.5 |
    | 38 | The log odds for this twin, over 10 |
    | 39 | The log of the pose model's uncertainty in this frame, against its usual one |
    | 40 | How far recent frames were from the belief's predictions, against the usual distance, less 1 |
    | 41 to 43 | 1 if a brain is in this frame; if one was in the last 8; if there is a tracker |

    33 and 34 are for a head of size 1. Without a tracker, 33 to 37 are a fifth smaller, so that a policy looks further.

    ## Reward

    0.1 for each tolerance by which the step nears the target, less 0.01. Stopping adds 1 on the target and -1 off it.
    On the target means offset <= 2 mm, tilt <= 5 degrees, framing <= 10 mm and level within 15 degrees.

    ## Start

    A pose from the `start` range. Half the episodes mirror the scan and start at the twin, which gives the same
    picture and the opposite way out. Independently, half face the other way.

    ## End

    Stopping terminates. After `max_steps` steps without it, the episode is truncated.

    ## Info

    The truth, for scoring only: `offset_mm`, `tilt_deg`, `framing_mm`, `level_deg`, `is_success` (stopped on the
    target), `pose`, `mirrored`, and `scan` (an index).

    ## Arguments

    Where a list is allowed, each episode draws one item.

    | Name | Default | Meaning |
    |---|---|---|
    | `plane` | `"tv"` | `tv`, `tt`, `tc`, a plane annotated in the scans, a 4 x 4 pose, or a list |
    | `scans` | the phantom | A `Scan`, a path, a name such as `phantom:24:7`, or a list |
    | `start` | `"wide"` | `near`, `wide`, `axial`, `sphere`, `lost` (the plane misses the head), or a list |
    | `observation` | `"belief"` | `belief`, `image` or `both` |
    | `actions` | `"continuous"` | or `discrete` |
    | `hand` | `"exact"` | `exact`, `human`, `slow`, a `task.Hand`, or a list |
    | `tracker` | `True` | Whether the belief is told the moves made; or the share of episodes in which it is |
    | `fetal_motion` | 0 | Scales the fetus's drift and jerks; see `ScanBellyEnv` |
    | `reward` | `task.default_reward` | A function from a `task.Transition` to an array of rewards |
    | `max_steps` | 60 | |
    | `model` | the shipped one | A `PoseModel`, its file, or `"simulated"`: an unseen fetus's errors, without images |
    | `errors` | the shipped one | The `ErrorModel` that the belief assumes, and that `"simulated"` draws from |
    | `source` | the built-in slicer | An `ImageSource` |
    | `render_mode` | `None` | `rgb_array`: the image, beside its plane within the head |
    """

    probe = "free"


class FindPlaneVectorEnv(BatchedEnv):
    """`FindPlaneEnv`, batched. It also takes `num_envs` and `autoreset_mode`."""

    probe = "free"
