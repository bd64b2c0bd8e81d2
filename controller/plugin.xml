<library path="guarded_controller">
  <class name="meta_agent_ros/GuardedController" type="meta_agent_ros::GuardedController"
         base_class_type="controller_interface::ChainableControllerInterface">
    <description>A forward controller that keeps the guard's limits, and brakes by itself.</description>
  </class>
</library>
