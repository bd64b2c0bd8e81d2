# The controller alone, for an install that pip made. colcon builds it with the main package.
cmake_minimum_required(VERSION 3.21)
project(meta_agent_controller LANGUAGES C CXX)

find_package(ament_cmake REQUIRED)
find_package(meta_agent_ros REQUIRED)

set(messages meta_agent_ros::meta_agent_ros__rosidl_typesupport_cpp)
include(target.cmake)

include(../interfaces/ros_wheels.cmake)
ament_package()
