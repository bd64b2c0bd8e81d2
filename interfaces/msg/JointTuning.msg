# How the tuning of one joint ended. A figure that is not known is NaN.
string joint
bool success
bool changed
string message
uint32 trials
TuningPerformance before
TuningPerformance after
