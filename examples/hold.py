"""A task of your own: swing a pendulum out to a commanded angle, and hold it there.

adr check examples/hold.yaml
adr run examples/hold.yaml
"""

import numpy as np

import adr


class Hold:
    """The rules of an episode. Every array has a row for each robot."""

    duration = 3.0

    def __init__(self, robot):
        self.joints = len(robot.movable_joints)

    def start(self, rng):
        goal = rng.choice([-1, 1], self.joints) * rng.uniform(0.2, 0.5, self.joints)
        return adr.Start(position=0, goal=goal)

    def command(self, action, senses):
        return 3.0 * action  # N m

    def observe(self, senses):
        return np.hstack([senses.goal - senses.position, senses.velocity, senses.goal])

    def reward(self, truth, action):
        return np.exp(-np.abs(truth.goal - truth.position).max(axis=1) / 0.15)

    def on_track(self, truth):
        at_goal = np.abs(truth.goal - truth.position).max(axis=1) < 0.05
        return at_goal | (truth.time < self.duration - 1)
