# The parallel law u = kp e + ki integral(e) + kd de/dt, in SI.
float64 kp
float64 ki
float64 kd
