// Tests of controller/core. test_core.py runs each by its name.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "core/loop.hpp"

using namespace meta_agent_ros;

static std::atomic<long> allocations{0};

void * operator new(std::size_t size)
{
  ++allocations;
  return std::malloc(size);
}
void operator delete(void * memory) noexcept { std::free(memory); }
void operator delete(void * memory, std::size_t) noexcept { std::free(memory); }

#define CHECK(condition)                                          \
  if (!(condition)) {                                             \
    std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition);  \
    std::exit(1);                                                 \
  }

static std::map<std::string, void (*)()> tests;
#define TEST(name)                                      \
  static void name();                                   \
  static const bool has_##name = (tests[#name] = name); \
  static void name()

constexpr double PERIOD = 0.002, STEP_PERIOD = 0.01, END = 2, SPEED = 2, ACCELERATION_LIMIT = 8;
constexpr double BRAKING = 5.6, INERTIA = 0.4, WEIGHT = 9;
constexpr Interface ALL[] = {Interface::POSITION, Interface::VELOCITY, Interface::EFFORT};

static Limits two_joints()
{
  const JointLimits joint{-END, END, SPEED, ACCELERATION_LIMIT, BRAKING, 40, 300, 20, 0.002, 0.03};
  return {{joint, joint}, 2, 0.25};
}

// Two joints that do exactly as they are told. Each cycle checks that they keep every limit.
struct Arm
{
  explicit Arm(Interface kind, bool with_limits = true) : interface(kind)
  {
    measured.effort.fill(WEIGHT);
    measured.command.fill(NAN);
    loop->activate(kind, PERIOD);
    if (with_limits) {
      loop->new_limits.put(two_joints());
    }
  }

  void cycle(const Vector * chained = nullptr)
  {
    Measured seen = measured;
    seen.position[0] = is_blind ? NAN : seen.position[0];
    const long before = allocations;
    commands = loop->update(seen, chained, PERIOD);
    report = loop->take_report();
    CHECK(allocations == before);
    now += PERIOD;
    for (std::size_t i = 0; i < 2 && !std::isnan(commands[i]); ++i) {
      double & position = measured.position[i], & velocity = measured.velocity[i];
      const double next = interface == Interface::POSITION   ? (commands[i] - position) / PERIOD
                          : interface == Interface::VELOCITY ? commands[i]
                            : velocity + (commands[i] - WEIGHT) / INERTIA * PERIOD;
      // An effort shows in the motion only afterwards, so that acceleration is a mean over 50 ms.
      const bool is_effort = interface == Interface::EFFORT;
      double & old = history[i][cycles % 25];
      const double acceleration = is_effort ? (next - old) / 0.05 : (next - velocity) / PERIOD;
      old = velocity = next;
      position += velocity * PERIOD;
      CHECK(std::abs(acceleration) <= ACCELERATION_LIMIT + 1e-6);
      CHECK(std::abs(velocity) <= SPEED + 1e-9 && std::abs(position) <= END);
      CHECK(!is_effort || std::abs(commands[i]) <= 40);
      limited |= report.limited[i];
    }
    ++cycles;
  }

  void run(double seconds, const Vector * chained = nullptr)
  {
    for (long left = std::lround(seconds / PERIOD); left > 0; --left) {
      cycle(chained);
    }
  }

  bool rests() const { return std::hypot(measured.velocity[0], measured.velocity[1]) < 1e-3; }

  Interface interface;
  std::unique_ptr<Loop> loop = std::make_unique<Loop>();
  Measured measured;
  Vector commands{};
  Report report;
  double now = 0, history[2][25] = {};
  long cycles = 0;
  int limited = 0;
  bool is_blind = false;
};

// A curved path that sets out from rest, stamped by a clock that is 1,000 s ahead of the loop's.
static Step step_at(double time, Interface interface)
{
  Step step{1000 + time, STEP_PERIOD, 0, {}, {}};
  const double rates[] = {2, 3}, sizes[] = {0.7, 0.3};
  for (std::size_t i = 0; i < 2; ++i) {
    const double phase = rates[i] * time, size = sizes[i];
    step.velocities[i] = size * rates[i] * std::sin(phase);
    step.values[i] = interface == Interface::POSITION   ? size * (1 - std::cos(phase))
                     : interface == Interface::VELOCITY ? step.velocities[i]
                       : WEIGHT + INERTIA * size * rates[i] * rates[i] * std::cos(phase);
    step.time_to_rest = std::max(step.time_to_rest, std::abs(step.velocities[i]) / BRAKING);
  }
  return step;
}

// Each step arrives `delay(its time)` late, or never if that is NaN. Returns the first joint's way.
static std::vector<double> play(
  Arm & arm, double seconds, const std::function<double(double)> & delay = [](double) { return 0; })
{
  std::vector<double> way;
  std::multimap<double, Step> under_way;
  for (long cycle = 0; cycle < std::lround(seconds / PERIOD); ++cycle) {
    const double time = arm.cycles * PERIOD;
    if (const double late = arm.cycles % 5 ? NAN : delay(time); !std::isnan(late)) {
      under_way.emplace(time + late, step_at(time, arm.interface));
    }
    while (!under_way.empty() && under_way.begin()->first <= time) {
      arm.loop->new_steps.push(under_way.extract(under_way.begin()).mapped());
    }
    arm.cycle();
    way.push_back(arm.measured.position[0]);
  }
  return way;
}

TEST(nothing_moves_without_limits)
{
  for (const Interface interface : ALL) {
    Arm arm(interface, false);
    Limits lacking = two_joints();
    lacking.joints[1].acceleration = INFINITY;
    for (int i = 0; i < 2; ++i, arm.loop->new_limits.put(lacking)) {
      arm.loop->new_command.put({1, 1});
      play(arm, 0.2);
      CHECK(interface == Interface::VELOCITY ? arm.commands[0] == 0 : std::isnan(arm.commands[0]));
      CHECK(arm.report.mode == Mode::NO_LIMITS);
    }
  }
}

TEST(limits_that_turn_unusable_still_let_it_brake)
{
  Arm arm(Interface::VELOCITY);
  play(arm, 0.7);
  arm.loop->new_limits.put({});
  play(arm, 0.5);
  CHECK(arm.rests() && arm.report.mode == Mode::NO_LIMITS);
}

TEST(steps_that_keep_the_limits_pass_one_period_late)
{
  for (const Interface interface : ALL) {
    Arm arm(interface);
    const std::vector<double> way = play(arm, 3);
    for (std::size_t cycle = 5; cycle < way.size(); ++cycle) {
      const double late = interface == Interface::EFFORT ? 0 : STEP_PERIOD;
      const double wanted = step_at(cycle * PERIOD - late, Interface::POSITION).values[0];
      CHECK(std::abs(way[cycle] - wanted) < (interface == Interface::POSITION ? 2e-4 : 0.05));
    }
    CHECK(arm.report.mode == Mode::PLAYING && !(arm.limited & (RANGE | VELOCITY)));
  }
}

TEST(jitter_and_bunching_do_not_reach_the_joint)
{
  Arm steady(Interface::POSITION), jittery(Interface::POSITION), early(Interface::POSITION);
  std::mt19937 random(1);
  const auto way = play(steady, 3);
  const auto jittered = play(jittery, 3, [&](double at) { return at ? random() % 4 * 0.002 : 0; });
  const auto paired = play(early, 3, [](double at) { return std::lround(at * 100) % 2 * 0.01; });
  for (std::size_t cycle = 0; cycle < way.size(); ++cycle) {
    CHECK(std::abs(jittered[cycle] - way[cycle]) < 2e-3);
    CHECK(std::abs(paired[cycle] - way[cycle]) < 1e-3);
  }
}

TEST(when_steps_cease_it_ends_where_the_checked_way_does)
{
  for (const double end : {0.11, 0.41, 0.71, 1.21, 1.91}) {
    Arm arm(Interface::POSITION);
    play(arm, end);
    const Step last = step_at(end - STEP_PERIOD, Interface::POSITION);
    arm.run(0.02);
    for (int cycle = 0; cycle < 400; ++cycle, arm.cycle()) {
      const double x = arm.measured.position[0] - last.values[0];
      const double y = arm.measured.position[1] - last.values[1];
      const double speed = std::hypot(last.velocities[0], last.velocities[1]);
      CHECK(std::abs(x * last.velocities[1] - y * last.velocities[0]) / speed < 2e-4);
    }
    for (std::size_t i = 0; i < 2; ++i) {
      const double rest = last.values[i] + last.velocities[i] * last.time_to_rest / 2;
      CHECK(std::abs(arm.measured.position[i] - rest) <= 0.002 + 1e-6);
    }
    CHECK(arm.report.mode == Mode::RESTING);
  }
}

TEST(every_fault_of_the_stream_ends_at_rest_within_the_limits)
{
  std::mt19937 random(2);
  std::uniform_real_distribution<double> unit;
  for (int fault = 0; fault < 150; ++fault) {
    Arm arm(ALL[fault % 3]);
    const double from = 2 * unit(random), until = from + 0.02 * std::pow(100, unit(random));
    play(arm, until + 0.3, [&](double time) -> double {
      if (time < from || time > until) {
        return 0;
      }
      const double delays[] = {NAN, until - time, unit(random) < 0.5 ? NAN : 0.1 * unit(random)};
      return delays[fault / 3 % 3];
    });
    arm.run(1.2);
    CHECK(arm.rests());
  }
}

TEST(a_stream_that_went_on_without_it_is_not_chased)
{
  Arm arm(Interface::POSITION);
  play(arm, 1, [](double time) { return time < 0.4 ? 0 : NAN; });
  const double rest = arm.measured.position[0];
  play(arm, 0.5);
  CHECK(std::abs(arm.measured.position[0] - rest) < 1e-6 && arm.report.refused_steps == 50);
}

TEST(a_cycle_s_own_travel_does_not_count_as_straying)
{
  Arm arm(Interface::POSITION, false);
  Limits limits = two_joints();
  limits.joints[0].max_deviation = limits.joints[1].max_deviation = 0.002;
  arm.loop->new_limits.put(limits);
  play(arm, 0.8);
  CHECK(arm.measured.velocity[0] * PERIOD > 0.002 && arm.report.refused_steps == 0);
}

TEST(a_sender_whose_clock_is_set_back_is_still_played)
{
  Arm arm(Interface::VELOCITY);
  play(arm, 0.1);
  for (int i = 0; i < 20; ++i, arm.run(STEP_PERIOD)) {
    arm.loop->new_steps.push({5 + i * STEP_PERIOD, STEP_PERIOD, 0.1, {-0.5}, {-0.5}});
  }
  CHECK(std::abs(arm.commands[0] + 0.5) < 1e-9);
}

TEST(no_commander_passes_a_limit)
{
  std::mt19937 random(3);
  std::normal_distribution<double> normal;
  for (const Interface interface : ALL) {
    for (const int way_in : {0, 1, 2}) {
      Arm arm(interface);
      for (int turn = 0; turn < 30; ++turn) {
        const double size = std::pow(10, random() % 4);
        const Vector wild = {size * normal(random), size * normal(random)};
        for (int left = 1 << random() % 11; left > 0; --left) {
          way_in == 0 ? arm.loop->new_command.put(wild) : void();
          way_in == 1 && arm.loop->new_steps.push({arm.now, PERIOD, wild[0], wild, wild});
          arm.cycle(way_in == 2 ? &wild : nullptr);
        }
      }
      const bool all_refused = way_in == 1 && interface == Interface::POSITION;
      CHECK(all_refused || (arm.limited & 7) == (RANGE | VELOCITY | ACCELERATION));
    }
  }
}

TEST(a_far_position_is_reached_along_a_straight_line_with_no_overshoot)
{
  Arm arm(Interface::POSITION);
  arm.loop->new_command.put({1.5, -0.5});
  for (int cycle = 0; cycle < 1000; ++cycle, arm.cycle()) {
    CHECK(arm.measured.position[0] <= 1.5 + 1e-9);
    CHECK(std::abs(arm.measured.position[0] + 3 * arm.measured.position[1]) < 1e-9);
  }
  CHECK(std::abs(arm.measured.position[0] - 1.5) < 1e-6);
}

TEST(a_chained_reference_that_keeps_the_limits_passes_unchanged)
{
  Arm arm(Interface::POSITION);
  for (int cycle = 0; cycle < 1500; ++cycle) {
    const Vector wanted = step_at(cycle * PERIOD, Interface::POSITION).values;
    arm.cycle(&wanted);
    CHECK(std::abs(arm.commands[0] - wanted[0]) < 1e-9);
  }
  CHECK(arm.limited == 0);
}

TEST(a_chained_reference_that_went_on_through_a_stop_is_not_chased)
{
  Arm arm(Interface::POSITION);
  const Vector far = {1.5, 0}, near = {0.02, 0};
  arm.loop->latched = true;
  arm.run(0.1, &far);
  arm.loop->latched = false;
  arm.run(0.5, &far);
  CHECK(arm.commands[0] == 0);
  arm.run(0.5, &near);
  CHECK(std::abs(arm.commands[0] - 0.02) < 1e-6);
}

TEST(silence_nan_blindness_and_either_stop_each_brake_another_commander)
{
  for (const Interface interface : ALL) {
    for (int cause = interface == Interface::POSITION; cause < 5; ++cause) {
      Arm arm(interface);
      const Vector command = interface == Interface::EFFORT ? Vector{12, WEIGHT} : Vector{1.9, 0};
      for (int i = 0; i < 20; ++i, arm.run(STEP_PERIOD)) {
        arm.loop->new_command.put(command);
      }
      CHECK(arm.measured.velocity[0] > 0.5);
      arm.is_blind = cause == 2;
      arm.loop->latched = cause == 3;
      arm.loop->estop = cause == 4;
      for (int i = 0; i < 120; ++i, arm.run(STEP_PERIOD)) {
        cause ? arm.loop->new_command.put(cause == 1 ? Vector{NAN, 0} : command) : void();
        // Only feedback can stop a joint that is commanded by effort.
        if (i == 5 && arm.is_blind && interface == Interface::EFFORT) {
          CHECK(std::abs(arm.commands[0] - WEIGHT) < 1);
          arm.is_blind = false;
          arm.loop->latched = true;
        }
      }
      CHECK(arm.rests() && arm.measured.position[0] < 1.5);
      CHECK(bool(arm.limited & NOT_FINITE) == (cause == 1 || cause == 2));
    }
  }
}

TEST(the_estop_ends_a_stream_that_the_guard_goes_on_with)
{
  for (const Interface interface : ALL) {
    Arm arm(interface);
    play(arm, 0.6);
    arm.loop->estop = true;
    play(arm, 0.9);
    CHECK(arm.rests() && arm.report.stopped);
  }
}

TEST(another_commander_cannot_cut_into_a_stream)
{
  Arm alone(Interface::VELOCITY), disturbed(Interface::VELOCITY);
  const auto disturb = [&](double) { return disturbed.loop->new_command.put({-2, -2}), 0.0; };
  CHECK(play(alone, 1) == play(disturbed, 1, disturb));
}

TEST(joints_that_are_handed_over_in_motion_are_braked)
{
  for (const Interface interface : ALL) {
    Arm arm(interface);
    arm.measured.velocity[0] = 1.5;
    std::fill_n(arm.history[0], 25, 1.5);
    arm.run(1.2);
    CHECK(arm.rests() && arm.measured.position[0] > 0.15 && arm.measured.position[0] < 0.3);
  }
}

TEST(only_a_stopped_effort_joint_stays_where_a_hand_leaves_it)
{
  for (const bool latched : {false, true}) {
    const auto loop = std::make_unique<Loop>();
    loop->activate(Interface::EFFORT, PERIOD);
    loop->new_limits.put(two_joints());
    loop->latched = latched;
    Measured measured;
    double effort = 0;
    for (int cycle = 0; cycle < 1000; ++cycle) {
      measured.position[0] = std::clamp((cycle - 400) * 0.001, 0.0, 0.5);
      effort = loop->update(measured, nullptr, PERIOD)[0];
    }
    CHECK(std::abs(effort - (latched ? -6 : -40)) < 1e-6);
  }
}

// Two links that feel each other far more than their gains suit, and whose weight topples them.
struct CoupledArm
{
  CoupledArm()
  {
    model->inertia[0] = {3.0, 1.2}, model->inertia[1] = {1.2, 0.8};
    model->inverse_inertia[0] = {0.8 / 0.96, -1.2 / 0.96};
    model->inverse_inertia[1] = {-1.2 / 0.96, 3.0 / 0.96};
    model->weights = {WEIGHT, 2}, model->weight_slopes[0][0] = -20;
    Limits limits = two_joints();
    limits.joints[0].kp = limits.joints[1].kp = 15;
    limits.joints[0].kd = limits.joints[1].kd = 10;
    measured.effort = model->weights;
    measured.command.fill(NAN);
    loop->activate(Interface::EFFORT, PERIOD);
    loop->new_limits.put(limits);
  }

  Vector cycle()
  {
    const Vector efforts = loop->update(measured, nullptr, PERIOD);
    const double spare[] = {efforts[0] - WEIGHT + 20 * measured.position[0], efforts[1] - 2};
    for (std::size_t i = 0; i < 2; ++i) {
      const Vector & row = model->inverse_inertia[i];
      const double acceleration = row[0] * spare[0] + row[1] * spare[1];
      measured.velocity[i] += acceleration * PERIOD;
      measured.position[i] += measured.velocity[i] * PERIOD;
      CHECK(std::abs(acceleration) <= ACCELERATION_LIMIT && std::abs(measured.velocity[i]) <= SPEED);
    }
    return efforts;
  }

  std::unique_ptr<Loop> loop = std::make_unique<Loop>();
  std::unique_ptr<Model> model = std::make_unique<Model>();
  Measured measured;
};

TEST(one_model_bounds_and_stops_a_coupled_arm_with_soft_gains)
{
  CoupledArm arm;
  arm.loop->new_model.put(*arm.model);
  for (int cycle = 0; cycle < 100; ++cycle, arm.cycle()) {
    arm.loop->new_command.put({40, -40});
  }
  CHECK(arm.measured.velocity[0] > 1 && arm.measured.velocity[1] < -1);
  arm.loop->latched = true;
  for (int cycle = 0; cycle < 500; ++cycle) {
    arm.cycle();
  }
  CHECK(std::hypot(arm.measured.velocity[0], arm.measured.velocity[1]) < 0.02);
}

TEST(a_first_model_or_one_of_nan_does_not_step_a_hold)
{
  for (const double weight : {30.0, double(NAN)}) {
    CoupledArm arm;
    const Vector before = arm.cycle();
    arm.model->weights[0] = weight;
    arm.loop->new_model.put(*arm.model);
    CHECK(std::abs(arm.cycle()[0] - before[0]) < 1e-9);
  }
}

TEST(a_joint_outside_its_range_moves_only_inwards)
{
  const auto loop = std::make_unique<Loop>();
  loop->activate(Interface::POSITION, PERIOD);
  loop->new_limits.put(two_joints());
  const Measured outside{{2.5, -2.5}, {}, {}, {}};
  Vector commands{};
  loop->new_command.put({3, 0});
  for (int cycle = 0; cycle < 100; ++cycle) {
    commands = loop->update(outside, nullptr, PERIOD);
  }
  CHECK(commands[0] == 2.5 && commands[1] > -2.45);
}

TEST(only_a_joint_with_no_range_may_turn_with_no_position)
{
  for (const bool is_wheel : {false, true}) {
    Arm arm(Interface::VELOCITY);
    Limits limits = two_joints();
    limits.joints[0].high = is_wheel ? INFINITY : END;
    limits.joints[0].low = -limits.joints[0].high;
    arm.loop->new_limits.put(limits);
    arm.is_blind = true;
    play(arm, 0.5);
    CHECK(is_wheel ? arm.measured.velocity[0] > 1 : arm.rests());
  }
}

TEST(a_stall_of_the_loop_does_not_step_the_position)
{
  Arm arm(Interface::POSITION);
  play(arm, 0.8);
  const double after = arm.loop->update(arm.measured, nullptr, 0.2)[0];
  CHECK(std::abs(after - arm.commands[0]) <= 2 * PERIOD * SPEED);
}

TEST(handoffs_lose_and_tear_nothing)
{
  Queue<Vector, 8> queue;
  Latest<Vector> latest;
  constexpr int COUNT = 2000;
  std::thread writer([&] {
    for (int i = 1; i <= COUNT; ++i) {
      Vector item;
      item.fill(i);
      latest.put(item);
      while (!queue.push(item)) {
        std::this_thread::yield();
      }
    }
  });
  double newest = 0;
  for (int i = 1; i <= COUNT; ++i, queue.pop()) {
    while (!queue.front()) {
      std::this_thread::yield();
    }
    CHECK(queue.front()->front() == i && queue.front()->back() == i);
    if (const Vector * item = latest.take()) {
      CHECK(item->front() == item->back() && item->front() > newest);
      newest = item->front();
    }
    CHECK(newest >= i);
  }
  writer.join();
}

TEST(update_allocates_nothing)
{
  // Every cycle of every test checks that. This shows that an allocation would be counted.
  const long before = allocations;
  Arm arm(Interface::POSITION);
  CHECK(allocations > before);
  play(arm, 0.5);
}

int main(int, char ** arguments) { tests.at(arguments[1])(); }
