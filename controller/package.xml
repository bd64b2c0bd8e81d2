<?xml version="1.0"?>
<package format="3">
  <name>meta_agent_controller</name>
  <version>0.3.0</version>
  <description>The GuardedController of meta_agent_ros, for installs that colcon did not make</description>
  <maintainer email="maintainers@meta-agent-ros.example">meta_agent_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>

  <depend>controller_interface</depend>
  <depend>hardware_interface</depend>
  <depend>meta_agent_ros</depend>
  <depend>pluginlib</depend>
  <depend>rclcpp</depend>
  <depend>std_msgs</depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
