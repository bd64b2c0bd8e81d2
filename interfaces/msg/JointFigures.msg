# What was identified of one joint and of its loop.
JointTuning tuning
Estimate[] figures
