"""A stand-in's motor, for `robot.actuator`: weaker one way, and with a strong cogging."""

import numpy as np


class Lopsided:
    def __init__(self, robots, joints):
        pass

    def reset(self, robots, values):
        pass

    def torque(self, command, joints):
        return command * np.where(command > 0, 1.3, 0.6) + 0.4 * np.sin(5 * joints.position + 1)
