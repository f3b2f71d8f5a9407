PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE access (
        user TEXT NOT NULL REFERENCES users, project TEXT NOT NULL, allowed INTEGER NOT NULL,
        PRIMARY KEY (user, project)
    );
INSERT INTO "access" VALUES('night','small',1);
CREATE TABLE scada_seen (project TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE secrets (
        digest TEXT PRIMARY KEY, kind TEXT NOT NULL, user TEXT NOT NULL REFERENCES users,
        expires REAL
    );
INSERT INTO "secrets" VALUES('a33cc94e654a248cba534a8a9015c4c4ccff630d242fc7920d586aa8556e782f','client','night',NULL);
CREATE TABLE task_events (
        id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL, body TEXT NOT NULL
    );
INSERT INTO "task_events" VALUES(1,'small','{"change": "created", "run_id": "run-b2e7a3bc78fac507", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "queued", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.481+00:00"}}');
INSERT INTO "task_events" VALUES(2,'small','{"change": "claimed", "run_id": "run-b2e7a3bc78fac507", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "running", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.492+00:00"}}');
INSERT INTO "task_events" VALUES(3,'small','{"change": "plan", "run_id": "run-b2e7a3bc78fac507", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "running", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.497+00:00"}}');
INSERT INTO "task_events" VALUES(4,'small','{"change": "completed", "run_id": "run-b2e7a3bc78fac507", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "waiting", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.499+00:00"}}');
INSERT INTO "task_events" VALUES(5,'small','{"change": "answered", "run_id": "run-afc448dfe76cae42", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "queued", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.501+00:00"}}');
INSERT INTO "task_events" VALUES(6,'small','{"change": "claimed", "run_id": "run-afc448dfe76cae42", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "running", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.503+00:00"}}');
INSERT INTO "task_events" VALUES(7,'small','{"change": "report", "run_id": "run-afc448dfe76cae42", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "running", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.505+00:00"}}');
INSERT INTO "task_events" VALUES(8,'small','{"change": "completed", "run_id": "run-afc448dfe76cae42", "task": {"task_id": "task-390f412e69ccde53", "kind": "manual", "title": "Check J2", "status": "completed", "created_by": "night", "created_at": "2026-12-25T19:57:50.481+00:00", "updated_at": "2026-12-25T19:57:50.508+00:00"}}');
CREATE TABLE tasks (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
        unique_key TEXT, status TEXT NOT NULL, lease_end REAL, body TEXT NOT NULL,
        UNIQUE (project, unique_key)
    );
INSERT INTO "tasks" VALUES(1,'task-390f412e69ccde53','small','manual:k','completed',NULL,'{"task_id":"task-390f412e69ccde53","kind":"manual","title":"Check J2","status":"completed","created_by":"night","created_at":"2026-12-25T19:57:50.481+00:00","updated_at":"2026-12-25T19:57:50.508+00:00","instruction":"Check J2","language":"en","context":{"kind":null,"start":"2026-03-02T06:00:00","end":null,"device_ids":[],"element_ids":["J2"],"reason":null},"runs":[{"run_id":"run-b2e7a3bc78fac507","execution_request_id":"request-c3e8120c7a800c55","cause":"created","status":"completed","created_at":"2026-12-25T19:57:50.481+00:00","claimed_by":"night","session_id":"s1","lease_expires_at":null,"ended_at":"2026-12-25T19:57:50.499+00:00","error":null},{"run_id":"run-afc448dfe76cae42","execution_request_id":"request-3ef5230bf10d4aaf","cause":"answer","status":"completed","created_at":"2026-12-25T19:57:50.501+00:00","claimed_by":"night","session_id":"s2","lease_expires_at":null,"ended_at":"2026-12-25T19:57:50.508+00:00","error":null}],"plan":{"revision":1,"steps":[{"id":"a","title":"Look","status":"completed","depends_on":[],"evidence":["c1"],"finding":null},{"id":"b","title":"Shut","status":"waiting","depends_on":["a"],"evidence":[],"finding":null}],"branches":[{"id":"x","after":"a","condition":"Low","if_true":["b"],"if_false":[],"taken":"if_true"}],"waits":[{"id":"w","step":"b","question":"Shut P1?","options":[]}],"protocol":"execution-plan@2","calls":[{"call_id":"c1","tool":"simulate_scenario","summary":"47.20 m","analysis_id":"a1"}]},"plan_run_id":"run-b2e7a3bc78fac507","report":{"title":"Found","markdown":"47.20 m","evidence":[{"text":"47.20 m","call_id":"c1","start":0}],"calls":[{"call_id":"c1","tool":"simulate_scenario","summary":"47.20 m","analysis_id":"a1"}]},"report_run_id":"run-afc448dfe76cae42","open_waits":[],"answers":[{"wait_id":"w","answer":"只能在夜间","question":"Shut P1?","answered_by":"night","answered_at":"2026-12-25T19:57:50.501+00:00"}]}');
CREATE TABLE users (name TEXT PRIMARY KEY, generation INTEGER NOT NULL DEFAULT 0);
INSERT INTO "users" VALUES('night',0);
CREATE INDEX tasks_by_project ON tasks (project, number);
CREATE INDEX tasks_by_status ON tasks (status, project);
CREATE INDEX tasks_by_lease ON tasks (lease_end) WHERE lease_end IS NOT NULL;
CREATE INDEX task_events_by_project ON task_events (project, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('task_events',8);
COMMIT;
