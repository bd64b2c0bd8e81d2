# How the tuning of one joint ended. A figure that is not known is NaN.
string joint
bool success
bool changed
string message
uint32 trials
TuningPerformance before
TuningPerformance after
float64 tf                  # the time constant of the controller's derivative filter
string model                # what was identified, in words
