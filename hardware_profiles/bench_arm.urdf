<?xml version="1.0"?>
<!-- A made-up three-axis bench arm, for the demo and the tests. -->
<robot name="bench_arm">
  <link name="base_link"/>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.05"/>
      <mass value="1.5"/>
      <inertia ixx="0.004" iyy="0.004" izz="0.003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.17 0 0"/>
      <mass value="1.6"/>
      <inertia ixx="0.001" iyy="0.017" izz="0.017" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.15 0 0"/>
      <mass value="1.0"/>
      <inertia ixx="0.0006" iyy="0.008" izz="0.008" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="tool"/>
  <joint name="waist" type="revolute">
    <parent link="base_link"/>
    <child link="turret"/>
    <origin xyz="0 0 0.6"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.97" upper="2.97" effort="40" velocity="3.15"/>
    <dynamics damping="0.4" friction="0.15"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.1"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.1" upper="2.1" effort="60" velocity="3.15"/>
    <dynamics damping="0.4" friction="0.15"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.35 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.97" upper="2.97" effort="40" velocity="3.15"/>
    <dynamics damping="0.4" friction="0.15"/>
  </joint>
  <joint name="flange" type="fixed">
    <parent link="forearm"/>
    <child link="tool"/>
    <origin xyz="0.3 0 0"/>
  </joint>
</robot>
