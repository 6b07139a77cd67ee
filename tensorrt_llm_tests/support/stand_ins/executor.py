"""What the executor's sampling step imports."""

STAND_INS = {}
