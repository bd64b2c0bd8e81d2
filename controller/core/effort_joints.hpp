// Bounds a joint's effort so that its measured motion keeps the limits. It needs no model.
#pragma once

#include "limits.hpp"

namespace meta_agent_ros
{

// The effort that does not accelerate the joint is its load: weight, friction and contact. That
// is estimated all the time, and a command may differ from it only by what the limits allow.
class EffortJoint
{
public:
  static constexpr double SHARE = 0.85;     // of its braking, for a stop: feedback overshoots
  static constexpr double REACTION = 0.15;  // seconds that it needs to turn to braking
  static constexpr double MARGIN = 10;      // tolerances from a range's end, since a hold sags

  void start(double load, double velocity)
  {
    effort_ = mean_effort_ = held_load_ = load;
    mean_velocity_ = velocity;
    rested_ = 0;
  }

  // The estimate follows a coupled arm's inertia too slowly. So an effort that a model has cleared
  // passes whole, unless the joint is seen at a limit.
  double pass(
    double wanted, bool is_modelled, double position, double velocity, const JointLimits & joint,
    std::uint8_t & limited)
  {
    const double deceleration = PASSING_SHARE * joint.braking;
    const double window = deceleration * FILTER_TIME;
    const double fastest = SPEED_SHARE * joint.velocity;
    held_load_ = mean_effort_ - gain(joint) * (velocity - mean_velocity_);
    double bounded = wanted;
    for (const double way : {1.0, -1.0}) {
      const double room =
        (way > 0 ? joint.high - position : position - joint.low) - MARGIN * joint.tolerance;
      // Past the margin the allowed speed turns negative, which brings the joint back.
      const double stopping = room > 0 ? stopping_speed(room, deceleration, REACTION)
                                       : std::max(room / REACTION, -window);
      const double spare = APPROACH * (std::min(stopping, fastest) - way * velocity);
      const bool is_calm = way * (velocity - mean_velocity_) < joint.acceleration * FILTER_TIME;
      if (is_modelled && is_calm && spare >= window) {
        continue;
      }
      const double most = gain(joint) * std::clamp(spare, -window, window);
      if (way * (bounded - held_load_) > most) {
        bounded = held_load_ + way * most;
        limited |= spare >= window ? ACCELERATION : stopping < fastest ? RANGE : VELOCITY;
      }
    }
    return apply(bounded, joint, limited);
  }

  // A spring and damper about the load as it was when the last command passed.
  double hold(
    double error, double velocity_error, const JointLimits & joint, std::uint8_t & limited)
  {
    return apply(held_load_ + joint.kp * error + joint.kd * velocity_error, joint, limited);
  }

  // How far to move the hold, so that a hand can take a resting joint away and leave it there.
  // The error that it came to rest with carries its load, and is kept.
  double give_way(double error, bool may, const JointLimits & joint, double period)
  {
    if (!may || rested_ < REST_TIME) {
      rested_ = may && std::abs(mean_velocity_) < CRAWL * joint.velocity ? rested_ + period : 0;
      sag_ = error;
    }
    const double slack = MARGIN * joint.tolerance;
    return std::clamp(error, sag_ - slack, sag_ + slack) - error;
  }

  // With no measurement, feedback would push without end.
  double load(const JointLimits & joint, std::uint8_t & limited)
  {
    return apply(held_load_, joint, limited);
  }

  void observe(double velocity, double period)
  {
    const double weight = period / (period + FILTER_TIME);
    mean_effort_ += weight * (effort_ - mean_effort_);
    mean_velocity_ += weight * (velocity - mean_velocity_);
  }

private:
  static constexpr double FILTER_TIME = 0.02;
  static constexpr double REST_TIME = 0.5;
  static constexpr double PASSING_SHARE = 0.65;  // of its braking: a reversal overshoots most
  static constexpr double SPEED_SHARE = 0.9;
  static constexpr double APPROACH = 0.3;  // eases the joint into its highest speed

  // In all, `pass` feeds back no more velocity than the hold does, so it is stable where that is.
  static double gain(const JointLimits & joint) { return joint.kd / (1 + APPROACH); }

  double apply(double effort, const JointLimits & joint, std::uint8_t & limited)
  {
    effort_ = std::clamp(effort, -joint.effort, joint.effort);
    limited |= effort_ != effort ? EFFORT : 0;
    return effort_;
  }

  double effort_ = 0, mean_effort_ = 0, mean_velocity_ = 0, held_load_ = 0, sag_ = 0, rested_ = 0;
};

}  // namespace meta_agent_ros
