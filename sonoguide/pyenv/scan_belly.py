"""`sonoguide/ScanBelly-v0`: a curved probe on a maternal belly."""

from sonoguide.pyenv.forms import BatchedEnv, SingleEnv


class ScanBellyEnv(SingleEnv):
    """Move a curved probe over a belly, and stop on a target plane of the fetal head beneath.

    The belly is a sphere of radius 160 mm. The target lies 45 to 75 mm deep, where the probe can
    reach it. At each step the fetus drifts (0.05 mm and 0.1 degrees on each axis), and once in 100 steps it jerks by up
    to 5 mm and 10 degrees.

    ## Actions

    `Box(-1, 1, (7,))`, in the image's frame. Turns pivot on the image's centre: the hand slides as it leans the probe.

    | Index | Meaning of 1 | Limit |
    |---|---|---|
    | 0, 2 | Slide 5 mm along the image, and across it | 120 mm from the top of the belly |
    | 1 | Press 5 mm | From 2 mm above the skin to 14 mm in |
    | 3 | Fan 10 degrees | 40 degrees from the skin's normal |
    | 4 | Turn 10 degrees about the beam | |
    | 5 | Rock 10 degrees | 35 degrees from the skin's normal |
    | 6 | Stop, if above 0.5: nothing moves, and the episode ends | |

    A step moves the image by at most 5 mm and 10 degrees, less whatever passes a limit. With `actions="discrete"`,
    `Discrete(25)`: each axis forwards, then backwards, at a full step and then at a fifth of one; 24 is stop.

    ## Observation

    The belief (44 numbers, listed in `FindPlaneEnv`), the image, or both. The image is a sector with attenuation, bone
    shadow, slice thickness and each episode's own gain. It darkens from the sides when the probe is pressed too
    lightly for its lean. The belief is not told the grip: it meets the limits as refused moves.

    ## Reward

    0.1 for each tolerance by which the step nears the target, less 0.01. Stopping adds 1 on the target and -1 off it.

    ## Start

    As in `FindPlaneEnv`; the probe is then moved along its beam until it rests on the skin. With `start="lost"` the
    head is out of view.

    ## End

    Stopping terminates. After `max_steps` steps without it, the episode is truncated.

    ## Info

    `offset_mm`, `tilt_deg`, `framing_mm`, `level_deg`, `is_success`, `pose`, `mirrored`, `scan`, and `grip`:
    slide, press, slide, fan, turn and rock, as in `imaging.belly`.

    ## Arguments

    Those of `FindPlaneEnv`. `fetal_motion` is 1 by default.
    """

    probe = "belly"


class ScanBellyVectorEnv(BatchedEnv):
    """`ScanBellyEnv`, batched. It also takes `num_envs` and `autoreset_mode`."""

    probe = "belly"
