string id
string task_id
string text
