<?xml version="1.0"?>
<!-- A 1 kg cart with a 0.2 kg pole, 0.6 m long. Angle 0 is hanging. -->
<robot name="cartpole">
  <link name="rail">
    <inertial><mass value="5"/><inertia ixx="0.001" ixy="0" ixz="0" iyy="2" iyz="0" izz="2"/></inertial>
    <visual><geometry><box size="2.2 0.02 0.02"/></geometry></visual>
  </link>
  <link name="cart">
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.0011" ixy="0" ixz="0" iyy="0.0039" iyz="0" izz="0.0039"/>
    </inertial>
    <visual><geometry><box size="0.2 0.08 0.08"/></geometry></visual>
  </link>
  <link name="pole">
    <inertial>
      <origin xyz="0 0 -0.3"/>
      <mass value="0.2"/>
      <inertia ixx="0.006" ixy="0" ixz="0" iyy="0.006" iyz="0" izz="0.00002"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.3"/>
      <geometry><cylinder radius="0.014" length="0.6"/></geometry>
    </visual>
  </link>
  <joint name="slider" type="prismatic">
    <parent link="rail"/>
    <child link="cart"/>
    <axis xyz="1 0 0"/>
    <limit lower="-1" upper="1" effort="12" velocity="10"/>
  </joint>
  <joint name="hinge" type="continuous">
    <parent link="cart"/>
    <child link="pole"/>
    <origin xyz="0 -0.06 0"/>
    <axis xyz="0 1 0"/>
  </joint>
</robot>
