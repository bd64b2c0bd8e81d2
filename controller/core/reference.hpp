// The motion that the loop commands. It changes only here, and only within the limits.
#pragma once

#include "limits.hpp"

namespace meta_agent_ros
{

// What a commander wants in this cycle. The default is to come to rest.
struct Target
{
  Vector position{}, velocity{}, acceleration{};
  bool has_position = false;
  bool is_checked = false;  // by the guard, so it may use the whole of each limit
};

struct Reference
{
  static constexpr double CLOSING_TIME = 0.02;  // of a small gap to the target
  static constexpr double OVER_BRAKING = 1.15;
  static constexpr double OVERRUN = 0.01;  // seconds at speed past a way to rest, which is checked

  Vector position{}, velocity{};

  // One cycle towards `target`. All joints are limited by one factor, which keeps the direction,
  // and each keeps room to brake `reaction` seconds from now.
  void advance(
    const Target & target, const Limits & limits, double reaction, double period, Flags & limited)
  {
    const Vector wanted = wanted_velocity(target, limits, period, limited);
    // The target's own acceleration comes first, and catching up gets what is left. Otherwise one
    // joint that catches up would hold the others back, and all would leave the checked way.
    Vector planned{};
    double share = 1, excess = 1;
    for (std::size_t i = 0; i < limits.count; ++i) {
      excess = std::max(excess, std::abs(target.acceleration[i]) / limits.joints[i].acceleration);
    }
    for (std::size_t i = 0; i < limits.count; ++i) {
      const double full = limits.joints[i].acceleration;
      // The braking is less than its usual share where the motor cannot give the stated limit.
      const double own = std::min(ACCELERATION_SHARE * full, OVER_BRAKING * limits.joints[i].braking);
      const double most = period * std::clamp(std::abs(target.acceleration[i]), own, full);
      const double change = std::clamp(period * target.acceleration[i] / excess, -most, most);
      planned[i] = velocity[i] + change;
      const double more = wanted[i] - planned[i], room = most - std::copysign(1, more) * change;
      if (std::abs(more) > room + 1e-12) {
        share = std::min(share, room / std::abs(more));
        limited[i] |= ACCELERATION;
      }
    }
    for (std::size_t i = 0; i < limits.count; ++i) {
      const JointLimits & joint = limits.joints[i];
      const auto room = [&](double distance) {
        return stopping_speed(distance - joint.tolerance, joint.braking, reaction);
      };
      const double free = planned[i] + share * (wanted[i] - planned[i]);
      const double kept =
        std::clamp(free, -room(position[i] - joint.low), room(joint.high - position[i]));
      limited[i] |= kept != free ? RANGE : 0;
      // A joint that is handed over too near its end still cannot stop at once.
      const double most = joint.acceleration * period;
      velocity[i] = std::clamp(kept, velocity[i] - most, velocity[i] + most);
      position[i] += velocity[i] * period;
    }
  }

  // One cycle of slowing down along a straight line, at `share` of the joints' braking.
  void brake(const Limits & limits, double share, double reaction, double period, Flags & limited)
  {
    double needed = period;
    for (std::size_t i = 0; i < limits.count; ++i) {
      needed = std::max(needed, std::abs(velocity[i]) / (share * limits.joints[i].braking));
    }
    Target slower;
    for (std::size_t i = 0; i < limits.count; ++i) {
      slower.velocity[i] = velocity[i] * (1 - period / needed);
    }
    slower.is_checked = true;
    advance(slower, limits, reaction, period, limited);
  }

private:
  Vector wanted_velocity(
    const Target & target, const Limits & limits, double period, Flags & limited) const
  {
    Vector gap{}, wanted{};
    double rate = 1 / CLOSING_TIME, share = 1;
    for (std::size_t i = 0; target.has_position && i < limits.count; ++i) {
      gap[i] = target.position[i] - target.velocity[i] * period - position[i];
      if (const double distance = std::abs(gap[i]); distance > 1e-9) {
        const double braking = limits.joints[i].braking;
        // Speed that is gained to catch up must be lost again, should the target brake.
        const double target_time =
          std::max(std::copysign(1, gap[i]) * target.velocity[i], 0.0) / braking;
        const double speed = std::min(
          stopping_speed(distance, braking, CLOSING_TIME),
          stopping_speed(distance, braking, target_time) + braking * OVERRUN);
        rate = std::min(rate, speed / distance);
      }
    }
    for (std::size_t i = 0; i < limits.count; ++i) {
      const double full = limits.joints[i].velocity;
      const double checked = target.is_checked ? std::abs(target.velocity[i]) : 0;
      const double most = std::clamp(checked, VELOCITY_SHARE * full, full);
      wanted[i] = target.velocity[i] + rate * gap[i];
      if (std::abs(wanted[i]) > most) {
        share = std::min(share, most / std::abs(wanted[i]));
        limited[i] |= VELOCITY;
      }
    }
    for (std::size_t i = 0; i < limits.count; ++i) {
      wanted[i] *= share;
    }
    return wanted;
  }
};

}  // namespace meta_agent_ros
