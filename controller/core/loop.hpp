// One control cycle: choose whom to obey, and turn that into commands that keep the limits.
// Nothing here allocates, locks or logs.
#pragma once

#include "effort_joints.hpp"
#include "handoff.hpp"
#include "playback.hpp"

namespace meta_agent_ros
{

// The numbers are those of GuardedState.
enum class Mode : std::uint8_t { NO_LIMITS, RESTING, PLAYING, BRAKING, FOLLOWING };

struct Measured
{
  Vector position{}, velocity{}, effort{};  // an effort that is not measured is NaN
  Vector command{};                         // what the command interfaces held before this cycle
};

struct Report
{
  Mode mode = Mode::NO_LIMITS;
  bool stopped = false;
  Reference reference;
  Flags limited{};
  std::uint32_t refused_steps = 0;
};

class Loop
{
public:
  // These may be written from one other thread, at any time.
  Latest<Limits> new_limits;
  Latest<Model> new_model;
  Queue<Step, 128> new_steps;
  Latest<Vector> new_command;  // another commander's
  std::atomic<bool> latched{false}, estop{false};

  // Forgets all but the limits and the stop. `period` is the loop's nominal one.
  void activate(Interface interface, double period)
  {
    interface_ = interface;
    longest_period_ = 2 * period;
    source_ = Source::NONE;
    started_ = must_rejoin_ = false;
    report_ = {};
    commands_.fill(NAN);
    new_steps.clear();
    waiting_.clear();
    new_model.take();
    new_command.take();
  }

  // `chained` is what the controller ahead of this one wrote, if there is one. A NaN in the result
  // means that nothing is to be written.
  const Vector & update(const Measured & measured, const Vector * chained, double period)
  {
    if (const Limits * limits = new_limits.take()) {
      // Limits that cannot be used end all obedience, but the old ones still serve to brake.
      has_limits_ = limits->suit(interface_);
      limits_ = has_limits_ ? *limits : limits_;
    }
    report_.stopped = latched || estop;
    const bool sees = can_see(measured);
    if (!started_ && has_limits_ && sees) {
      take_over(measured);
    }
    if (!started_) {
      new_steps.clear();
      new_command.take();
      commands_.fill(interface_ == Interface::VELOCITY ? 0.0 : NAN);
    } else if (is_positive(period)) {
      now_ += period;
      // The joints did not go on while the loop stalled, so neither may the reference.
      period = std::min(period, longest_period_);
      const bool obeys = has_limits_ && sees;
      take_steps(measured, obeys && !chained, period);
      take_command(chained, obeys && !report_.stopped, period);
      if (interface_ == Interface::EFFORT) {
        move_by_effort(measured, sees, period);
      } else {
        move(measured, sees, period);
      }
      report_.mode = mode();
    }
    return commands_;
  }

  // What was limited is counted anew from here.
  Report take_report()
  {
    const Report report = report_;
    report_.limited = {};
    return report;
  }

private:
  enum class Source { NONE, STEPS, OTHER };

  // Seconds that a measured position is old, and that a drive takes to follow a velocity.
  static constexpr double VELOCITY_REACTION = 0.04;
  static constexpr double MAX_LEAD = 0.5;  // seconds by which a step may come early

  bool can_see(const Measured & measured)
  {
    bool sees = true;
    for (std::size_t i = 0; i < limits_.count; ++i) {
      const JointLimits & joint = limits_.joints[i];
      // Many drivers give a wheel no position.
      const bool is_wheel =
        interface_ == Interface::VELOCITY && std::isinf(joint.low) && std::isinf(joint.high);
      if (!(is_wheel || is_usable(measured.position[i])) || !is_usable(measured.velocity[i])) {
        report_.limited[i] |= NOT_FINITE;
        sees = false;
      }
    }
    return sees;
  }

  // Goes on from what the joints are doing, and from what their last controller told them.
  void take_over(const Measured & measured)
  {
    Vector loads{};
    for (std::size_t i = 0; i < limits_.count; ++i) {
      const JointLimits & joint = limits_.joints[i];
      const double last = measured.command[i], velocity = measured.velocity[i];
      const bool is_held = interface_ == Interface::POSITION &&
                           std::abs(last - measured.position[i]) <= joint.tolerance +
                             std::abs(velocity) * VELOCITY_REACTION;
      report_.reference.position[i] = is_held ? last : measured.position[i];
      report_.reference.velocity[i] = std::abs(velocity) > CRAWL * joint.velocity ? velocity : 0;
      const bool shows_load = !joint.gravity_compensated && is_usable(measured.effort[i]);
      loads[i] = is_usable(last) && last != 0 ? last : shows_load ? measured.effort[i] : 0;
    }
    if (interface_ == Interface::EFFORT) {
      efforts_.start(loads, measured.velocity, limits_);
    }
    started_ = true;
  }

  void take_steps(const Measured & measured, bool obeys, double period)
  {
    // Once the guard has latched, its steps are its stop. An effort joint is stopped better here.
    obeys = obeys && (latched ? interface_ != Interface::EFFORT : !estop);
    for (const Step * step = nullptr; (step = new_steps.front()); new_steps.pop()) {
      if (!step->is_valid(limits_.count)) {
        flag_all(NOT_FINITE);
      } else if (clock_.take(step->stamp, now_) && obeys) {
        waiting_.push(*step);
      }
    }
    if (!obeys) {
      waiting_.clear();
    }
    for (const Step * step = nullptr; (step = waiting_.front()); waiting_.pop()) {
      const double start = clock_.to_loop_time(step->stamp);
      // One that seems far ahead was stamped by a clock that has since been set back.
      if (start > now_ + 1e-9 && start < now_ + MAX_LEAD) {
        break;
      }
      const Step * before = source_ == Source::STEPS ? &segment_.step() : nullptr;
      const Segment next(*step, std::min(start, now_), before, limits_);
      const Target target = next.at(now_, limits_.count);
      if (interface_ == Interface::POSITION && !is_near(target, measured, period)) {
        ++report_.refused_steps;
      } else {
        segment_ = next;
        source_ = Source::STEPS;
        report_.refused_steps = 0;
      }
    }
  }

  // Nobody has checked the way to a step that is far off, as one is after many were lost.
  bool is_near(const Target & target, const Measured & measured, double period) const
  {
    for (std::size_t i = 0; i < limits_.count; ++i) {
      const JointLimits & joint = limits_.joints[i];
      const double before = target.position[i] - target.velocity[i] * period;
      const double gap = std::min(
        std::abs(before - report_.reference.position[i]), std::abs(before - measured.position[i]));
      const double speed = target.velocity[i] - report_.reference.velocity[i];
      if (gap + speed * speed / (2 * joint.acceleration) > joint.max_deviation) {
        return false;
      }
    }
    return true;
  }

  void take_command(const Vector * chained, bool obeys, double period)
  {
    const Vector * sent = new_command.take();
    const Vector * command = chained ? chained : sent;
    const bool is_position = interface_ == Interface::POSITION;
    const bool is_stale = !is_position && now_ - commanded_at_ > limits_.command_timeout;
    const bool is_valid = !command || are_usable(*command, limits_.count);
    if (source_ == Source::OTHER && (!obeys || !is_valid || (is_stale && !command))) {
      source_ = Source::NONE;
    }
    if (!is_valid) {
      flag_all(NOT_FINITE);
    }
    // The controller ahead goes on through a stop, and the joints must not chase it afterwards.
    must_rejoin_ = chained && is_position && (must_rejoin_ || !obeys);
    const bool guard_has_it = source_ == Source::STEPS && !segment_.is_over(now_);
    if (!command || !obeys || !is_valid || guard_has_it) {
      return;
    }
    for (std::size_t i = 0; must_rejoin_ && i < limits_.count; ++i) {
      const double gap = std::abs((*command)[i] - report_.reference.position[i]);
      if (gap > limits_.joints[i].max_deviation) {
        return;
      }
    }
    const bool is_smooth = chained && source_ == Source::OTHER;
    for (std::size_t i = 0; i < limits_.count; ++i) {
      const JointLimits & joint = limits_.joints[i];
      const double value = (*command)[i], at = report_.reference.position[i];
      const double kept =
        is_position ? std::clamp(value, std::min(joint.low, at), std::max(joint.high, at)) : value;
      report_.limited[i] |= kept != value ? RANGE : 0;
      rates_[i] = is_smooth ? (kept - command_[i]) / period : 0;
      command_[i] = kept;
    }
    source_ = Source::OTHER;
    must_rejoin_ = false;
    commanded_at_ = now_;
  }

  void move(const Measured & measured, bool sees, double period)
  {
    Reference & reference = report_.reference;
    const bool is_position = interface_ == Interface::POSITION;
    for (std::size_t i = 0; !is_position && sees && i < limits_.count; ++i) {
      reference.position[i] = is_usable(measured.position[i]) ? measured.position[i] : 0;
    }
    const double reaction = is_position ? period : period + VELOCITY_REACTION;
    if (source_ == Source::NONE) {
      reference.brake(limits_, 1.0, reaction, period, report_.limited);
    } else {
      Target target = source_ == Source::STEPS ? segment_.at(now_, limits_.count)
                                               : Target{command_, is_position ? rates_ : command_};
      target.has_position = is_position;
      reference.advance(target, limits_, reaction, period, report_.limited);
    }
    commands_ = is_position ? reference.position : reference.velocity;
  }

  void move_by_effort(const Measured & measured, bool sees, double period)
  {
    Reference & reference = report_.reference;
    if (source_ == Source::STEPS && (segment_.is_overdue(now_) || report_.stopped || !sees)) {
      source_ = Source::NONE;
    }
    const Reference seen{measured.position, measured.velocity}, before = reference;
    // After a time without measurements, the joints are braked from where they have got to.
    const bool follows = sees && (source_ != Source::NONE || !saw_);
    saw_ = sees;
    if (follows) {
      reference = seen;
    } else {
      reference.brake(limits_, EffortJoints::SHARE, period, period, report_.limited);
    }
    if (!sees) {
      commands_ = efforts_.carry(limits_, report_.limited);
      return;
    }
    const Model * model = new_model.take();
    model = model && model->is_valid(limits_.count) ? model : nullptr;
    efforts_.observe(seen, model, limits_.count, period);
    Vector acceleration{};
    for (std::size_t i = 0; i < limits_.count; ++i) {
      const JointLimits & joint = limits_.joints[i];
      double & held = reference.position[i];
      const double error = held - seen.position[i];
      const double way = efforts_.give_way(i, error, report_.stopped, limits_, period);
      held = std::clamp(held + way, std::min(joint.low, held), std::max(joint.high, held));
      acceleration[i] = follows ? 0 : (reference.velocity[i] - before.velocity[i]) / period;
    }
    // Efforts close someone else's loop, so they are not delayed or interpolated.
    const Vector & wanted = source_ == Source::STEPS ? segment_.step().values : command_;
    commands_ = source_ == Source::NONE
                  ? efforts_.hold(reference, acceleration, seen, limits_, report_.limited)
                  : efforts_.pass(wanted, seen, limits_, report_.limited);
  }

  Mode mode() const
  {
    const Vector & velocity = report_.reference.velocity;
    const auto moves = [](double speed) { return std::abs(speed) > 1e-4; };
    if (!has_limits_) {
      return Mode::NO_LIMITS;
    }
    if (source_ == Source::OTHER) {
      return Mode::FOLLOWING;
    }
    if (source_ == Source::STEPS && !segment_.is_braking(now_)) {
      return Mode::PLAYING;
    }
    const bool moving = std::any_of(velocity.begin(), velocity.begin() + limits_.count, moves);
    return moving ? Mode::BRAKING : Mode::RESTING;
  }

  void flag_all(Limited flag)
  {
    for (std::size_t i = 0; i < limits_.count; ++i) {
      report_.limited[i] |= flag;
    }
  }

  Interface interface_ = Interface::POSITION;
  Limits limits_;
  bool has_limits_ = false, started_ = false, must_rejoin_ = false, saw_ = true;
  double now_ = 0, longest_period_ = 0, commanded_at_ = 0;
  Source source_ = Source::NONE;
  SenderClock clock_;
  Queue<Step, 128> waiting_;
  Segment segment_;
  Vector command_{}, rates_{}, commands_{};
  EffortJoints efforts_;
  Report report_;
};

}  // namespace meta_agent_ros
