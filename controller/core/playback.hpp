// Plays the guard's steps on the loop's clock, and the last one's way to rest when none follows.
#pragma once

#include <limits>

#include "reference.hpp"

namespace meta_agent_ros
{

// GuardedStep.msg explains the fields.
struct Step
{
  double stamp = 0, period = 0, time_to_rest = 0;
  Vector values{}, velocities{};

  bool is_valid(std::size_t count) const
  {
    return std::isfinite(stamp) && is_positive(period) && period <= 1 &&
           is_usable(time_to_rest) && are_usable(values, count) && are_usable(velocities, count);
  }
};

// Turns the sender's stamps into the loop's times, by the quickest of the recent deliveries.
class SenderClock
{
public:
  // Notes a step's arrival. False if a later step has come already.
  bool take(double stamp, double now)
  {
    const double delay = now - stamp;
    offset_ += DRIFT * (now - heard_at_);
    heard_at_ = now;
    if (std::abs(delay - offset_) > JUMP) {
      offset_ = delay;
    } else if (stamp <= newest_) {
      return false;
    }
    offset_ = std::min(offset_, delay);
    newest_ = stamp;
    return true;
  }

  double to_loop_time(double stamp) const { return stamp + offset_; }

private:
  static constexpr double DRIFT = 0.01;  // by which the two clocks' rates may differ
  static constexpr double JUMP = 0.5;    // seconds; more than this is another clock, not a delay

  double offset_ = std::numeric_limits<double>::infinity(), heard_at_ = 0, newest_ = 0;
};

// One step as a motion: from the step before it, on for a little while, and then to rest.
class Segment
{
public:
  static constexpr double MAX_COAST = 0.02;  // for which a late step is waited for at speed

  Segment() = default;

  // It is reached one period after `start`, so a step that is on time never has to be guessed.
  Segment(const Step & step, double start, const Step * before, const Limits & limits)
  : step_(step), due_(start + step.period), slope_(step.velocities), span_(step.period)
  {
    if (const double span = before ? step.stamp - before->stamp : 0;
        span > 1e-6 && span < 3 * step.period) {
      span_ = span;
      for (std::size_t i = 0; i < limits.count; ++i) {
        slope_[i] = (step.values[i] - before->values[i]) / span;
        acceleration_[i] = (step.velocities[i] - before->velocities[i]) / span;
      }
    }
    // The wait is paid for by braking harder, so the way still ends where it was checked to.
    double shortest = 0, slack = MAX_COAST;
    for (std::size_t i = 0; i < limits.count; ++i) {
      const JointLimits & joint = limits.joints[i];
      const double speed = std::max(std::abs(step.velocities[i]), 1e-12);
      shortest = std::max(shortest, speed / (HARDER * joint.braking));
      slack = std::min(slack, joint.tolerance / speed);
    }
    coast_ = std::min(std::max(step.time_to_rest - shortest, 0.0) / 2 + slack, MAX_COAST);
    braking_ = std::max(step.time_to_rest - 2 * coast_, shortest);
  }

  const Step & step() const { return step_; }
  bool is_braking(double now) const { return now > due_ + coast_; }
  bool is_over(double now) const { return now > due_ + coast_ + braking_; }
  bool is_overdue(double now) const { return now > due_ + MAX_COAST; }

  Target at(double now, std::size_t count) const
  {
    Target target;
    target.is_checked = true;
    const double time = std::max(now - due_, -span_);
    const double braked = std::clamp(time - coast_, 0.0, braking_);
    const double left = 1 - braked / braking_;  // of the speed
    for (std::size_t i = 0; i < count; ++i) {
      const double position = step_.values[i], velocity = step_.velocities[i];
      if (time < 0) {
        target.position[i] = position + time * (slope_[i] + acceleration_[i] * (time + span_) / 2);
        target.velocity[i] = velocity + time * acceleration_[i];
      } else {
        target.position[i] =
          position + velocity * (std::min(time, coast_) + braked * (1 + left) / 2);
        target.velocity[i] = velocity * left;
      }
      const bool slows = braked > 0 && left > 0;
      target.acceleration[i] = time <= 1e-9 ? acceleration_[i] : slows ? -velocity / braking_ : 0;
    }
    return target;
  }

private:
  static constexpr double HARDER = 1.1;

  Step step_;
  double due_ = 0;
  Vector slope_{}, acceleration_{};  // since the step before
  double span_ = 0, coast_ = 0, braking_ = 0;
};

}  // namespace meta_agent_ros
