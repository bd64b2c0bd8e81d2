builtin_interfaces/Time stamp
string task_id
string kind
string message
string data_json
