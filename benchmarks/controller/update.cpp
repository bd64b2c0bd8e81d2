// Times one update of GuardedController's core, for seven joints. See controller_update.py.
#include <chrono>
#include <cstdio>
#include <memory>
#include <vector>

#include "core/loop.hpp"

using namespace meta_agent_ros;

constexpr std::size_t JOINTS = 7, CYCLES = 1'000'000;
constexpr double PERIOD = 0.001;

// A step comes in every cycle, and ceases for a fifth of each second. `wild` is another commander.
static void measure(const char * name, Interface interface, bool wild)
{
  const auto loop = std::make_unique<Loop>();
  Limits limits{{}, JOINTS, 0.25};
  limits.joints.fill({-2, 2, 2, 8, 5.6, 40, 300, 20, 0.002, 0.1});
  loop->activate(interface, PERIOD);
  loop->new_limits.put(limits);
  const auto model = std::make_unique<Model>();
  for (std::size_t i = 0; i < JOINTS; ++i) {
    model->inertia[i][i] = model->inverse_inertia[i][i] = 1;
  }
  Measured measured;
  std::vector<double> times(CYCLES);
  for (std::size_t cycle = 0; cycle < CYCLES; ++cycle) {
    const double time = static_cast<double>(cycle) * PERIOD;
    Step step{time, PERIOD, 0.02, {}, {}};
    step.velocities.fill(0.1 * std::sin(time));
    step.values.fill(interface == Interface::POSITION ? 0.1 - 0.1 * std::cos(time) : 0.1);
    measured.velocity = step.velocities;
    if (cycle % 10 == 0) {
      loop->new_model.put(*model);
    }
    if (wild) {
      step.values.fill(50 * std::sin(time));
      loop->new_command.put(step.values);
    } else if (cycle % 1000 < 800) {
      loop->new_steps.push(step);
    }
    const auto before = std::chrono::steady_clock::now();
    loop->update(measured, nullptr, PERIOD);
    measured.position = loop->take_report().reference.position;
    const auto took = std::chrono::steady_clock::now() - before;
    times[cycle] = std::chrono::duration<double, std::micro>(took).count();
  }
  std::sort(times.begin(), times.end());
  std::printf(
    "%-9s %-18s median %.2f us, p99 %.2f us, p99.9 %.2f us\n", name,
    wild ? "another commander" : "the guard's steps", times[CYCLES / 2], times[CYCLES * 99 / 100],
    times[CYCLES * 999 / 1000]);
}

int main()
{
  for (const bool wild : {false, true}) {
    measure("position", Interface::POSITION, wild);
    measure("velocity", Interface::VELOCITY, wild);
    measure("effort", Interface::EFFORT, wild);
  }
}
