cmake_minimum_required(VERSION 3.21)
project(query_from_cpp CXX C)

set(CMAKE_CXX_STANDARD 17)
find_package(meta_agent_ros REQUIRED)
find_package(rcl REQUIRED)

add_executable(query_from_cpp query_from_cpp.cpp)
# The rcl of the ROS wheels pulls in the messages' Python bindings, and those need Python.
find_package(Python3 REQUIRED COMPONENTS Interpreter Development)
target_link_libraries(query_from_cpp Python3::Python)
target_link_options(query_from_cpp PRIVATE LINKER:--no-as-needed)
target_link_libraries(query_from_cpp rcl::rcl meta_agent_ros::meta_agent_ros__rosidl_typesupport_cpp)
