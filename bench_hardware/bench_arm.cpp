// A ros2_control hardware plugin: a MuJoCo arm with drives, encoders and a record of its true
// motion. It has no end stops, so that a limit passed shows in that record.
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <fstream>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "hardware_interface/system_interface.hpp"
#include "pluginlib/class_list_macros.hpp"
#include "stepped_clock.hpp"

namespace meta_agent_bench
{

using hardware_interface::CallbackReturn;
using hardware_interface::return_type;

enum Quantity { POSITION, VELOCITY, EFFORT };
const std::array<std::string, 3> INTERFACES = {"position", "velocity", "effort"};

// A drive is a PI velocity loop inside a P position loop. These are in rad/s.
constexpr double VELOCITY_BANDWIDTH = 200.0;
constexpr double INTEGRAL_CORNER = 30.0;
constexpr double POSITION_BANDWIDTH = 50.0;

struct Joint
{
  std::string name;
  int motor = 0;  // its coordinate in the model; with backlash, the play is the next
  bool has_backlash = false;
  double max_effort = 0, encoder_count = 0, velocity_filter = 0;
  double position_noise = 0, velocity_noise = 0;

  std::array<double, 3> state{}, command{NAN, NAN, NAN};
  std::set<Quantity> claimed;
  double braked_at = 0;  // where the drive holds it while no controller commands it
  double integral = 0;
  std::deque<std::array<double, 2>> unread;  // positions and velocities on their way

  bool obeys(Quantity quantity) const
  {
    return claimed.count(quantity) && std::isfinite(command[quantity]);
  }
};

class BenchArm : public hardware_interface::SystemInterface
{
public:
  CallbackReturn on_init(const hardware_interface::HardwareInfo & info) override
  {
    if (SystemInterface::on_init(info) != CallbackReturn::SUCCESS) {
      return CallbackReturn::ERROR;
    }
    const auto & settings = info.hardware_parameters;
    model_.reset(mj_loadModel(settings.at("model").c_str(), nullptr));
    record_.open(settings.at("record"), std::ios::binary);
    if (!model_ || !record_) {
      RCLCPP_ERROR(rclcpp::get_logger("bench"), "cannot open the model or the record");
      return CallbackReturn::ERROR;
    }
    data_.reset(mj_makeData(model_.get()));
    random_.seed(std::stoul(settings.at("seed")));
    delay_steps_ = std::lround(std::stod(settings.at("delay")) / model_->opt.timestep);
    for (const auto & component : info.joints) {
      add_joint(component);
    }
    mj_forward(model_.get(), data_.get());
    for (auto & joint : joints_) {
      joint.integral = data_->qfrc_bias[joint.motor];
    }
    if (const auto period = std::stol(settings.at("clock_step"))) {
      clock_ = std::make_unique<SteppedClock>(std::chrono::nanoseconds(period));
    }
    return CallbackReturn::SUCCESS;
  }

  std::vector<hardware_interface::StateInterface> export_state_interfaces() override
  {
    return interfaces<hardware_interface::StateInterface>(&Joint::state);
  }

  std::vector<hardware_interface::CommandInterface> export_command_interfaces() override
  {
    return interfaces<hardware_interface::CommandInterface>(&Joint::command);
  }

  return_type perform_command_mode_switch(
    const std::vector<std::string> & started, const std::vector<std::string> & stopped) override
  {
    for (auto & joint : joints_) {
      for (const auto quantity : {POSITION, VELOCITY, EFFORT}) {
        const auto name = joint.name + "/" + INTERFACES[quantity];
        if (std::count(stopped.begin(), stopped.end(), name)) {
          joint.claimed.erase(quantity);
          joint.braked_at = data_->qpos[joint.motor];
          joint.integral = data_->qfrc_bias[joint.motor];
        }
        if (std::count(started.begin(), started.end(), name)) {
          joint.claimed.insert(quantity);
          joint.command[quantity] = NAN;
        }
      }
    }
    return return_type::OK;
  }

  return_type read(const rclcpp::Time &, const rclcpp::Duration & period) override
  {
    // The last command has acted for as long as this cycle took to come.
    unsimulated_ += period.seconds();
    for (; unsimulated_ > model_->opt.timestep / 2; unsimulated_ -= model_->opt.timestep) {
      step();
    }
    for (auto & joint : joints_) {
      read_encoder(joint, period.seconds());
    }
    return return_type::OK;
  }

  return_type write(const rclcpp::Time & time, const rclcpp::Duration &) override
  {
    // One row of doubles. meta_agent_ros/ros/bench/record.py names the columns.
    std::vector<double> row = {time.seconds(), data_->time};
    for (const auto & joint : joints_) {
      for (const double * table : {data_->qpos, data_->qvel}) {
        row.push_back(table[joint.motor] + (joint.has_backlash ? table[joint.motor + 1] : 0.0));
      }
      row.insert(row.end(), {joint.state[EFFORT], joint.state[POSITION], joint.state[VELOCITY]});
      for (const auto quantity : {POSITION, VELOCITY, EFFORT}) {
        row.push_back(joint.obeys(quantity) ? joint.command[quantity] : NAN);
      }
    }
    record_.write(reinterpret_cast<const char *>(row.data()), row.size() * sizeof(double)).flush();
    if (clock_) {
      clock_->cycle_done(time);
    }
    return return_type::OK;
  }

private:
  void add_joint(const hardware_interface::ComponentInfo & component)
  {
    const auto number = [&](const char * key) { return std::stod(component.parameters.at(key)); };
    Joint joint;
    joint.name = component.name;
    joint.motor = model_->jnt_dofadr[mj_name2id(model_.get(), mjOBJ_JOINT, joint.name.c_str())];
    joint.has_backlash = number("backlash") > 0;
    joint.max_effort = number("max_effort");
    joint.encoder_count = number("encoder_count");
    joint.velocity_filter = number("velocity_filter");
    joint.position_noise = number("position_noise");
    joint.velocity_noise = number("velocity_noise");
    joint.state[POSITION] = joint.braked_at = data_->qpos[joint.motor] = number("position");
    joint.unread.push_back({joint.braked_at, 0.0});
    joints_.push_back(joint);
  }

  template <typename Interface>
  std::vector<Interface> interfaces(std::array<double, 3> Joint::*values)
  {
    std::vector<Interface> all;
    for (auto & joint : joints_) {
      for (const auto quantity : {POSITION, VELOCITY, EFFORT}) {
        all.emplace_back(joint.name, INTERFACES[quantity], &(joint.*values)[quantity]);
      }
    }
    return all;
  }

  void step()
  {
    for (auto & joint : joints_) {
      const double effort = joint.obeys(EFFORT) ? joint.command[EFFORT] : drive_effort(joint);
      joint.state[EFFORT] = std::clamp(effort, -joint.max_effort, joint.max_effort);
      data_->qfrc_applied[joint.motor] = joint.state[EFFORT];
    }
    mj_step(model_.get(), data_.get());
    for (auto & joint : joints_) {
      joint.unread.push_back({data_->qpos[joint.motor], data_->qvel[joint.motor]});
      if (joint.unread.size() > delay_steps_ + 1) {
        joint.unread.pop_front();
      }
    }
  }

  double drive_effort(Joint & joint)
  {
    double velocity = joint.obeys(VELOCITY) ? joint.command[VELOCITY] : 0.0;
    if (joint.obeys(POSITION) || !joint.obeys(VELOCITY)) {
      const double target = joint.obeys(POSITION) ? joint.command[POSITION] : joint.braked_at;
      velocity += POSITION_BANDWIDTH * (target - data_->qpos[joint.motor]);
    }
    // Like a real drive, it is tuned for one inertia: the joint's at the model's zero pose.
    const double gain = VELOCITY_BANDWIDTH / model_->dof_invweight0[joint.motor];
    const double proportional = gain * (velocity - data_->qvel[joint.motor]);
    if (std::abs(proportional + joint.integral) < joint.max_effort) {
      joint.integral += INTEGRAL_CORNER * proportional * model_->opt.timestep;
    }
    return proportional + joint.integral;
  }

  void read_encoder(Joint & joint, double period)
  {
    auto [position, velocity] = joint.unread.front();
    position += joint.position_noise * noise_(random_);
    velocity += joint.velocity_noise * noise_(random_);
    if (joint.encoder_count > 0 && period > 0) {
      position = std::round(position / joint.encoder_count) * joint.encoder_count;
      const double difference = (position - joint.state[POSITION]) / period;
      velocity = joint.state[VELOCITY];
      velocity += (difference - velocity) * period / (period + joint.velocity_filter);
    }
    joint.state[POSITION] = position;
    joint.state[VELOCITY] = velocity;
  }

  std::unique_ptr<mjModel, decltype(&mj_deleteModel)> model_{nullptr, mj_deleteModel};
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data_{nullptr, mj_deleteData};
  std::vector<Joint> joints_;
  size_t delay_steps_ = 0;
  double unsimulated_ = 0;
  std::mt19937 random_;
  std::normal_distribution<double> noise_;
  std::ofstream record_;
  std::unique_ptr<SteppedClock> clock_;
};

}  // namespace meta_agent_bench

PLUGINLIB_EXPORT_CLASS(meta_agent_bench::BenchArm, hardware_interface::SystemInterface)
