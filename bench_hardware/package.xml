<?xml version="1.0"?>
<package format="3">
  <name>meta_agent_bench</name>
  <version>0.3.0</version>
  <description>A physical arm behind the real controller_manager, for testing meta_agent_ros</description>
  <maintainer email="maintainers@meta-agent-ros.example">meta_agent_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>

  <depend>hardware_interface</depend>
  <depend>pluginlib</depend>
  <depend>rclcpp</depend>
  <depend>rosgraph_msgs</depend>
  <depend>std_msgs</depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
