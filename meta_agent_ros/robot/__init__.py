"""How the tuner, tools and campaigns use a robot, real or simulated."""
