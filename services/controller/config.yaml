# Put your own in its place, with its URDF and its task beside it. See docs/reference/config.md.
name: pendulum
task: pendulum
