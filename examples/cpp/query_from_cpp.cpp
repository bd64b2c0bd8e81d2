// A node that prints the agent's records about a joint: query_from_cpp JOINT [--ros-args ...]
// It uses rcl, which the ROS wheels have too. With rclcpp the types and names are the same.
#include <rcl/error_handling.h>
#include <rcl/graph.h>
#include <rcl/rcl.h>

#include <chrono>
#include <iostream>
#include <meta_agent_ros/srv/query_experience.hpp>
#include <rosidl_typesupport_cpp/service_type_support.hpp>
#include <thread>

using Query = meta_agent_ros::srv::QueryExperience;

void require(bool holds, const char * cause)
{
  if (!holds) {
    std::cerr << cause << '\n';
    std::exit(1);
  }
}

void check(rcl_ret_t code) { require(code == RCL_RET_OK, rcl_get_error_string().str); }

template <typename Condition>
bool within_30_seconds(Condition condition)
{
  for (int tries = 0; tries < 3000; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

int main(int argc, char ** argv)
{
  require(argc > 1, "name a joint");
  auto context = rcl_get_zero_initialized_context();
  auto init = rcl_get_zero_initialized_init_options();
  check(rcl_init_options_init(&init, rcl_get_default_allocator()));
  check(rcl_init(argc, argv, &init, &context));
  auto node = rcl_get_zero_initialized_node();
  auto node_options = rcl_node_get_default_options();
  node_options.enable_rosout = false;
  check(rcl_node_init(&node, "query_from_cpp", "", &context, &node_options));

  auto client = rcl_get_zero_initialized_client();
  const auto options = rcl_client_get_default_options();
  const auto * type = rosidl_typesupport_cpp::get_service_type_support_handle<Query>();
  check(rcl_client_init(&client, &node, type, "agent/query_experience", &options));
  require(within_30_seconds([&] {
    bool available = false;
    check(rcl_service_server_is_available(&node, &client, &available));
    return available;
  }), "the agent is not running");

  Query::Request request;
  request.subject = argv[1];
  int64_t sequence = 0;
  check(rcl_send_request(&client, &request, &sequence));
  Query::Response response;
  rmw_request_id_t id;
  require(within_30_seconds([&] {
    return rcl_take_response(&client, &id, &response) == RCL_RET_OK;
  }), "the agent did not answer");
  require(response.success, response.message.c_str());
  for (const auto & record : response.records) {
    std::cout << record.outcome << ": " << record.summary << '\n';
  }

  check(rcl_client_fini(&client, &node));
  check(rcl_node_fini(&node));
  check(rcl_shutdown(&context));
}
