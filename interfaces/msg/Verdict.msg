builtin_interfaces/Time stamp
string controller
bool accepted
bool shadow              # the guard is in shadow mode, so nothing was sent
Violation[] violations   # an accepted command may carry warnings
Intervention[] interventions  # one for each of the violations whose quantity is `adapted`
float64 slow_down        # stretching time by this much would pass; 0 if it would not
string message
