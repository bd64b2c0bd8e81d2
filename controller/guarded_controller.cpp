// The ros2_control side of the loop in core/: parameters, topics and interfaces.
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "controller_interface/chainable_controller_interface.hpp"
#include "core/loop.hpp"
#include "hardware_interface/component_parser.hpp"
#include "meta_agent_ros/msg/guard_limits.hpp"
#include "meta_agent_ros/msg/guard_status.hpp"
#include "meta_agent_ros/msg/guarded_model.hpp"
#include "meta_agent_ros/msg/guarded_state.hpp"
#include "meta_agent_ros/msg/guarded_step.hpp"
#include "pluginlib/class_list_macros.hpp"
#include "std_msgs/msg/bool.hpp"
#include "std_msgs/msg/float64_multi_array.hpp"

namespace meta_agent_ros
{

using controller_interface::CallbackReturn;
using controller_interface::InterfaceConfiguration;
using controller_interface::return_type;
using Names = std::vector<std::string>;

// Its callbacks share the node's default group, so only one of them writes to the loop at a time.
class GuardedController : public controller_interface::ChainableControllerInterface
{
public:
  CallbackReturn on_init() override
  {
    auto_declare<Names>("joints", {});
    auto_declare<Names>("command_joints", {});
    auto_declare<std::string>("interface_name", "");
    auto_declare<std::string>("guard", "guard");
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_configure(const rclcpp_lifecycle::State &) override
  {
    if (const std::string fault = read_parameters(); !fault.empty()) {
      RCLCPP_ERROR(get_node()->get_logger(), "%s", fault.c_str());
      return CallbackReturn::ERROR;
    }
    loop_ = std::make_unique<Loop>();
    subscribe();
    publisher_ = get_node()->create_publisher<msg::GuardedState>("~/guarded_state", 10);
    timer_ = get_node()->create_wall_timer(REPORT_PERIOD / 2, [this] { publish_reports(); });
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_cleanup(const rclcpp_lifecycle::State &) override
  {
    subscriptions_.clear();
    estop_subscriptions_.clear();
    estop_topic_.clear();
    timer_.reset();
    return CallbackReturn::SUCCESS;
  }

  InterfaceConfiguration command_interface_configuration() const override
  {
    return {controller_interface::interface_configuration_type::INDIVIDUAL, command_names_};
  }

  InterfaceConfiguration state_interface_configuration() const override
  {
    return {controller_interface::interface_configuration_type::INDIVIDUAL, state_names_};
  }

  CallbackReturn on_activate(const rclcpp_lifecycle::State &) override
  {
    std::fill(reference_interfaces_.begin(), reference_interfaces_.end(), NAN);
    measured_ = {};
    measured_.position.fill(NAN);
    measured_.effort.fill(NAN);
    loop_->activate(interface_, 1.0 / std::max(get_update_rate(), 1U));
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_deactivate(const rclcpp_lifecycle::State &) override
  {
    // Nothing would ever end a velocity that is left behind.
    const bool stopped = interface_ != Interface::VELOCITY || write(Vector{});
    return stopped ? CallbackReturn::SUCCESS : CallbackReturn::ERROR;
  }

protected:
  std::vector<hardware_interface::CommandInterface> on_export_reference_interfaces() override
  {
    reference_interfaces_.assign(joints_.size(), NAN);
    std::vector<hardware_interface::CommandInterface> exported;
    for (std::size_t i = 0; i < joints_.size(); ++i) {
      const std::string prefix = std::string(get_node()->get_name()) + "/" + joints_[i];
      exported.emplace_back(prefix, interface_name_, &reference_interfaces_[i]);
    }
    return exported;
  }

  return_type update_reference_from_subscribers(
    const rclcpp::Time &, const rclcpp::Duration &) override
  {
    return return_type::OK;
  }

  return_type update_and_write_commands(
    const rclcpp::Time & time, const rclcpp::Duration & period) override
  {
    for (std::size_t i = 0; i < state_interfaces_.size(); ++i) {
      *state_places_[i] = state_interfaces_[i].get_optional().value_or(NAN);
    }
    Vector chained{};
    for (std::size_t i = 0; i < joints_.size(); ++i) {
      measured_.command[i] = command_interfaces_[i].get_optional().value_or(NAN);
      chained[i] = reference_interfaces_[i];
    }
    // A write that fails is made good by the next. An error would deactivate us in mid-motion.
    write(loop_->update(measured_, is_in_chained_mode() ? &chained : nullptr, period.seconds()));
    unreported_ += std::chrono::nanoseconds(period.nanoseconds());
    if (unreported_ >= REPORT_PERIOD) {
      unreported_ = {};
      reports_.push({time.nanoseconds(), loop_->take_report()});
    }
    return return_type::OK;
  }

private:
  static constexpr std::chrono::milliseconds REPORT_PERIOD{20};

  // Returns what is wrong with them, if anything.
  std::string read_parameters()
  {
    joints_ = get_node()->get_parameter("joints").as_string_array();
    interface_name_ = get_node()->get_parameter("interface_name").as_string();
    Names commanded = get_node()->get_parameter("command_joints").as_string_array();
    commanded = commanded.empty() ? joints_ : commanded;
    if (joints_.empty() || joints_.size() > MAX_JOINTS || commanded.size() != joints_.size()) {
      return "give 1 to " + std::to_string(MAX_JOINTS) + " joints, and no or as many command_joints";
    }
    const Names kinds = {"position", "velocity", "effort"};
    const auto kind = std::find(kinds.begin(), kinds.end(), interface_name_);
    if (kind == kinds.end()) {
      return "interface_name must be position, velocity or effort";
    }
    interface_ = static_cast<Interface>(kind - kinds.begin());
    const Names offered = hardware_states();
    command_names_ = state_names_ = {};
    state_places_.clear();
    for (std::size_t i = 0; i < joints_.size(); ++i) {
      command_names_.push_back(commanded[i] + "/" + interface_name_);
      const auto read = [&](const char * quantity, Vector & place, bool needed, bool wanted) {
        const std::string name = joints_[i] + "/" + quantity;
        if (needed || (wanted && std::count(offered.begin(), offered.end(), name))) {
          state_names_.push_back(name);
          state_places_.push_back(&place[i]);
        }
      };
      read("position", measured_.position, interface_ != Interface::VELOCITY, true);
      read("velocity", measured_.velocity, interface_ == Interface::EFFORT, true);
      read("effort", measured_.effort, false, interface_ == Interface::EFFORT);
    }
    return "";
  }

  // To claim a state that the hardware lacks would fail the activation.
  Names hardware_states() const
  {
    Names names;
    for (const auto & hardware :
         hardware_interface::parse_control_resources_from_urdf(get_robot_description())) {
      for (const auto & joint : hardware.joints) {
        for (const auto & state : joint.state_interfaces) {
          names.push_back(joint.name + "/" + state.name);
        }
      }
    }
    return names;
  }

  template <typename Message, typename Callback>
  rclcpp::SubscriptionBase::SharedPtr listen(
    const std::string & topic, const rclcpp::QoS & qos, Callback callback)
  {
    return get_node()->create_subscription<Message>(topic, qos, callback);
  }

  void subscribe()
  {
    using Command = std_msgs::msg::Float64MultiArray;
    const std::string guard = get_node()->get_parameter("guard").as_string();
    const auto latched = rclcpp::QoS(1).transient_local();
    subscriptions_ = {
      listen<msg::GuardLimits>(
        guard + "/limits", latched, [this](const msg::GuardLimits & m) { take_limits(m); }),
      listen<msg::GuardStatus>(
        guard + "/status", latched,
        [this](const msg::GuardStatus & m) {
          if (!m.shadow) {
            loop_->latched = !m.stop_reason.empty();
          }
        }),
      // A step that has to be sent again would hold up the newer ones.
      listen<msg::GuardedStep>(
        "~/steps", rclcpp::QoS(64).best_effort(),
        [this](const msg::GuardedStep & m) { take_step(m); }),
      listen<msg::GuardedModel>(
        "~/model", rclcpp::QoS(1).best_effort(),
        [this](const msg::GuardedModel & m) { take_model(m); }),
      listen<Command>(
        "~/commands", rclcpp::SystemDefaultsQoS(),
        [this](const Command & m) { loop_->new_command.put(vector_of(m.data)); }),
    };
  }

  // One of the wrong length is all NaN, which the loop refuses and reports.
  Vector vector_of(const std::vector<double> & values) const
  {
    Vector vector{};
    vector.fill(NAN);
    if (values.size() == joints_.size()) {
      std::copy(values.begin(), values.end(), vector.begin());
    }
    return vector;
  }

  Matrix matrix_of(const std::vector<double> & values) const
  {
    const std::size_t count = joints_.size();
    Matrix matrix{};
    for (std::size_t i = 0; i < count * count; ++i) {
      matrix[i / count][i % count] = values.size() == count * count ? values[i] : NAN;
    }
    return matrix;
  }

  void take_step(const msg::GuardedStep & step)
  {
    const auto & velocities = interface_ == Interface::VELOCITY ? step.values : step.velocities;
    loop_->new_steps.push(
      {step.stamp.sec + step.stamp.nanosec * 1e-9, step.period, step.time_to_rest,
       vector_of(step.values), vector_of(velocities)});
  }

  void take_model(const msg::GuardedModel & model)
  {
    loop_->new_model.put(
      {vector_of(model.positions), vector_of(model.weights), vector_of(model.motion_loads),
       matrix_of(model.weight_slopes), matrix_of(model.inertia), matrix_of(model.inverse_inertia)});
  }

  void take_limits(const msg::GuardLimits & message)
  {
    Limits limits{{}, joints_.size(), message.command_timeout};
    for (std::size_t i = 0; i < joints_.size(); ++i) {
      for (const auto & j : message.joints) {
        if (j.name == joints_[i]) {
          limits.joints[i] = {
            j.min_position, j.max_position, j.max_velocity, j.max_acceleration, j.braking,
            j.max_effort, j.hold_kp, j.hold_kd, j.path_tolerance, j.max_deviation,
            j.gravity_compensated};
        }
      }
      if (!limits.joints[i].suit(interface_)) {
        RCLCPP_ERROR(
          get_node()->get_logger(), "%s lacks a limit or its hold gains in the guard's profile",
          joints_[i].c_str());
      }
    }
    profile_hash_ = message.profile_hash;
    loop_->new_limits.put(limits);
    listen_to_estop(message.estop_topic);
  }

  void listen_to_estop(const std::string & topic)
  {
    if (topic == estop_topic_) {
      return;
    }
    estop_topic_ = topic;
    estop_subscriptions_.clear();
    loop_->estop = false;
    const auto take = [this](const std_msgs::msg::Bool & pressed) { loop_->estop = pressed.data; };
    // The first matches any publisher, and the second hears what was latched before.
    for (const auto & qos : {rclcpp::QoS(10).best_effort(), rclcpp::QoS(1).transient_local()}) {
      if (!topic.empty()) {
        estop_subscriptions_.push_back(listen<std_msgs::msg::Bool>(topic, qos, take));
      }
    }
  }

  bool write(const Vector & commands)
  {
    bool written = true;
    for (std::size_t i = 0; i < command_interfaces_.size(); ++i) {
      written &= std::isnan(commands[i]) || command_interfaces_[i].set_value(commands[i]);
    }
    return written;
  }

  void publish_reports()
  {
    for (; reports_.front(); reports_.pop()) {
      const auto & [nanoseconds, report] = *reports_.front();
      const auto count = static_cast<std::ptrdiff_t>(joints_.size());
      const Reference & reference = report.reference;
      msg::GuardedState state;
      state.stamp = rclcpp::Time(nanoseconds);
      state.profile_hash = profile_hash_;
      state.mode = static_cast<std::uint8_t>(report.mode);
      state.stopped = report.stopped;
      state.joint_names = joints_;
      state.positions.assign(reference.position.begin(), reference.position.begin() + count);
      state.velocities.assign(reference.velocity.begin(), reference.velocity.begin() + count);
      state.limited.assign(report.limited.begin(), report.limited.begin() + count);
      state.refused_steps = report.refused_steps;
      publisher_->publish(state);
    }
  }

  Names joints_, command_names_, state_names_;
  std::string interface_name_, estop_topic_, profile_hash_;
  Interface interface_ = Interface::POSITION;
  std::unique_ptr<Loop> loop_;
  Measured measured_;
  std::vector<double *> state_places_;  // in `measured_`, for each of `state_names_`
  std::chrono::nanoseconds unreported_{};
  Queue<std::pair<std::int64_t, Report>, 16> reports_;
  std::vector<rclcpp::SubscriptionBase::SharedPtr> subscriptions_, estop_subscriptions_;
  rclcpp::Publisher<msg::GuardedState>::SharedPtr publisher_;
  rclcpp::TimerBase::SharedPtr timer_;
};

}  // namespace meta_agent_ros

PLUGINLIB_EXPORT_CLASS(
  meta_agent_ros::GuardedController, controller_interface::ChainableControllerInterface)
