// A /clock that moves on only when the control loop has run. If the machine stalls, then so does
// the arm, and the stall stays out of what is measured.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <limits>
#include <mutex>
#include <thread>

#include "rclcpp/rclcpp.hpp"
#include "rosgraph_msgs/msg/clock.hpp"
#include "std_msgs/msg/int64.hpp"

namespace meta_agent_bench
{

class SteppedClock
{
public:
  explicit SteppedClock(std::chrono::nanoseconds period)
  : period_(period),
    node_(std::make_shared<rclcpp::Node>(
      "bench_clock", rclcpp::NodeOptions().use_global_arguments(false))),
    publisher_(node_->create_publisher<rosgraph_msgs::msg::Clock>("/clock", 1)),
    // The clock waits at this time, so that a command can be given in a known cycle.
    run_until_subscription_(node_->create_subscription<std_msgs::msg::Int64>(
      "/bench_clock/run_until", 1,
      [this](const std_msgs::msg::Int64 & nanoseconds) { run_until_ = nanoseconds.data; })),
    thread_([this] { run(); })
  {
  }

  ~SteppedClock()
  {
    ending_ = true;
    thread_.join();
  }

  void cycle_done(const rclcpp::Time & time)
  {
    {
      std::lock_guard lock(mutex_);
      done_ = time.nanoseconds();
    }
    cycled_.notify_one();
  }

private:
  static constexpr int64_t NO_CYCLE_YET = -1;
  static constexpr int64_t FIRST_TIME = 1'000'000'000;
  static constexpr std::chrono::milliseconds REPEAT_AFTER{5};

  void run()
  {
    rclcpp::executors::SingleThreadedExecutor executor;
    executor.add_node(node_);
    rosgraph_msgs::msg::Clock message;
    auto due = std::chrono::steady_clock::now();
    int64_t now = FIRST_TIME, stepped_to = FIRST_TIME;
    for (int looks = 0; !ending_ && rclcpp::ok(); ++looks) {
      if (looks % 10 == 0) {
        executor.spin_some();
      }
      message.clock = rclcpp::Time(now);
      publisher_->publish(message);
      std::unique_lock lock(mutex_);
      const bool ran = cycled_.wait_for(lock, REPEAT_AFTER, [&] { return done_ >= stepped_to; });
      // The manager starts its loop only once it has seen the clock move.
      const bool may_step = (ran || done_ == NO_CYCLE_YET) && now < run_until_;
      lock.unlock();
      due = std::max(due + period_, std::chrono::steady_clock::now());
      std::this_thread::sleep_until(due);
      if (may_step) {
        stepped_to = now += period_.count();
      } else if (!ran) {
        // A time may be lost, or come just as the loop goes to sleep. Only a later one wakes it.
        now += 1;
      }
    }
  }

  const std::chrono::nanoseconds period_;
  std::atomic<bool> ending_{false};
  int64_t run_until_ = std::numeric_limits<int64_t>::max();
  int64_t done_ = NO_CYCLE_YET;
  std::mutex mutex_;
  std::condition_variable cycled_;
  rclcpp::Node::SharedPtr node_;
  rclcpp::Publisher<rosgraph_msgs::msg::Clock>::SharedPtr publisher_;
  rclcpp::Subscription<std_msgs::msg::Int64>::SharedPtr run_until_subscription_;
  std::thread thread_;
};

}  // namespace meta_agent_bench
