<?xml version="1.0"?>
<!-- An 11.6 kg quadruped with legs of 0.2 + 0.2 m. It faces +x, and only its feet touch the ground. -->
<robot name="quadruped">
  <link name="trunk">
    <inertial>
      <mass value="5"/>
      <inertia ixx="0.015" ixy="0" ixz="0" iyy="0.06" iyz="0" izz="0.068"/>
    </inertial>
    <visual><geometry><box size="0.38 0.16 0.09"/></geometry></visual>
  </link>

  <link name="front_left_motor">
    <inertial>
      <origin xyz="0 0.03 0"/><mass value="0.5"/>
      <inertia ixx="0.0005" ixy="0" ixz="0" iyy="0.0005" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 0.03 0"/><geometry><sphere radius="0.045"/></geometry></visual>
  </link>
  <link name="front_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.06"/><mass value="0.8"/>
      <inertia ixx="0.004" ixy="0" ixz="0" iyy="0.004" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.025 0.22"/></geometry></visual>
  </link>
  <link name="front_left_shank">
    <inertial>
      <origin xyz="0 0 -0.12"/><mass value="0.35"/>
      <inertia ixx="0.0021" ixy="0" ixz="0" iyy="0.0021" iyz="0" izz="0.00005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.011" length="0.2"/></geometry></visual>
    <visual><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></visual>
    <collision><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></collision>
    <contact><lateral_friction value="0.8"/></contact>
  </link>
  <joint name="front_left_roll" type="revolute">
    <parent link="trunk"/><child link="front_left_motor"/>
    <origin xyz="0.18 0.06 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="22" velocity="25"/>
  </joint>
  <joint name="front_left_hip" type="revolute">
    <parent link="front_left_motor"/><child link="front_left_thigh"/>
    <origin xyz="0 0.07 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="2.1" effort="22" velocity="25"/>
  </joint>
  <joint name="front_left_knee" type="revolute">
    <parent link="front_left_thigh"/><child link="front_left_shank"/>
    <origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.75" effort="22" velocity="25"/>
  </joint>

  <link name="front_right_motor">
    <inertial>
      <origin xyz="0 -0.03 0"/><mass value="0.5"/>
      <inertia ixx="0.0005" ixy="0" ixz="0" iyy="0.0005" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 -0.03 0"/><geometry><sphere radius="0.045"/></geometry></visual>
  </link>
  <link name="front_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.06"/><mass value="0.8"/>
      <inertia ixx="0.004" ixy="0" ixz="0" iyy="0.004" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.025 0.22"/></geometry></visual>
  </link>
  <link name="front_right_shank">
    <inertial>
      <origin xyz="0 0 -0.12"/><mass value="0.35"/>
      <inertia ixx="0.0021" ixy="0" ixz="0" iyy="0.0021" iyz="0" izz="0.00005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.011" length="0.2"/></geometry></visual>
    <visual><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></visual>
    <collision><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></collision>
    <contact><lateral_friction value="0.8"/></contact>
  </link>
  <joint name="front_right_roll" type="revolute">
    <parent link="trunk"/><child link="front_right_motor"/>
    <origin xyz="0.18 -0.06 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="22" velocity="25"/>
  </joint>
  <joint name="front_right_hip" type="revolute">
    <parent link="front_right_motor"/><child link="front_right_thigh"/>
    <origin xyz="0 -0.07 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="2.1" effort="22" velocity="25"/>
  </joint>
  <joint name="front_right_knee" type="revolute">
    <parent link="front_right_thigh"/><child link="front_right_shank"/>
    <origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.75" effort="22" velocity="25"/>
  </joint>

  <link name="rear_left_motor">
    <inertial>
      <origin xyz="0 0.03 0"/><mass value="0.5"/>
      <inertia ixx="0.0005" ixy="0" ixz="0" iyy="0.0005" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 0.03 0"/><geometry><sphere radius="0.045"/></geometry></visual>
  </link>
  <link name="rear_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.06"/><mass value="0.8"/>
      <inertia ixx="0.004" ixy="0" ixz="0" iyy="0.004" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.025 0.22"/></geometry></visual>
  </link>
  <link name="rear_left_shank">
    <inertial>
      <origin xyz="0 0 -0.12"/><mass value="0.35"/>
      <inertia ixx="0.0021" ixy="0" ixz="0" iyy="0.0021" iyz="0" izz="0.00005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.011" length="0.2"/></geometry></visual>
    <visual><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></visual>
    <collision><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></collision>
    <contact><lateral_friction value="0.8"/></contact>
  </link>
  <joint name="rear_left_roll" type="revolute">
    <parent link="trunk"/><child link="rear_left_motor"/>
    <origin xyz="-0.18 0.06 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="22" velocity="25"/>
  </joint>
  <joint name="rear_left_hip" type="revolute">
    <parent link="rear_left_motor"/><child link="rear_left_thigh"/>
    <origin xyz="0 0.07 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="2.1" effort="22" velocity="25"/>
  </joint>
  <joint name="rear_left_knee" type="revolute">
    <parent link="rear_left_thigh"/><child link="rear_left_shank"/>
    <origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.75" effort="22" velocity="25"/>
  </joint>

  <link name="rear_right_motor">
    <inertial>
      <origin xyz="0 -0.03 0"/><mass value="0.5"/>
      <inertia ixx="0.0005" ixy="0" ixz="0" iyy="0.0005" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 -0.03 0"/><geometry><sphere radius="0.045"/></geometry></visual>
  </link>
  <link name="rear_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.06"/><mass value="0.8"/>
      <inertia ixx="0.004" ixy="0" ixz="0" iyy="0.004" iyz="0" izz="0.0005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.025 0.22"/></geometry></visual>
  </link>
  <link name="rear_right_shank">
    <inertial>
      <origin xyz="0 0 -0.12"/><mass value="0.35"/>
      <inertia ixx="0.0021" ixy="0" ixz="0" iyy="0.0021" iyz="0" izz="0.00005"/>
    </inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.011" length="0.2"/></geometry></visual>
    <visual><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></visual>
    <collision><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.022"/></geometry></collision>
    <contact><lateral_friction value="0.8"/></contact>
  </link>
  <joint name="rear_right_roll" type="revolute">
    <parent link="trunk"/><child link="rear_right_motor"/>
    <origin xyz="-0.18 -0.06 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="22" velocity="25"/>
  </joint>
  <joint name="rear_right_hip" type="revolute">
    <parent link="rear_right_motor"/><child link="rear_right_thigh"/>
    <origin xyz="0 -0.07 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="2.1" effort="22" velocity="25"/>
  </joint>
  <joint name="rear_right_knee" type="revolute">
    <parent link="rear_right_thigh"/><child link="rear_right_shank"/>
    <origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.75" effort="22" velocity="25"/>
  </joint>
</robot>
