# Parameters of the nodes, read by the launch files and by `meta-agent bringup`.
# Limits are not set here, but in the profile.
/**/guard:
  ros__parameters:
    shadow: false

/**/agent:
  ros__parameters:
    answer_timeout: 120.0
