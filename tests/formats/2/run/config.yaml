name: pendulum
seed: 0
task: pendulum
robot:
  urdf: robot.urdf
  base: fixed
  ground: false
  control: torque
  control_period: 0.02
  physics_step: 0.005
  passive: []
parameters:
  link.arm.mass:
    limits: [0.3, 1.0]
    nominal: 0.6
  joint.hinge.friction:
    limits: [0.0, 0.25]
    nominal: 0.0
  joint.hinge.damping:
    limits: [0.0, 0.1]
    nominal: 0.0
  joint.hinge.armature:
    limits: [0.0, 0.05]
    nominal: 0.0
  actuator.hinge.delay:
    limits: [0.0, 0.1]
    nominal: 0.0
  sensor.hinge.noise:
    limits: [0.0, 0.05]
    nominal: 0.0
adaptation: {strategy: adaptive, widen_above: 0.8, narrow_below: 0.5, success_return: null, max_margin: 0.1,
  buffer: 240, step: 0.02, kl_step: 0.5}
