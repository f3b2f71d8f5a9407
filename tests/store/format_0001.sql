-- A store of format 0001. Every release must open it, so it never changes.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	time_ms BIGINT NOT NULL, 
	realm TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	action TEXT NOT NULL, 
	details TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1798233647325,'server','ann','tiny','b5d9d5512ce2b0a3ced4a88e','run_8582941cdfc0fd6f2d26','approval_asked','{"tool":"skill_manager","call_id":"call_4","detail":"--- skills/flush/SKILL.md\n+++ skills/flush/SKILL.md\n@@ -0,0 +1,3 @@\n+Flush a main\n+\n+Open it."}');
INSERT INTO "audit" VALUES(2,1798233647352,'server','ann','tiny','b5d9d5512ce2b0a3ced4a88e','run_8582941cdfc0fd6f2d26','approval_resolved','{"tool":"skill_manager","call_id":"call_4","outcome":"once"}');
INSERT INTO "audit" VALUES(3,1798233647377,'server','ann','tiny','b5d9d5512ce2b0a3ced4a88e','run_8582941cdfc0fd6f2d26','approved_call_ended','{"tool":"skill_manager","call_id":"call_4","outcome":"done","detail":"\u5df2\u4fdd\u5b58\u6280\u80fd flush\u3002"}');
CREATE TABLE events (
	session BIGINT NOT NULL, 
	id BIGINT NOT NULL, 
	run_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (session, id), 
	FOREIGN KEY(session) REFERENCES sessions (serial) ON DELETE CASCADE
);
INSERT INTO "events" VALUES(1,1,'run_8582941cdfc0fd6f2d26','run_started','{"message":[{"type":"text","text":"\u7ba1\u7f51 Count the pipes [script 0]"}],"model":"scripted"}');
INSERT INTO "events" VALUES(1,2,'run_8582941cdfc0fd6f2d26','session_title','{"title":"\u7ba1\u7f51 Count the pipes [script 0]"}');
INSERT INTO "events" VALUES(1,3,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-1","phase":"planning","status":"running","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,4,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-1","phase":"planning","status":"completed","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,5,'run_8582941cdfc0fd6f2d26','tool_call','{"call_id":"call_0","tool":"query_project_data","params":{"source":"network_summary"}}');
INSERT INTO "events" VALUES(1,6,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_0","phase":"tool","status":"running","title":"\u8bfb\u53d6\u9879\u76ee\u6570\u636e","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,7,'run_8582941cdfc0fd6f2d26','ui_envelope','{"protocol":"agent-ui@1","call_id":"call_0","envelope":{"kind":"metrics","title":"tiny","items":[{"label":"\u8282\u70b9","value":2,"unit":null},{"label":"\u6c34\u6e90","value":1,"unit":null},{"label":"\u6c34\u6c60","value":0,"unit":null},{"label":"\u7ba1\u6bb5","value":2,"unit":null},{"label":"\u6c34\u6cf5","value":0,"unit":null},{"label":"\u63a7\u5236\u9600","value":0,"unit":null},{"label":"\u7ba1\u957f","value":1.0,"unit":"km"}]}}');
INSERT INTO "events" VALUES(1,8,'run_8582941cdfc0fd6f2d26','tool_result','{"call_id":"call_0","toolAgentOutput":{"tool_name":"query_project_data","tool_call_id":"call_0","tool_call_args":{"source":"network_summary"},"status":"success","result_summary":"tiny\uff1a\u8282\u70b9 2 \u4e2a\uff0c\u6c34\u6e90 1 \u4e2a\uff0c\u6c34\u6c60 0 \u4e2a\uff0c\u7ba1\u6bb5 2 \u4e2a\uff0c\u6c34\u6cf5 0 \u4e2a\uff0c\u63a7\u5236\u9600 0 \u4e2a\u3002\n\u7ba1\u9053\u603b\u957f 1.00 km\uff1b2 \u4e2a\u7528\u6c34\u8282\u70b9\uff0c\u57fa\u7840\u9700\u6c34\u91cf 10 L/s\uff1b\u6a21\u62df\u65f6\u957f 24 \u5c0f\u65f6\u3002\n- \u6c34\u6e90\uff1aR1\n- \u65e0 SCADA \u6570\u636e","result":{"name":"tiny","counts":{"junctions":2,"reservoirs":1,"tanks":0,"pipes":2,"pumps":0,"valves":0},"pipe_length_m":1000.0,"demand_junctions":2,"base_demand_lps":10.0,"duration_h":24.0,"reservoir_ids":["R1"],"tank_ids":[],"pump_ids":[],"shutoff_valves":0,"customers":0,"scada_devices":0,"scada_start":null,"scada_end":null,"crs":null,"synthetic":false,"warnings":[]},"result_ref":null,"row_count":null,"files":[],"error":null}}');
INSERT INTO "events" VALUES(1,9,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_0","phase":"tool","status":"completed","title":"\u8bfb\u53d6\u9879\u76ee\u6570\u636e","summary":"tiny\uff1a\u8282\u70b9 2 \u4e2a\uff0c\u6c34\u6e90 1 \u4e2a\uff0c\u6c34\u6c60 0 \u4e2a\uff0c\u7ba1\u6bb5 2 \u4e2a\uff0c\u6c34\u6cf5 0 \u4e2a\uff0c\u63a7\u5236\u9600 0 \u4e2a\u3002\n\u7ba1\u9053\u603b\u957f 1.00 km\uff1b2 \u4e2a\u7528\u6c34\u8282\u70b9\uff0c\u57fa\u7840\u9700\u6c34\u91cf 10 L/s\uff1b\u6a21\u62df\u65f6\u957f 24 \u5c0f\u65f6\u3002\n- \u6c34\u6e90\uff1aR1\n- \u65e0 SCADA \u6570\u636e","error":null}');
INSERT INTO "events" VALUES(1,10,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-2","phase":"planning","status":"running","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,11,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-2","phase":"planning","status":"completed","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,12,'run_8582941cdfc0fd6f2d26','tool_call','{"call_id":"call_1","tool":"todowrite","params":{"todos":[{"content":"Look"}]}}');
INSERT INTO "events" VALUES(1,13,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_1","phase":"tool","status":"running","title":"\u5f85\u529e\u4e8b\u9879","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,14,'run_8582941cdfc0fd6f2d26','todo_update','{"todos":[{"content":"Look","status":"pending"}]}');
INSERT INTO "events" VALUES(1,15,'run_8582941cdfc0fd6f2d26','tool_result','{"call_id":"call_1","toolAgentOutput":{"tool_name":"todowrite","tool_call_id":"call_1","tool_call_args":{"todos":[{"content":"Look"}]},"status":"success","result_summary":"\u5f85\u529e\uff1a\u5df2\u5b8c\u6210 0/1\u3002","result":{},"result_ref":null,"row_count":null,"files":[],"error":null}}');
INSERT INTO "events" VALUES(1,16,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_1","phase":"tool","status":"completed","title":"\u5f85\u529e\u4e8b\u9879","summary":"\u5f85\u529e\uff1a\u5df2\u5b8c\u6210 0/1\u3002","error":null}');
INSERT INTO "events" VALUES(1,17,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-3","phase":"planning","status":"running","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,18,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-3","phase":"planning","status":"completed","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,19,'run_8582941cdfc0fd6f2d26','tool_call','{"call_id":"call_2","tool":"memory_manager","params":{"action":"list","scope":"user"}}');
INSERT INTO "events" VALUES(1,20,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_2","phase":"tool","status":"running","title":"\u8bb0\u5fc6","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,21,'run_8582941cdfc0fd6f2d26','tool_result','{"call_id":"call_2","toolAgentOutput":{"tool_name":"memory_manager","tool_call_id":"call_2","tool_call_args":{"action":"list","scope":"user"},"status":"success","result_summary":"user \u8303\u56f4\u5185\u6709 0 \u6761\u8bb0\u5fc6\u3002","result":{"scope":"user","entries":[]},"result_ref":null,"row_count":null,"files":[],"error":null}}');
INSERT INTO "events" VALUES(1,22,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_2","phase":"tool","status":"completed","title":"\u8bb0\u5fc6","summary":"user \u8303\u56f4\u5185\u6709 0 \u6761\u8bb0\u5fc6\u3002","error":null}');
INSERT INTO "events" VALUES(1,23,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-4","phase":"planning","status":"running","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,24,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-4","phase":"planning","status":"completed","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,25,'run_8582941cdfc0fd6f2d26','tool_call','{"call_id":"call_3","tool":"memory_manager","params":{"action":"add","scope":"user","content":"Prefers MPa"}}');
INSERT INTO "events" VALUES(1,26,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_3","phase":"tool","status":"running","title":"\u8bb0\u5fc6","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,27,'run_8582941cdfc0fd6f2d26','tool_result','{"call_id":"call_3","toolAgentOutput":{"tool_name":"memory_manager","tool_call_id":"call_3","tool_call_args":{"action":"add","scope":"user","content":"Prefers MPa"},"status":"success","result_summary":"\u5df2\u8bb0\u4f4f\uff1aPrefers MPa","result":{"id":1},"result_ref":null,"row_count":null,"files":[],"error":null}}');
INSERT INTO "events" VALUES(1,28,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_3","phase":"tool","status":"completed","title":"\u8bb0\u5fc6","summary":"\u5df2\u8bb0\u4f4f\uff1aPrefers MPa","error":null}');
INSERT INTO "events" VALUES(1,29,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-5","phase":"planning","status":"running","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,30,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-5","phase":"planning","status":"completed","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,31,'run_8582941cdfc0fd6f2d26','tool_call','{"call_id":"call_4","tool":"skill_manager","params":{"action":"write","name":"flush","description":"Flush a main","instructions":"Open it."}}');
INSERT INTO "events" VALUES(1,32,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_4","phase":"tool","status":"running","title":"\u6280\u80fd","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,33,'run_8582941cdfc0fd6f2d26','progress','{"id":"req_3c339c01420546b92bba","phase":"waiting","status":"running","title":"\u7b49\u5f85\u6279\u51c6","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,34,'run_8582941cdfc0fd6f2d26','permission_request','{"request_id":"req_3c339c01420546b92bba","call_id":"call_4","tool":"skill_manager","title":"\u4fdd\u5b58\u6280\u80fd flush","detail":"--- skills/flush/SKILL.md\n+++ skills/flush/SKILL.md\n@@ -0,0 +1,3 @@\n+Flush a main\n+\n+Open it.","detail_format":"diff","always_allowed":false}');
INSERT INTO "events" VALUES(1,35,'run_8582941cdfc0fd6f2d26','request_resolved','{"request_id":"req_3c339c01420546b92bba","action_id":null,"outcome":"once"}');
INSERT INTO "events" VALUES(1,36,'run_8582941cdfc0fd6f2d26','progress','{"id":"req_3c339c01420546b92bba","phase":"waiting","status":"completed","title":"\u7b49\u5f85\u6279\u51c6","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,37,'run_8582941cdfc0fd6f2d26','tool_result','{"call_id":"call_4","toolAgentOutput":{"tool_name":"skill_manager","tool_call_id":"call_4","tool_call_args":{"action":"write","name":"flush","description":"Flush a main","instructions":"Open it."},"status":"success","result_summary":"\u5df2\u4fdd\u5b58\u6280\u80fd flush\u3002","result":{},"result_ref":null,"row_count":null,"files":[],"error":null}}');
INSERT INTO "events" VALUES(1,38,'run_8582941cdfc0fd6f2d26','progress','{"id":"call_4","phase":"tool","status":"completed","title":"\u6280\u80fd","summary":"\u5df2\u4fdd\u5b58\u6280\u80fd flush\u3002","error":null}');
INSERT INTO "events" VALUES(1,39,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-6","phase":"planning","status":"running","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,40,'run_8582941cdfc0fd6f2d26','token','{"content":"There are 2 pipes."}');
INSERT INTO "events" VALUES(1,41,'run_8582941cdfc0fd6f2d26','progress','{"id":"planning-6","phase":"planning","status":"completed","title":"\u6b63\u5728\u601d\u8003","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,42,'run_8582941cdfc0fd6f2d26','done','{"answer":"There are 2 pipes.","evidence":[{"text":"2","call_id":"call_0","start":10}],"workerAgentOutput":{"answer":"There are 2 pipes.","evidence":[{"text":"2","call_id":"call_0","start":10}],"ui_hints":[{"kind":"metrics","title":"tiny","items":[{"label":"\u8282\u70b9","value":2,"unit":null},{"label":"\u6c34\u6e90","value":1,"unit":null},{"label":"\u6c34\u6c60","value":0,"unit":null},{"label":"\u7ba1\u6bb5","value":2,"unit":null},{"label":"\u6c34\u6cf5","value":0,"unit":null},{"label":"\u63a7\u5236\u9600","value":0,"unit":null},{"label":"\u7ba1\u957f","value":1.0,"unit":"km"}]}]},"usage":{"input":60,"output":30,"reasoning":0,"cached":0},"duration_ms":3179}');
INSERT INTO "events" VALUES(1,43,'run_3d0e89e695b78a58bce6','run_started','{"message":[{"type":"text","text":"Again [script 1]"}],"model":"scripted"}');
INSERT INTO "events" VALUES(1,44,'run_3d0e89e695b78a58bce6','progress','{"id":"planning-1","phase":"planning","status":"running","title":"Thinking","summary":null,"error":null}');
INSERT INTO "events" VALUES(1,45,'run_3d0e89e695b78a58bce6','progress','{"id":"planning-1","phase":"planning","status":"failed","title":"Thinking","summary":null,"error":"The model''s endpoint answered 400: scripted failure."}');
INSERT INTO "events" VALUES(1,46,'run_3d0e89e695b78a58bce6','error','{"code":"model_error","message":"The model''s endpoint answered 400: scripted failure."}');
CREATE TABLE images (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	session BIGINT, 
	mime_type TEXT NOT NULL, 
	bucket TEXT NOT NULL, 
	path TEXT NOT NULL, 
	FOREIGN KEY(session) REFERENCES sessions (serial) ON DELETE SET NULL
);
CREATE TABLE leases (
	replica TEXT NOT NULL, 
	url TEXT NOT NULL, 
	expires DATETIME NOT NULL, 
	PRIMARY KEY (replica)
);
CREATE TABLE memories (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	realm TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	content TEXT NOT NULL
);
INSERT INTO "memories" VALUES(1,'server','ann','','"Prefers MPa"');
CREATE TABLE messages (
	session BIGINT NOT NULL, 
	event BIGINT NOT NULL, 
	role TEXT NOT NULL, 
	content TEXT NOT NULL, 
	metadata TEXT NOT NULL, 
	PRIMARY KEY (session, event), 
	FOREIGN KEY(session) REFERENCES sessions (serial) ON DELETE CASCADE
);
INSERT INTO "messages" VALUES(1,1,'user','"\u7ba1\u7f51 Count the pipes [script 0]"','{"run_id":"run_8582941cdfc0fd6f2d26","parts":[{"type":"text","text":"\u7ba1\u7f51 Count the pipes [script 0]"}]}');
INSERT INTO "messages" VALUES(1,8,'tool','"tiny\uff1a\u8282\u70b9 2 \u4e2a\uff0c\u6c34\u6e90 1 \u4e2a\uff0c\u6c34\u6c60 0 \u4e2a\uff0c\u7ba1\u6bb5 2 \u4e2a\uff0c\u6c34\u6cf5 0 \u4e2a\uff0c\u63a7\u5236\u9600 0 \u4e2a\u3002\n\u7ba1\u9053\u603b\u957f 1.00 km\uff1b2 \u4e2a\u7528\u6c34\u8282\u70b9\uff0c\u57fa\u7840\u9700\u6c34\u91cf 10 L/s\uff1b\u6a21\u62df\u65f6\u957f 24 \u5c0f\u65f6\u3002\n- \u6c34\u6e90\uff1aR1\n- \u65e0 SCADA \u6570\u636e"','{"run_id":"run_8582941cdfc0fd6f2d26","tool_agent_output":{"tool_name":"query_project_data","tool_call_id":"call_0","tool_call_args":{"source":"network_summary"},"status":"success","result_summary":"tiny\uff1a\u8282\u70b9 2 \u4e2a\uff0c\u6c34\u6e90 1 \u4e2a\uff0c\u6c34\u6c60 0 \u4e2a\uff0c\u7ba1\u6bb5 2 \u4e2a\uff0c\u6c34\u6cf5 0 \u4e2a\uff0c\u63a7\u5236\u9600 0 \u4e2a\u3002\n\u7ba1\u9053\u603b\u957f 1.00 km\uff1b2 \u4e2a\u7528\u6c34\u8282\u70b9\uff0c\u57fa\u7840\u9700\u6c34\u91cf 10 L/s\uff1b\u6a21\u62df\u65f6\u957f 24 \u5c0f\u65f6\u3002\n- \u6c34\u6e90\uff1aR1\n- \u65e0 SCADA \u6570\u636e","result":{"name":"tiny","counts":{"junctions":2,"reservoirs":1,"tanks":0,"pipes":2,"pumps":0,"valves":0},"pipe_length_m":1000.0,"demand_junctions":2,"base_demand_lps":10.0,"duration_h":24.0,"reservoir_ids":["R1"],"tank_ids":[],"pump_ids":[],"shutoff_valves":0,"customers":0,"scada_devices":0,"scada_start":null,"scada_end":null,"crs":null,"synthetic":false,"warnings":[]},"result_ref":null,"row_count":null,"files":[],"error":null},"ui_envelopes":[{"kind":"metrics","title":"tiny","items":[{"label":"\u8282\u70b9","value":2,"unit":null},{"label":"\u6c34\u6e90","value":1,"unit":null},{"label":"\u6c34\u6c60","value":0,"unit":null},{"label":"\u7ba1\u6bb5","value":2,"unit":null},{"label":"\u6c34\u6cf5","value":0,"unit":null},{"label":"\u63a7\u5236\u9600","value":0,"unit":null},{"label":"\u7ba1\u957f","value":1.0,"unit":"km"}]}],"frontend_actions":[],"title":"\u8bfb\u53d6\u9879\u76ee\u6570\u636e"}');
INSERT INTO "messages" VALUES(1,15,'tool','"\u5f85\u529e\uff1a\u5df2\u5b8c\u6210 0/1\u3002"','{"run_id":"run_8582941cdfc0fd6f2d26","tool_agent_output":{"tool_name":"todowrite","tool_call_id":"call_1","tool_call_args":{"todos":[{"content":"Look"}]},"status":"success","result_summary":"\u5f85\u529e\uff1a\u5df2\u5b8c\u6210 0/1\u3002","result":{},"result_ref":null,"row_count":null,"files":[],"error":null},"ui_envelopes":[],"frontend_actions":[],"title":"\u5f85\u529e\u4e8b\u9879"}');
INSERT INTO "messages" VALUES(1,21,'tool','"user \u8303\u56f4\u5185\u6709 0 \u6761\u8bb0\u5fc6\u3002"','{"run_id":"run_8582941cdfc0fd6f2d26","tool_agent_output":{"tool_name":"memory_manager","tool_call_id":"call_2","tool_call_args":{"action":"list","scope":"user"},"status":"success","result_summary":"user \u8303\u56f4\u5185\u6709 0 \u6761\u8bb0\u5fc6\u3002","result":{"scope":"user","entries":[]},"result_ref":null,"row_count":null,"files":[],"error":null},"ui_envelopes":[],"frontend_actions":[],"title":"\u8bb0\u5fc6"}');
INSERT INTO "messages" VALUES(1,27,'tool','"\u5df2\u8bb0\u4f4f\uff1aPrefers MPa"','{"run_id":"run_8582941cdfc0fd6f2d26","tool_agent_output":{"tool_name":"memory_manager","tool_call_id":"call_3","tool_call_args":{"action":"add","scope":"user","content":"Prefers MPa"},"status":"success","result_summary":"\u5df2\u8bb0\u4f4f\uff1aPrefers MPa","result":{"id":1},"result_ref":null,"row_count":null,"files":[],"error":null},"ui_envelopes":[],"frontend_actions":[],"title":"\u8bb0\u5fc6"}');
INSERT INTO "messages" VALUES(1,37,'tool','"\u5df2\u4fdd\u5b58\u6280\u80fd flush\u3002"','{"run_id":"run_8582941cdfc0fd6f2d26","tool_agent_output":{"tool_name":"skill_manager","tool_call_id":"call_4","tool_call_args":{"action":"write","name":"flush","description":"Flush a main","instructions":"Open it."},"status":"success","result_summary":"\u5df2\u4fdd\u5b58\u6280\u80fd flush\u3002","result":{},"result_ref":null,"row_count":null,"files":[],"error":null},"ui_envelopes":[],"frontend_actions":[],"title":"\u6280\u80fd"}');
INSERT INTO "messages" VALUES(1,42,'assistant','"There are 2 pipes."','{"run_id":"run_8582941cdfc0fd6f2d26","worker_agent_output":{"answer":"There are 2 pipes.","evidence":[{"text":"2","call_id":"call_0","start":10}],"ui_hints":[{"kind":"metrics","title":"tiny","items":[{"label":"\u8282\u70b9","value":2,"unit":null},{"label":"\u6c34\u6e90","value":1,"unit":null},{"label":"\u6c34\u6c60","value":0,"unit":null},{"label":"\u7ba1\u6bb5","value":2,"unit":null},{"label":"\u6c34\u6cf5","value":0,"unit":null},{"label":"\u63a7\u5236\u9600","value":0,"unit":null},{"label":"\u7ba1\u957f","value":1.0,"unit":"km"}]}]}}');
INSERT INTO "messages" VALUES(1,43,'user','"Again [script 1]"','{"run_id":"run_3d0e89e695b78a58bce6","parts":[{"type":"text","text":"Again [script 1]"}]}');
INSERT INTO "messages" VALUES(1,46,'assistant','""','{"run_id":"run_3d0e89e695b78a58bce6","error":{"code":"model_error","message":"The model''s endpoint answered 400: scripted failure."}}');
CREATE TABLE runs (
	session BIGINT NOT NULL, 
	first_event BIGINT NOT NULL, 
	run_id TEXT NOT NULL, 
	replica TEXT NOT NULL, 
	last_event BIGINT, 
	PRIMARY KEY (session, first_event), 
	FOREIGN KEY(session) REFERENCES sessions (serial) ON DELETE CASCADE
);
INSERT INTO "runs" VALUES(1,1,'run_8582941cdfc0fd6f2d26','2d9639a063a19e9d',42);
INSERT INTO "runs" VALUES(1,43,'run_3d0e89e695b78a58bce6','2d9639a063a19e9d',46);
CREATE TABLE sessions (
	serial INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	realm TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	title TEXT NOT NULL, 
	todos TEXT NOT NULL, 
	granted_tools TEXT NOT NULL, 
	parent_session_id TEXT, 
	workspace TEXT, 
	created_ms BIGINT NOT NULL, 
	updated_ms BIGINT NOT NULL
);
INSERT INTO "sessions" VALUES(1,'server','ann','tiny','b5d9d5512ce2b0a3ced4a88e','"\u7ba1\u7f51 Count the pipes [script 0]"','[{"content":"Look","status":"pending"}]','[]',NULL,'conversation-ecf7b47265c908a7b08e31355399a4bb',1798233644400,1798233647679);
CREATE TABLE skills (
	realm TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	instructions TEXT NOT NULL, 
	scripts TEXT NOT NULL, 
	PRIMARY KEY (realm, project_id, name)
);
INSERT INTO "skills" VALUES('server','tiny','flush','"Flush a main"','"Open it."','{}');
CREATE UNIQUE INDEX sessions_by_id ON sessions (realm, user_id, project_id, session_id);
CREATE INDEX sessions_by_age ON sessions (realm, user_id, project_id, updated_ms, serial);
CREATE UNIQUE INDEX one_open_run ON runs (session) WHERE last_event IS NULL;
CREATE INDEX images_by_session ON images (session);
CREATE INDEX images_by_path ON images (path);
CREATE INDEX memories_by_owner ON memories (realm, user_id, project_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sessions',1);
INSERT INTO "sqlite_sequence" VALUES('memories',1);
INSERT INTO "sqlite_sequence" VALUES('audit',3);
COMMIT;
