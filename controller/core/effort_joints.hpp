// Bounds the joints' efforts so that their measured motion keeps the limits, and holds them.
#pragma once

#include "reference.hpp"

namespace meta_agent_ros
{

using Matrix = std::array<Vector, MAX_JOINTS>;

// GuardedModel.msg explains the fields.
struct Model
{
  Vector positions{}, weights{}, motion_loads{};
  Matrix weight_slopes{}, inertia{}, inverse_inertia{};

  bool is_valid(std::size_t count) const
  {
    const auto usable = [count](const Vector & row) { return are_usable(row, count); };
    const auto all = [&](const Matrix & m) { return std::all_of(&m[0], &m[0] + count, usable); };
    return usable(positions) && usable(weights) && usable(motion_loads) && all(weight_slopes) &&
           all(inertia) && all(inverse_inertia);
  }
};

// Effort = load + inertia * acceleration. The guard's model gives the inertia and most of the load.
// The rest of it (friction, contact, a payload) is estimated from the efforts and the motion.
class EffortJoints
{
public:
  static constexpr double SHARE = 0.85;  // of their braking, for a stop: feedback overshoots

  // Until a model comes, each joint counts as alone, with the inertia that its gains suit.
  void start(const Vector & loads, const Vector & velocity, const Limits & limits)
  {
    *this = {};
    efforts_ = mean_unmodelled_ = unmodelled_ = loads;
    mean_velocity_ = velocity;
    for (std::size_t i = 0; i < limits.count; ++i) {
      model_.inertia[i][i] = limits.joints[i].kd / HOLD_RATE;
      model_.inverse_inertia[i][i] = HOLD_RATE / limits.joints[i].kd;
    }
  }

  // `model` is null unless there is a new one.
  void observe(const Reference & measured, const Model * model, std::size_t count, double period)
  {
    // A model that ends a long silence must not step the efforts.
    const bool ends_silence = model && model_age_ > MOTION_TIME;
    model_age_ = model ? 0 : model_age_ + period;
    if (model) {
      model_ = *model;
      has_model_ = true;
    }
    Vector way{};
    for (std::size_t i = 0; i < count; ++i) {
      way[i] = std::clamp(measured.position[i] - model_.positions[i], -MODEL_REACH, MODEL_REACH);
    }
    const Vector gained = times(model_.weight_slopes, way, count);
    const double moving = std::clamp(1.2 - model_age_ / MOTION_TIME, 0.0, 1.0);
    const double weight = period / (period + FILTER_TIME);
    for (std::size_t i = 0; i < count; ++i) {
      const double load = model_.weights[i] + gained[i] + moving * model_.motion_loads[i];
      const double step = ends_silence ? load - modelled_[i] : 0;
      mean_unmodelled_[i] += weight * (efforts_[i] - modelled_[i] - mean_unmodelled_[i]) - step;
      unmodelled_[i] -= step;
      modelled_[i] = load;
      mean_velocity_[i] += weight * (measured.velocity[i] - mean_velocity_[i]);
    }
  }

  // What `wanted` would do is cut back joint by joint. If nothing is, it passes as it is.
  const Vector & pass(
    const Vector & wanted, const Reference & measured, const Limits & limits, Flags & limited)
  {
    Vector seen{}, spare{}, cut{};
    for (std::size_t i = 0; i < limits.count; ++i) {
      seen[i] = (measured.velocity[i] - mean_velocity_[i]) / FILTER_TIME;
    }
    const Vector inertial = times(model_.inertia, seen, limits.count);
    for (std::size_t i = 0; i < limits.count; ++i) {
      unmodelled_[i] = mean_unmodelled_[i] - inertial[i];
      spare[i] = wanted[i] - modelled_[i] - unmodelled_[i];
    }
    const Vector asked = times(model_.inverse_inertia, spare, limits.count);
    for (std::size_t i = 0; i < limits.count; ++i) {
      const double position = measured.position[i], velocity = measured.velocity[i];
      cut[i] = bounded(asked[i], position, velocity, limits.joints[i], limited[i]) - asked[i];
    }
    return apply(wanted, cut, limits, limited);
  }

  // A spring and a damper about `held`, with the unmodelled load as it was when a command last
  // passed. The feedback is the user's alone, so a wrong model cannot make it swing.
  const Vector & hold(
    const Reference & held, const Vector & acceleration, const Reference & measured,
    const Limits & limits, Flags & limited)
  {
    Vector efforts{};
    for (std::size_t i = 0; i < limits.count; ++i) {
      efforts[i] = modelled_[i] + unmodelled_[i] +
                   limits.joints[i].kp * (held.position[i] - measured.position[i]) +
                   limits.joints[i].kd * (held.velocity[i] - measured.velocity[i]);
    }
    return apply(efforts, acceleration, limits, limited);
  }

  // With no measurement, feedback would push without end.
  const Vector & carry(const Limits & limits, Flags & limited)
  {
    return hold({}, {}, {}, limits, limited);
  }

  // How far to move the hold, so that a hand can take a resting joint away and leave it there.
  // The error that it came to rest with carries its load, and is kept.
  // All must rest first: while another swings, that error is no load, and would drive it on.
  double give_way(std::size_t i, double error, bool may, const Limits & limits, double period)
  {
    if (!may || rested_[i] < REST_TIME) {
      bool rests = may;
      for (std::size_t j = 0; j < limits.count; ++j) {
        rests = rests && std::abs(mean_velocity_[j]) < CRAWL * limits.joints[j].velocity;
      }
      rested_[i] = rests ? rested_[i] + period : 0;
      sag_[i] = error;
    }
    const double slack = MARGIN * limits.joints[i].tolerance;
    return std::clamp(error, sag_[i] - slack, sag_[i] + slack) - error;
  }

private:
  static constexpr double FILTER_TIME = 0.02;
  static constexpr double HOLD_RATE = 65;     // kd over inertia; `pass` then feeds back less than kd
  static constexpr double MODEL_REACH = 0.5;  // from its pose, for which its slopes are believed
  static constexpr double MOTION_TIME = 0.2;  // in which the motion of an old model dies away
  static constexpr double REST_TIME = 0.5;
  static constexpr double REACTION = 0.15;       // seconds that a joint needs to turn to braking
  static constexpr double MARGIN = 10;           // tolerances from a range's end: a hold sags
  static constexpr double PASSING_SHARE = 0.65;  // of its braking: a reversal overshoots most
  static constexpr double SPEED_SHARE = 0.9;
  static constexpr double APPROACH_RATE = 15;  // eases a joint into its highest speed

  static Vector times(const Matrix & matrix, const Vector & vector, std::size_t count)
  {
    Vector product{};
    for (std::size_t i = 0; i < count; ++i) {
      product[i] = std::inner_product(&vector[0], &vector[0] + count, &matrix[i][0], 0.0);
    }
    return product;
  }

  double bounded(
    double acceleration, double position, double velocity, const JointLimits & joint,
    std::uint8_t & limited) const
  {
    const double deceleration = PASSING_SHARE * joint.braking;
    const double hardest = has_model_ ? ACCELERATION_SHARE * joint.acceleration : deceleration;
    const double fastest = SPEED_SHARE * joint.velocity;
    for (const double way : {1.0, -1.0}) {
      const double room =
        (way > 0 ? joint.high - position : position - joint.low) - MARGIN * joint.tolerance;
      // Past the margin the allowed speed turns negative, which brings the joint back.
      const double stopping = room > 0 ? stopping_speed(room, deceleration, REACTION)
                                       : std::max(room / REACTION, -deceleration * FILTER_TIME);
      const double spare = APPROACH_RATE * (std::min(stopping, fastest) - way * velocity);
      if (const double most = std::clamp(spare, -deceleration, hardest); way * acceleration > most) {
        acceleration = way * most;
        limited |= spare >= hardest ? ACCELERATION : stopping < fastest ? RANGE : VELOCITY;
      }
    }
    return acceleration;
  }

  const Vector & apply(
    const Vector & efforts, const Vector & acceleration, const Limits & limits, Flags & limited)
  {
    const Vector inertial = times(model_.inertia, acceleration, limits.count);
    for (std::size_t i = 0; i < limits.count; ++i) {
      const double effort = efforts[i] + inertial[i], most = limits.joints[i].effort;
      efforts_[i] = std::clamp(effort, -most, most);
      limited[i] |= efforts_[i] != effort ? EFFORT : 0;
    }
    return efforts_;
  }

  Model model_;
  bool has_model_ = false;
  double model_age_ = INFINITY;
  Vector efforts_{}, modelled_{}, unmodelled_{}, mean_unmodelled_{}, mean_velocity_{};
  Vector sag_{}, rested_{};
};

}  // namespace meta_agent_ros
