"""Reads and writes MJCF, through MuJoCo's own compiler."""

import mujoco

mujoco.set_mju_user_warning(lambda _: None)  # Or it writes a log file into the working directory.
