<robot name="servo">
  <link name="stand"/>
  <link name="arm">
    <inertial>
      <origin xyz="0 0 -0.1"/>
      <mass value="0.49"/>
      <inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="horn" type="continuous">
    <parent link="stand"/>
    <child link="arm"/>
    <axis xyz="0 1 0"/>
  </joint>
</robot>
