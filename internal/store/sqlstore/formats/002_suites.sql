CREATE TABLE suites (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id BLOB NOT NULL UNIQUE,
  state INTEGER NOT NULL,
  head BLOB NOT NULL
);

-- Apart from the head, which is rewritten with every outcome.
CREATE TABLE suite_specs (
  suite INTEGER PRIMARY KEY,
  spec BLOB NOT NULL
);

CREATE TABLE samples (
  suite INTEGER NOT NULL,
  number INTEGER NOT NULL,
  id BLOB NOT NULL,
  sample BLOB NOT NULL,
  PRIMARY KEY (suite, number),
  UNIQUE (suite, id)
);

-- Runs are numbered by sample, then variant, then epoch.
CREATE TABLE outcomes (
  suite INTEGER NOT NULL,
  number INTEGER NOT NULL,
  outcome BLOB NOT NULL,
  PRIMARY KEY (suite, number)
);
