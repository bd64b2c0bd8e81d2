# One run of the test motion with one set of gains.
string joint
uint32 number               # from 1, for each joint
string purpose              # baseline, calming, candidate or pose
string outcome              # success, failure or neutral
string reason               # why it failed
TuningPerformance performance
