# The controller's library. `messages` names the targets that hold our C++ messages.
find_package(controller_interface REQUIRED)
find_package(hardware_interface REQUIRED)
find_package(pluginlib REQUIRED)
find_package(rclcpp REQUIRED)
find_package(std_msgs REQUIRED)

add_library(guarded_controller SHARED "${CMAKE_CURRENT_LIST_DIR}/guarded_controller.cpp")
target_compile_features(guarded_controller PRIVATE cxx_std_17)
# It runs in the control loop, so it is optimised even where colcon is given no build type.
# The way to export references that every Jazzy release has is deprecated in the later ones.
target_compile_options(guarded_controller PRIVATE
  $<$<CONFIG:>:-O2> -Wall -Wextra -Wno-deprecated-declarations)
target_link_libraries(guarded_controller PRIVATE
  controller_interface::controller_interface hardware_interface::hardware_interface
  pluginlib::pluginlib rclcpp::rclcpp ${std_msgs_TARGETS} ${messages})
install(TARGETS guarded_controller LIBRARY DESTINATION lib)
file(RELATIVE_PATH description
  "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_LIST_DIR}/plugin.xml")
pluginlib_export_plugin_description_file(controller_interface "${description}")
