parameters:
  link.torso.mass: {limits: [1, 8], nominal: 3.67}
  link.foot.friction: {limits: [0.3, 3], nominal: 2}
  joint.leg_joint.damping: {limits: [0.1, 3], nominal: 1}
  actuator.thigh_joint.gain: {limits: [0.5, 1.5], nominal: 1}
  actuator.foot_joint.delay: {limits: [0, 0.04], nominal: 0}
  sensor.rooty.noise: {limits: [0, 0.05], nominal: 0}
adaptation:
  success_return: 1600
