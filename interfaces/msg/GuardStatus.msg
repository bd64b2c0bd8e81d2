string profile_hash
string stop_reason   # empty unless a stop is latched
bool shadow
string[] unready     # why commands would be rejected now: stale states, sensors, absent controllers
string[] unready_controllers   # for each of those, the controller that it holds up, or "" for all
string[] moving      # controllers
string[] leased      # joints whose gains are on trial
