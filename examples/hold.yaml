task: hold:Hold
robot: {urdf: ../adr/tasks/pendulum.urdf}
parameters:
  link.arm.mass:        {limits: [0.3, 1.0]}
  joint.hinge.friction: {limits: [0, 0.2]}
  actuator.hinge.delay: {limits: [0, 0.05]}
