string id
builtin_interfaces/Time created
string kind
string outcome   # success, failure or neutral
string robot
string profile_hash
string subject
string summary
string failure_reason
string record_json   # the whole record
