# One way in which the guard changed a command.
string cause          # range, far, outlier, slowed, overshoot, retimed or held_back
string[] joints       # those that it changed, or a base's axes
float64[] deviations  # for each, what was sent less what was asked, in SI
string limit          # the check that made it necessary, if one did
