# What a GuardedController needs to know of one joint, in SI.
string name
float64 min_position         # infinite for a continuous joint
float64 max_position
float64 max_velocity
float64 max_acceleration
float64 braking              # the deceleration of a stop
float64 max_effort           # this and the three below matter only on an effort interface
float64 hold_kp
float64 hold_kd
bool gravity_compensated
float64 path_tolerance       # kept from the range's ends, and allowed past the end of a way to rest
float64 max_deviation        # a position step that is farther from the joint is refused
