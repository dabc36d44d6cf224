robot:
  mjcf: scene/scene.xml  # export-scene go1 --output-dir scene
parameters:
  link.robot/trunk.payload: {limits: [-1, 6]}
  link.robot/*_calf.friction: {limits: [0.2, 1.5], shared: true}
  actuator.*.kp: {limits: [0.6, 1.4], relative: true, shared: true}
  actuator.*.delay: {limits: [0, 0.04], shared: true}
  sensor.*_joint.noise: {limits: [0, 0.05], nominal: 0.006, shared: true}
