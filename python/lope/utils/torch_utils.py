"""Finite stand-ins for the infinities, as used to mask logits."""

FLOAT_MAX = 3.4e38
FLOAT_MIN = -FLOAT_MAX
