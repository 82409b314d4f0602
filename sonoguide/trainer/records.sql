BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    learner TEXT NOT NULL,
    started_at TEXT NOT NULL,  -- ISO 8601, local time with its offset
    scan TEXT NOT NULL,  -- as commands take it: a path, or phantom:WEEKS:SEED
    scan_title TEXT NOT NULL,
    plane TEXT NOT NULL,
    level TEXT NOT NULL,
    difficulty TEXT NOT NULL,
    setting TEXT NOT NULL,  -- JSON: what a replay needs besides the samples
    hints INTEGER NOT NULL DEFAULT 0,
    seconds REAL NOT NULL DEFAULT 0,
    path_mm REAL NOT NULL DEFAULT 0,
    turned_deg REAL NOT NULL DEFAULT 0,
    -- These stay NULL until a picture is scored.
    offset_mm REAL,
    tilt_deg REAL,
    framing_mm REAL,
    level_deg REAL,
    passed INTEGER,
    points INTEGER
);

CREATE TABLE IF NOT EXISTS samples (
    attempt INTEGER NOT NULL REFERENCES attempts ON DELETE CASCADE,
    seconds REAL NOT NULL,
    sample TEXT NOT NULL  -- JSON: the pose, the beam, and the instruction on screen
);
CREATE INDEX IF NOT EXISTS samples_by_attempt ON samples (attempt);

PRAGMA user_version = 1;
COMMIT;
