# How a GuardedController's effort joints answer, near one pose. Arrays are in the order of its
# joints, and matrices are given row by row.
float64[] positions
float64[] weights           # the efforts that carry the arm there; zero if the drives do
float64[] motion_loads      # those that the present motion adds: its own, and other controllers'
float64[] weight_slopes     # how the weights change with the positions
float64[] inertia
float64[] inverse_inertia
