"""The physics engines. A new simulator gets a package here, beside `bullet` and `mujoco`."""
