# One finding of a check. Numbers are SI, and NaN where they do not apply.
string joint
string quantity
float64 time      # seconds into the trajectory
float64 value
float64 limit
string severity   # info, warning, error or critical
string hook       # empty for the guard's own checks
string message
