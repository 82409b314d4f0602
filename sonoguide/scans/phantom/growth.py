"""Median sizes by age, from INTERGROWTH-21st (doi 10.1016/S0140-6736(14)61490-2 and 10.1002/uog.21990)."""

from math import exp, log, sqrt
from typing import NamedTuple

REFERENCE_OUTER_LENGTH_MM = 76.0  # the occipitofrontal diameter is measured to the outside of the bone


class Biometry(NamedTuple):
    """Measures in millimetres."""

    biparietal: float
    occipitofrontal: float
    cerebellum: float
    atrium: float
    cisterna_magna: float
    csp: float


def median_biometry(weeks: float) -> Biometry:
    return Biometry(
        biparietal=5.60878 + 0.158369 * weeks**2 - 0.00256379 * weeks**3,
        occipitofrontal=-12.4097 + (0.626342 - 0.148075 * log(weeks)) * weeks**2,
        cerebellum=-13.10907 + 20.8941 * sqrt(weeks / 10) + 0.5035914 * (weeks / 10) ** 3,
        atrium=4.389214 + 38.10015 / weeks + 0.0000020063 * weeks**3,
        cisterna_magna=exp(2.098095 - 239.0659 / weeks**2 - 0.0000001547 * weeks**3),
        csp=0.27 * weeks - 1.6,
    )
