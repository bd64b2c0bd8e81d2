# The ROS wheels export paths of the machine that built them, which CMake refuses. With a real ROS
# install every path exists, and this changes nothing.
function(meta_agent_ros_drop_missing_paths)
  get_directory_property(targets IMPORTED_TARGETS)
  foreach(target IN LISTS targets)
    foreach(property IN ITEMS
        INTERFACE_INCLUDE_DIRECTORIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES INTERFACE_LINK_LIBRARIES)
      get_target_property(entries ${target} ${property})
      if(entries)
        foreach(entry IN LISTS entries)
          if(IS_ABSOLUTE "${entry}" AND NOT EXISTS "${entry}")
            list(REMOVE_ITEM entries "${entry}")
          endif()
        endforeach()
        set_property(TARGET ${target} PROPERTY ${property} "${entries}")
      endif()
    endforeach()
  endforeach()
endfunction()

cmake_language(DEFER CALL meta_agent_ros_drop_missing_paths)
