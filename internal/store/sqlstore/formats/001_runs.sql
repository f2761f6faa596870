CREATE TABLE runs (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id BLOB NOT NULL UNIQUE,
  seq INTEGER NOT NULL,
  state INTEGER NOT NULL,
  head BLOB NOT NULL
);
CREATE INDEX runs_by_state ON runs (state, key);

-- label is a digest of a name and a value, so either may be of any length.
CREATE TABLE labels (
  label BLOB NOT NULL,
  run INTEGER NOT NULL,
  PRIMARY KEY (label, run)
) WITHOUT ROWID;

-- place is the run's key times 2^24, plus the step's number.
CREATE TABLE steps (
  place INTEGER PRIMARY KEY,
  output BLOB,
  feedback BLOB,
  record BLOB NOT NULL
);

-- A fork holds on to its ancestor's steps up to last_step.
CREATE TABLE shares (
  ancestor INTEGER NOT NULL,
  fork INTEGER NOT NULL,
  last_step INTEGER NOT NULL,
  PRIMARY KEY (ancestor, fork)
) WITHOUT ROWID;

-- Finished texts and captures. Where data is NULL, the bytes are in chunks.
CREATE TABLE texts (
  handle BLOB NOT NULL PRIMARY KEY,
  written INTEGER NOT NULL,
  size INTEGER NOT NULL,
  data BLOB
);

CREATE TABLE chunks (
  handle BLOB NOT NULL,
  number INTEGER NOT NULL,
  data BLOB NOT NULL,
  PRIMARY KEY (handle, number)
);

CREATE TABLE answers (
  question BLOB NOT NULL PRIMARY KEY,
  written INTEGER NOT NULL,
  answer BLOB NOT NULL
);
