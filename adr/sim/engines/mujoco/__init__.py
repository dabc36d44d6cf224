"""MuJoCo, which steps a whole batch of robots in native code."""
