"""MuJoCo. It stands in for hardware, and tests policies that were trained in PyBullet."""
