# DFKI's double pendulum; docs/benchmarks.md has the source of its URDF and logs.
robot: {urdf: double_pendulum.urdf}
parameters:
  link.Link*.mass:          {limits: [0.3, 1.0]}
  link.Link1.com_z:         {limits: [-0.4, -0.1]}
  link.Link2.com_z:         {limits: [0.05, 0.3]}
  link.Link*.inertia_scale: {limits: [0.01, 1.5]}  # The URDF's inertias are about the joints.
  joint.Joint*.friction:    {limits: [0, 0.4]}
  joint.Joint*.damping:     {limits: [0, 0.2]}
  joint.Joint*.armature:    {limits: [0, 0.02]}
  actuator.*.delay:         {limits: [0, 0.03], shared: true}
columns:  # The logs come in two layouts.
  tau_con1: Joint1.command
  tau_con2: Joint2.command
  pos_meas1: Joint1.position
  pos_meas2: Joint2.position
  vel_meas1: Joint1.velocity
  vel_meas2: Joint2.velocity
  tau1: Joint1.command
  tau2: Joint2.command
  pos1: Joint1.position
  pos2: Joint2.position
  vel1: Joint1.velocity
  vel2: Joint2.velocity
