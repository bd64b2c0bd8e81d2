# The bench's hardware plugin. `meta-agent bringup --bench` builds it on first use, against the
# ros2_control that is installed and the MuJoCo of this Python environment.
cmake_minimum_required(VERSION 3.21)
project(meta_agent_bench LANGUAGES C CXX)

find_package(ament_cmake REQUIRED)
find_package(hardware_interface REQUIRED)
find_package(pluginlib REQUIRED)
find_package(rclcpp REQUIRED)
find_package(rosgraph_msgs REQUIRED)
find_package(std_msgs REQUIRED)

add_library(bench_arm SHARED bench_arm.cpp)
target_compile_features(bench_arm PRIVATE cxx_std_17)
# The form of plugin that every Jazzy release loads is deprecated in the later ones.
target_compile_options(bench_arm PRIVATE -Wall -Wno-deprecated-declarations)
target_include_directories(bench_arm SYSTEM PRIVATE "${MUJOCO_INCLUDE_DIR}")
target_link_libraries(bench_arm PRIVATE
  hardware_interface::hardware_interface pluginlib::pluginlib rclcpp::rclcpp
  ${rosgraph_msgs_TARGETS} ${std_msgs_TARGETS} "${MUJOCO_LIBRARY}")
set_target_properties(bench_arm PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS bench_arm LIBRARY DESTINATION lib)
pluginlib_export_plugin_description_file(hardware_interface plugin.xml)

include(../interfaces/ros_wheels.cmake)
ament_package()
