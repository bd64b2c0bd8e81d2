cmake_minimum_required(VERSION 3.21)
project(meta_agent_ros)

option(INTERFACES_ONLY "Build the messages alone, for a package that pip has installed" OFF)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(trajectory_msgs REQUIRED)

set(interfaces_dir "${CMAKE_CURRENT_SOURCE_DIR}/interfaces")
file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${interfaces_dir}"
  interfaces/msg/*.msg interfaces/srv/*.srv interfaces/action/*.action)
list(TRANSFORM interfaces PREPEND "${interfaces_dir}:")
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces sensor_msgs std_msgs trajectory_msgs)
ament_export_dependencies(rosidl_default_runtime)

if(INTERFACES_ONLY)
  # Most of the build goes on reading the same headers for each interface, so read them once.
  # The other generators' files cannot be joined.
  foreach(suffix IN ITEMS generator_py typesupport_c typesupport_cpp typesupport_fastrtps_c
      typesupport_fastrtps_cpp typesupport_introspection_c)
    if(TARGET ${PROJECT_NAME}__rosidl_${suffix})
      set_target_properties(${PROJECT_NAME}__rosidl_${suffix} PROPERTIES
        UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
      target_compile_options(${PROJECT_NAME}__rosidl_${suffix} PRIVATE -w)
    endif()
  endforeach()
else()
  # rosidl installs an empty __init__.py here. Ours must replace it, and CMake skips a file whose
  # time stamp is close to that of the installed one.
  ament_get_python_install_dir(python_dir)
  set(init "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${python_dir}/${PROJECT_NAME}/__init__.py")
  install(CODE "file(REMOVE \"${init}\")")
  install(CODE "file(COPY \"${CMAKE_CURRENT_SOURCE_DIR}/${PROJECT_NAME}\"
    DESTINATION \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${python_dir}\" PATTERN __pycache__ EXCLUDE)")
  install(DIRECTORY bench_hardware config hardware_profiles launch DESTINATION share/${PROJECT_NAME}
    PATTERN __pycache__ EXCLUDE)
  install(FILES interfaces/ros_wheels.cmake DESTINATION share/${PROJECT_NAME}/interfaces)
  install(PROGRAMS nodes/meta-agent DESTINATION bin)

  find_package(controller_interface QUIET)
  if(controller_interface_FOUND)
    rosidl_get_typesupport_target(messages ${PROJECT_NAME} rosidl_typesupport_cpp)
    include(controller/target.cmake)
  else()
    message(STATUS "ros2_control is not installed, so GuardedController is not built")
  endif()
endif()
# A wheel has put these in place already, and has no nodes folder.
install(PROGRAMS nodes/agent nodes/guard nodes/sim DESTINATION lib/${PROJECT_NAME} OPTIONAL)

# rosidl exports numpy's include folder, which CMake refuses if it lies in our own .venv.
set(target ${PROJECT_NAME}__rosidl_generator_py)
get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
if(folders)
  list(TRANSFORM folders REPLACE "^(/.*)$" "$<BUILD_INTERFACE:\\1>")
  set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${folders}")
endif()

include(interfaces/ros_wheels.cmake)
ament_package(CONFIG_EXTRAS interfaces/ros_wheels.cmake)
