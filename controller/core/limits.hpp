// The limits that the loop keeps, and the shares of them that it uses. All is in SI.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace meta_agent_ros
{

constexpr std::size_t MAX_JOINTS = 32;
using Vector = std::array<double, MAX_JOINTS>;

enum class Interface { POSITION, VELOCITY, EFFORT };

// What was limited, for each joint. The bits are those of GuardedState.
enum Limited : std::uint8_t {
  RANGE = 1, VELOCITY = 2, ACCELERATION = 4, EFFORT = 8, NOT_FINITE = 16
};
using Flags = std::array<std::uint8_t, MAX_JOINTS>;

// A real joint overshoots what it is told, so the loop keeps to shares of the limits.
constexpr double VELOCITY_SHARE = 0.95;
constexpr double ACCELERATION_SHARE = 0.8;
constexpr double CRAWL = 0.05;  // of the velocity limit; a slower reading may be noise

// Refuses NaN and infinity, and also numbers that would overflow in a product.
inline bool is_usable(double value) { return std::abs(value) < 1e9; }
inline bool is_positive(double value) { return is_usable(value) && value > 0; }

inline bool are_usable(const Vector & values, std::size_t count)
{
  return std::all_of(values.begin(), values.begin() + count, is_usable);
}

// The highest speed from which a joint stops within `distance`, braking after `reaction` seconds.
inline double stopping_speed(double distance, double deceleration, double reaction)
{
  const double lost = deceleration * reaction;
  return std::sqrt(lost * lost + 2 * deceleration * std::max(distance, 0.0)) - lost;
}

// JointLimits.msg explains the fields.
struct JointLimits
{
  double low = 0, high = 0, velocity = 0, acceleration = 0, braking = 0, effort = 0;
  double kp = 0, kd = 0, tolerance = 0, max_deviation = 0;
  bool gravity_compensated = false;

  bool suit(Interface interface) const
  {
    const bool can_hold = is_positive(effort) && is_positive(kp) && is_positive(kd);
    return low < high && is_positive(velocity) && is_positive(acceleration) &&
           is_positive(braking) && braking <= ACCELERATION_SHARE * acceleration &&
           is_positive(tolerance) && is_positive(max_deviation) &&
           (can_hold || interface != Interface::EFFORT);
  }
};

struct Limits
{
  std::array<JointLimits, MAX_JOINTS> joints{};
  std::size_t count = 0;
  double command_timeout = 0;

  bool suit(Interface interface) const
  {
    const auto suits = [interface](const JointLimits & joint) { return joint.suit(interface); };
    return count > 0 && count <= MAX_JOINTS && is_positive(command_timeout) &&
           std::all_of(joints.begin(), joints.begin() + count, suits);
  }
};

}  // namespace meta_agent_ros
