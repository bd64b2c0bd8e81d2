# Gains and how they do, in SI. A figure that is not known is NaN.
Gains gains

# Measured on the test motion.
float64 iae
float64 peak_error
float64 peak_effort

# The peaks of the sensitivity and of its complement, on the identified model.
float64 ms
float64 mt
