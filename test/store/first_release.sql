-- A store as the first release wrote it. Every later release must open it, so never edit it.
PRAGMA application_id = 1296123730;
BEGIN TRANSACTION;
CREATE TABLE campaign_points (
            campaign TEXT NOT NULL REFERENCES campaigns, stage TEXT NOT NULL,
            number INTEGER NOT NULL, key TEXT NOT NULL, failed INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (campaign, stage, number)
        );
INSERT INTO "campaign_points" VALUES('0d1210cc8412','a',0,'e0806452a002394af0ab651aa9f273feea32781535e79d55c0b624a89444f241',0,'{"number": 0, "point": {"x": 0.0}, "outputs": {"cost": 1.0}, "error": "", "seconds": 0.0002484420001565013, "reused": false, "provenance": "p_1150d0240bc3"}');
INSERT INTO "campaign_points" VALUES('0d1210cc8412','a',1,'2ae437b622f6bd3778e6d5c0a57e406b413b5dcd9b5af2f37015fd39ff8f48f4',0,'{"number": 1, "point": {"x": 4.0}, "outputs": {"cost": 9.0}, "error": "", "seconds": 3.774800097744446e-05, "reused": false, "provenance": "p_7d96dd27850d"}');
CREATE TABLE campaigns (
            id TEXT PRIMARY KEY, created REAL NOT NULL, cancel INTEGER NOT NULL,
            study TEXT NOT NULL, state TEXT NOT NULL
        );
INSERT INTO "campaigns" VALUES('0d1210cc8412',1.79821073155497241019e+09,0,'{"name": "square", "factors": {"x": [0, 4]}, "objectives": {"cost": "minimize"}, "evaluator": {"kind": "formula", "outputs": {"cost": "(x - 1)^2"}}, "stages": [{"name": "a", "design": "factorial", "levels": 2}, {"name": "b", "levels": 5, "checkpoint": true}]}','{"id":"0d1210cc8412","created":1798210731.5549724,"name":"square","source":"WORKSPACE/study.yaml","folder":"WORKSPACE","fresh":false,"status":"waiting","success":false,"message":"Checkpoint before stage b. Review the results so far.","progress":{"stage":"b","done":0,"failed":0,"total":5,"seconds_left":null},"approved":[],"fingerprints":{"a":"90b42e06b6d4cfe796dd24201eb8a3598e4dbd5284b7085743476cd4d135dfe8","b":"90b42e06b6d4cfe796dd24201eb8a3598e4dbd5284b7085743476cd4d135dfe8"},"conclusion":{"fidelity":"","hypervolume":null,"reference":{},"sensitivity":{"x":{"cost":null}},"front_size":1,"front":[{"point":{"x":0.0},"outputs":{"cost":1.0},"provenance":"p_1150d0240bc3"}]},"report_path":"WORKSPACE/data/campaigns/0d1210cc8412/report.html","csv_path":"WORKSPACE/data/campaigns/0d1210cc8412/results.csv","provenance":"p_edf139964e99"}');
CREATE TABLE experience (
            entry INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, created REAL NOT NULL,
            kind TEXT NOT NULL, outcome TEXT NOT NULL, status TEXT NOT NULL, robot TEXT NOT NULL,
            subject TEXT NOT NULL, task_id TEXT NOT NULL, body TEXT NOT NULL
        );
INSERT INTO "experience" VALUES(0,'8df137571b8e4c0b8cfbda82a8ce34c5',1.79821073151618170734e+09,'task','success','active','','','1d4d2182478e','{"id":"8df137571b8e4c0b8cfbda82a8ce34c5","created":1798210731.5161817,"revised":0.0,"kind":"task","summary":"why does the elbow slip?","outcome":"success","failure_reason":"","author":"measured","status":"active","scope":"global","task_id":"1d4d2182478e","task_type":"robotics","route":"","robot":"","profile_hash":"","workspace":"WORKSPACE","subject":"","tags":[],"verified_by":[],"evidence":[],"config":{},"metrics":{"turns":1.0,"duration":0.024808406829833984},"data":{}}');
INSERT INTO "experience" VALUES(2,'belt',1.79821073152761197085e+09,'trial','failure','active','arm','','','{"id":"belt","created":1798210731.527612,"revised":1798210731.5292249,"kind":"trial","summary":"belts slipped","outcome":"failure","failure_reason":"","author":"measured","status":"active","scope":"global","task_id":"","task_type":"","route":"","robot":"arm","profile_hash":"","workspace":"","subject":"","tags":[],"verified_by":[],"evidence":[],"config":{"kp":40.0},"metrics":{},"data":{}}');
CREATE TABLE experience_postings (
        start INTEGER NOT NULL, feature TEXT NOT NULL, entries BLOB NOT NULL, numbers BLOB NOT NULL,
        UNIQUE (start, feature)
    );
INSERT INTO "experience_postings" VALUES(0,'created',X'00000000',X'1F09E12AA1CBDA41');
INSERT INTO "experience_postings" VALUES(0,'kind=task',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(0,'outcome=success',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(0,'superseded',X'',X'');
INSERT INTO "experience_postings" VALUES(0,'task_type=robotics',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(0,'term=doe',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(0,'term=elbow',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(0,'term=slip',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(0,'term=why',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(0,'workspace=WORKSPACE',X'00000000',X'');
INSERT INTO "experience_postings" VALUES(1,'created',X'01000000',X'65C4E12AA1CBDA41');
INSERT INTO "experience_postings" VALUES(1,'kind=trial',X'01000000',X'');
INSERT INTO "experience_postings" VALUES(1,'number=kp',X'01000000',X'0000000000004440');
INSERT INTO "experience_postings" VALUES(1,'outcome=neutral',X'01000000',X'');
INSERT INTO "experience_postings" VALUES(1,'robot=arm',X'01000000',X'');
INSERT INTO "experience_postings" VALUES(1,'superseded',X'',X'');
INSERT INTO "experience_postings" VALUES(1,'term=belt',X'01000000',X'');
INSERT INTO "experience_postings" VALUES(1,'term=slip',X'01000000',X'');
INSERT INTO "experience_postings" VALUES(2,'created',X'02000000',X'65C4E12AA1CBDA41');
INSERT INTO "experience_postings" VALUES(2,'kind=trial',X'02000000',X'');
INSERT INTO "experience_postings" VALUES(2,'number=kp',X'02000000',X'0000000000004440');
INSERT INTO "experience_postings" VALUES(2,'outcome=failure',X'02000000',X'');
INSERT INTO "experience_postings" VALUES(2,'robot=arm',X'02000000',X'');
INSERT INTO "experience_postings" VALUES(2,'superseded',X'01000000',X'');
INSERT INTO "experience_postings" VALUES(2,'term=belt',X'02000000',X'');
INSERT INTO "experience_postings" VALUES(2,'term=slip',X'02000000',X'');
CREATE TABLE experience_revisions (id TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO "experience_revisions" VALUES('belt','{"id":"belt","created":1798210731.527612,"revised":0.0,"kind":"trial","summary":"belts slipped","outcome":"neutral","failure_reason":"","author":"measured","status":"active","scope":"global","task_id":"","task_type":"","route":"","robot":"arm","profile_hash":"","workspace":"","subject":"","tags":[],"verified_by":[],"evidence":[],"config":{"kp":40.0},"metrics":{},"data":{}}');
CREATE TABLE experience_segments (start INTEGER PRIMARY KEY, size INTEGER NOT NULL);
INSERT INTO "experience_segments" VALUES(0,1);
INSERT INTO "experience_segments" VALUES(1,1);
INSERT INTO "experience_segments" VALUES(2,1);
CREATE TABLE experience_traces (id TEXT PRIMARY KEY, trace BLOB NOT NULL);
INSERT INTO "experience_traces" VALUES('belt',X'789CAB562AC9CC4D55B2528836D051308CAD050029FF04AB');
CREATE TABLE host_events (number INTEGER PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "host_events" VALUES(1,'{"host": "opencode", "kind": "event", "session": "s", "time": 1798210733.0821624, "detail": "idle"}');
CREATE TABLE jobs (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, title TEXT NOT NULL, workspace TEXT NOT NULL,
            details TEXT NOT NULL, started REAL NOT NULL, owner TEXT NOT NULL,
            status TEXT NOT NULL DEFAULT 'running', cancelling INTEGER NOT NULL DEFAULT 0,
            progress TEXT NOT NULL DEFAULT '', fraction REAL, finished REAL,
            result TEXT NOT NULL DEFAULT '{}'
        );
INSERT INTO "jobs" VALUES('j_4419ed48','command','build','WORKSPACE','{}',1.79821073310089206689e+09,'30841 13185.30','succeeded',0,'',NULL,1.79821073310172104831e+09,'{"code": 0}');
CREATE TABLE provenance (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, tool TEXT NOT NULL,
            status TEXT NOT NULL, task_id TEXT NOT NULL, workspace TEXT NOT NULL,
            inputs_key TEXT NOT NULL, body TEXT NOT NULL
        );
INSERT INTO "provenance" VALUES(1,'p_c386d24f4cdc','campaign_stage','ok','0d1210cc8412','WORKSPACE','2a668119bf25c4744372d43f57046942d87c808deb83d26a9c44cde6f4845919','{"id":"p_c386d24f4cdc","created":1798210731.6335359,"tool":"campaign_stage","inputs":{"study":"square","stage":"a","evaluator":{"kind":"formula","timeout":600.0,"inputs":{},"depends_on":[],"outputs":{"cost":"(x - 1)^2"}}},"outputs":null,"status":"ok","changes":false,"verdicts":[],"parents":[],"read":{},"wrote":{},"workspace":"WORKSPACE","commit":"","task_id":"0d1210cc8412","robot":"","duration":0.0}');
INSERT INTO "provenance" VALUES(2,'p_1150d0240bc3','campaign_evaluation','ok','0d1210cc8412','WORKSPACE','f0b1a4def9e8808df770fd26cc0a0688473ffb386cb6361e00428a9471256e80','{"id":"p_1150d0240bc3","created":1798210732.3022351,"tool":"campaign_evaluation","inputs":{"x":0.0},"outputs":{"cost":1.0},"status":"ok","changes":false,"verdicts":[],"parents":["p_c386d24f4cdc"],"read":{},"wrote":{},"workspace":"WORKSPACE","commit":"","task_id":"0d1210cc8412","robot":"","duration":0.0002484420001565013}');
INSERT INTO "provenance" VALUES(3,'p_7d96dd27850d','campaign_evaluation','ok','0d1210cc8412','WORKSPACE','d0fc9cb75bf87e9f550ecc343b73efe8da65da71ebf26f1e62b8bf2fcb5fce85','{"id":"p_7d96dd27850d","created":1798210732.3079011,"tool":"campaign_evaluation","inputs":{"x":4.0},"outputs":{"cost":9.0},"status":"ok","changes":false,"verdicts":[],"parents":["p_c386d24f4cdc"],"read":{},"wrote":{},"workspace":"WORKSPACE","commit":"","task_id":"0d1210cc8412","robot":"","duration":0.00003774800097744446}');
INSERT INTO "provenance" VALUES(4,'p_edf139964e99','campaign_results','ok','0d1210cc8412','WORKSPACE','b752ec8f8fa5590eaeed92afb43fd607a89b1ad4239bf019b17111f7207ac613','{"id":"p_edf139964e99","created":1798210733.0724602,"tool":"campaign_results","inputs":{"campaign":"0d1210cc8412","study":"square"},"outputs":"the best of 2 points has cost 1, at x=0","status":"ok","changes":false,"verdicts":[],"parents":["p_1150d0240bc3","p_7d96dd27850d"],"read":{},"wrote":{"WORKSPACE/data/campaigns/0d1210cc8412/results.csv":"sha256:a072facbb5ddef0bd61dc0a8cce48d1578d52b05404794195f2a46999ef8e2ba","WORKSPACE/data/campaigns/0d1210cc8412/report.html":"sha256:1886cb4cfe8253218106e379e785f498939d526ee1a632f2f12aded7b24911e9"},"workspace":"WORKSPACE","commit":"","task_id":"0d1210cc8412","robot":"","duration":0.0}');
CREATE TABLE provenance_files (
            path TEXT NOT NULL, hash TEXT NOT NULL, origin TEXT NOT NULL, PRIMARY KEY (path, hash)
        ) WITHOUT ROWID;
INSERT INTO "provenance_files" VALUES('WORKSPACE/data/campaigns/0d1210cc8412/report.html','sha256:1886cb4cfe8253218106e379e785f498939d526ee1a632f2f12aded7b24911e9','p_edf139964e99');
INSERT INTO "provenance_files" VALUES('WORKSPACE/data/campaigns/0d1210cc8412/results.csv','sha256:a072facbb5ddef0bd61dc0a8cce48d1578d52b05404794195f2a46999ef8e2ba','p_edf139964e99');
CREATE TABLE provenance_parents (
            child TEXT NOT NULL, parent TEXT NOT NULL, PRIMARY KEY (child, parent)
        ) WITHOUT ROWID;
INSERT INTO "provenance_parents" VALUES('p_edf139964e99','p_1150d0240bc3');
INSERT INTO "provenance_parents" VALUES('p_edf139964e99','p_7d96dd27850d');
INSERT INTO "provenance_parents" VALUES('p_1150d0240bc3','p_c386d24f4cdc');
INSERT INTO "provenance_parents" VALUES('p_7d96dd27850d','p_c386d24f4cdc');
CREATE TABLE schedule (
            id TEXT PRIMARY KEY, cron TEXT NOT NULL, prompt TEXT NOT NULL, workspace TEXT NOT NULL,
            once INTEGER NOT NULL, due REAL NOT NULL, config TEXT NOT NULL
        );
INSERT INTO "schedule" VALUES('c_acdc91ef','0 6 * * *','check the belt','WORKSPACE',0,1800079200.0,'{"max_turns": 5}');
CREATE TABLE schema_versions (component TEXT PRIMARY KEY, version INTEGER);
INSERT INTO "schema_versions" VALUES('experience',1);
INSERT INTO "schema_versions" VALUES('agent',1);
INSERT INTO "schema_versions" VALUES('campaigns',1);
INSERT INTO "schema_versions" VALUES('provenance',1);
INSERT INTO "schema_versions" VALUES('hosts',1);
INSERT INTO "schema_versions" VALUES('schedule',1);
INSERT INTO "schema_versions" VALUES('jobs',1);
INSERT INTO "schema_versions" VALUES('workflow',1);
CREATE TABLE task_events (
            number INTEGER PRIMARY KEY, session_id TEXT NOT NULL, task_id TEXT NOT NULL,
            time REAL NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL, data TEXT NOT NULL
        );
INSERT INTO "task_events" VALUES(1,'1d4d2182478e','1d4d2182478e',1.79821073149127244952e+09,'task_started','task 1d4d2182478e: robotics, as the prompt says ''elbow''','{"prompt": "why does the elbow slip?", "acceptance_criteria": [], "constraints": [], "mode": "robotics", "session_id": "1d4d2182478e", "workspace": "WORKSPACE", "config": {}}');
INSERT INTO "task_events" VALUES(2,'1d4d2182478e','1d4d2182478e',1.79821073149820709227e+09,'experience','','{"records": [], "guidance": "Suggested route, from the prompt: Look at the profile and the running graph.\nTo verify the result:\n- Confirm it on the running graph"}');
INSERT INTO "task_events" VALUES(3,'1d4d2182478e','1d4d2182478e',1.79821073149846220014e+09,'opened','','{"thread": "main", "text": "Goal: why does the elbow slip?\n\nSuggested route, from the prompt: Look at the profile and the running graph.\nTo verify the result:\n- Confirm it on the running graph\n\nDo a short job directly. For one of several stages, look first, then call `submit_plan`."}');
INSERT INTO "task_events" VALUES(4,'1d4d2182478e','1d4d2182478e',1.79821073151553821566e+09,'model_call','','{"purpose": "turn", "step_id": "", "model": "scripted", "stop": "end", "usage": {"input": 100, "output": 10, "cache_read": 0, "cache_write": 0, "estimated": false}, "cost": 0.01, "duration": 0.005643129348754883, "error": ""}');
INSERT INTO "task_events" VALUES(5,'1d4d2182478e','1d4d2182478e',1.79821073151553821566e+09,'message','','{"thread": "main", "role": "assistant", "text": "It is the belt.", "calls": [], "call_id": "", "is_error": false, "native": null, "origin": ""}');
INSERT INTO "task_events" VALUES(6,'1d4d2182478e','1d4d2182478e',1.79821073151553821566e+09,'outcome','','{"thread": "main", "form": "prose", "success": true, "answer": "It is the belt."}');
INSERT INTO "task_events" VALUES(7,'1d4d2182478e','1d4d2182478e',1.79821073152333140376e+09,'task_finished','completed (answered)','{"status": "completed", "exit_reason": "answered", "answer": "It is the belt.", "resumable": false}');
CREATE TABLE workflow_gates (
            workspace TEXT NOT NULL, workflow TEXT NOT NULL, phase TEXT NOT NULL,
            gate TEXT NOT NULL, hash TEXT NOT NULL, time REAL NOT NULL, passed INTEGER NOT NULL,
            proof TEXT NOT NULL
        );
INSERT INTO "workflow_gates" VALUES('WORKSPACE','w','b','g','c91488c64446d03c',1.79821073310640716551e+09,1,'a person approved');
CREATE TABLE workflow_phases (
            workspace TEXT NOT NULL, workflow TEXT NOT NULL, phase TEXT NOT NULL,
            entered REAL NOT NULL, PRIMARY KEY (workspace, workflow)
        );
INSERT INTO "workflow_phases" VALUES('WORKSPACE','w','b',1.79821073310582280153e+09);
CREATE INDEX experience_by_subject ON experience (subject, robot, created);
CREATE INDEX experience_by_time ON experience (created);
CREATE INDEX task_events_by_session ON task_events (session_id);
CREATE INDEX task_starts ON task_events (task_id) WHERE kind = 'task_started';
CREATE INDEX campaign_points_by_key ON campaign_points (key);
CREATE INDEX provenance_by_inputs ON provenance (inputs_key);
CREATE INDEX provenance_by_task ON provenance (task_id);
CREATE INDEX provenance_by_tool ON provenance (tool);
CREATE INDEX provenance_children ON provenance_parents (parent);
CREATE INDEX jobs_by_time ON jobs (started);
COMMIT;
