# A Dynamixel XL330 that swings a weight; docs/benchmarks.md has the source of its logs.
robot: {urdf: servo.urdf, control: position}
parameters:
  actuator.horn.kp:           {nominal: 0.29}  # Each log has its own.
  actuator.horn.torque_limit: {nominal: 0.502}  # At full duty and 7.4 V.
  actuator.horn.kd:           {limits: [0, 0.08]}  # Back EMF, which goes with the power.
  actuator.horn.gain:         {limits: [0.3, 2.5]}
  actuator.horn.delay:        {limits: [0, 0.05]}
  joint.horn.armature:        {limits: [0, 0.01]}
  joint.horn.friction:        {limits: [0, 0.15]}
  joint.horn.damping:         {limits: [0, 0.05]}
  joint.horn.load_friction:   {limits: [0, 0.9]}
  sensor.horn.bias:           {limits: [-0.06, 0.06]}
columns:
  goal_position: horn.command
  position: horn.position
  torque_enable: horn.enabled
  kp: actuator.horn.kp * 0.001444  # The firmware's 0.002877 of full duty per radian, in N m.
