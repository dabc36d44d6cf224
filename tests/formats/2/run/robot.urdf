<?xml version="1.0"?>
<!-- A 0.6 kg bob of 3 cm radius, 0.5 m below a hinge. Angle 0 is hanging. -->
<robot name="pendulum">
  <link name="stand">
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.001" ixy="0" ixz="0" iyy="0.001" iyz="0" izz="0.001"/>
    </inertial>
  </link>
  <link name="arm">
    <inertial>
      <origin xyz="0 0 -0.5"/>
      <mass value="0.6"/>
      <inertia ixx="0.000216" ixy="0" ixz="0" iyy="0.000216" iyz="0" izz="0.000216"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.25"/>
      <geometry><cylinder radius="0.005" length="0.5"/></geometry>
    </visual>
    <visual>
      <origin xyz="0 0 -0.5"/>
      <geometry><sphere radius="0.03"/></geometry>
    </visual>
  </link>
  <joint name="hinge" type="continuous">
    <parent link="stand"/>
    <child link="arm"/>
    <axis xyz="0 1 0"/>
  </joint>
</robot>
