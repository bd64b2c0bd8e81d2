# One identified figure, in SI.
string name
float64 value
float64 uncertainty         # to each side, at about 95%; NaN where the data cannot say
string unit
