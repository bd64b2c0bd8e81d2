<library path="bench_arm">
  <class name="meta_agent_bench/BenchArm" type="meta_agent_bench::BenchArm"
         base_class_type="hardware_interface::SystemInterface">
    <description>A MuJoCo arm with drives, encoders and a record of its true motion.</description>
  </class>
</library>
