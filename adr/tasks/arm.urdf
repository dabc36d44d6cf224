<?xml version="1.0"?>
<!-- An arm of two 0.35 m links that turn above a table. Only its fingertip touches anything. -->
<robot name="arm">
  <link name="column">
    <visual>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.04" length="0.18"/></geometry>
    </visual>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.175 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.0002" ixy="0" ixz="0" iyy="0.0103" iyz="0" izz="0.0103"/>
    </inertial>
    <visual>
      <origin xyz="0.175 0 0"/>
      <geometry><box size="0.38 0.04 0.025"/></geometry>
    </visual>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.2 0 -0.01"/>
      <mass value="0.7"/>
      <inertia ixx="0.0006" ixy="0" ixz="0" iyy="0.0095" iyz="0" izz="0.009"/>
    </inertial>
    <visual>
      <origin xyz="0.175 0 0"/>
      <geometry><box size="0.38 0.03 0.025"/></geometry>
    </visual>
    <visual>
      <origin xyz="0.35 0 -0.07"/>
      <geometry><cylinder radius="0.012" length="0.14"/></geometry>
    </visual>
    <collision>
      <origin xyz="0.35 0 -0.135"/>
      <geometry><sphere radius="0.012"/></geometry>
    </collision>
  </link>
  <joint name="shoulder" type="continuous">
    <parent link="column"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.175"/>
    <axis xyz="0 0 1"/>
    <limit effort="15" velocity="6"/>
  </joint>
  <joint name="elbow" type="continuous">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.35 0 -0.025"/>
    <axis xyz="0 0 1"/>
    <limit effort="10" velocity="6"/>
  </joint>
</robot>
