BEGIN TRANSACTION;
CREATE TABLE evidence (skill TEXT NOT NULL, run TEXT NOT NULL, note TEXT, at INTEGER NOT NULL, PRIMARY KEY (skill, run));
INSERT INTO "evidence" VALUES('bisect','monday','helped',1798889624907);
CREATE TABLE promotion (skill TEXT PRIMARY KEY, confidence TEXT NOT NULL);
INSERT INTO "promotion" VALUES('packed','high');
COMMIT;
PRAGMA user_version = 1;
