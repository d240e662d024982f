"""The schema of a herd database.

`clocks`, `streams` and `blocks` hold device data. `assignments`, `settings` and `coefficients` hold
user input. `shares` and `days` are derived from those, and stored only for speed. Columns that end
in `_s` or `_utc` are Unix seconds.

Users may add columns, so queries name every column and qualify it in a join.
"""

APPLICATION_ID = int.from_bytes(b"CUDh", "big")

# Excludes the earlier stream of a recording that was analysed again.
_FORMAT_1_STREAMS = """
    SELECT s.key, s.clock, s.channel, s.animal, s.model, s.kinds, s.name, s.revision, s.start_ms,
           s.end_ms, c.device, c.source, c.origin_utc, c.trust,
           c.origin_utc IS NOT NULL AND c.trust != 'unconfirmed' AS dated
    FROM streams s JOIN clocks c ON c.uid = s.clock
    WHERE c.source != 'recording' OR s.revision = c.revision"""
# Also excludes withdrawn and replaced recordings. Queries use this subquery, because a user may
# have dropped the `current_streams` view.
CURRENT_STREAMS = f"""{_FORMAT_1_STREAMS}
    AND NOT EXISTS (SELECT 1 FROM recordings r WHERE r.clock = c.uid AND r.state != 'counted')"""

_FORMAT_1 = (
    """CREATE TABLE clocks (
        uid TEXT PRIMARY KEY,
        device TEXT NOT NULL,
        source TEXT NOT NULL,
        origin_utc REAL,
        trust TEXT NOT NULL,
        revision INTEGER NOT NULL
    ) WITHOUT ROWID""",
    "CREATE INDEX clocks_by_device ON clocks (device)",
    """CREATE TABLE streams (
        key TEXT PRIMARY KEY,
        clock TEXT NOT NULL REFERENCES clocks,
        channel INTEGER NOT NULL,
        animal TEXT,                -- as logged; an assignment overrides it
        model TEXT NOT NULL,
        kinds TEXT NOT NULL,
        name TEXT NOT NULL,
        revision INTEGER NOT NULL,  -- the highest clock revision received with this stream
        start_ms INTEGER NOT NULL,  -- on its clock
        end_ms INTEGER NOT NULL
    ) WITHOUT ROWID""",
    "CREATE INDEX streams_by_clock ON streams (clock)",
    """CREATE TABLE blocks (
        id INTEGER PRIMARY KEY,
        stream TEXT NOT NULL REFERENCES streams,
        day INTEGER NOT NULL,        -- on its clock; the next three are relative to that day
        extent_ms INTEGER NOT NULL,
        start_ms INTEGER NOT NULL,
        end_ms INTEGER NOT NULL,
        listened_ms INTEGER NOT NULL,
        movements INTEGER NOT NULL,
        packed BLOB NOT NULL,
        UNIQUE (stream, day)
    )""",
    "CREATE INDEX block_extents ON blocks (stream, day, extent_ms)",
    """CREATE TABLE assignments (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        device TEXT,
        channel INTEGER,
        animal TEXT,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,  -- infinite if open-ended
        excluded TEXT         -- if set, the reason for excluding the device or the animal
    )""",
    "CREATE INDEX assignments_by_device ON assignments (device)",
    "CREATE INDEX assignments_by_animal ON assignments (animal)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE coefficients (
        feed TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        kg_per_bite REAL NOT NULL,
        kg_per_eating_min REAL NOT NULL,
        kg_per_chewing_energy REAL NOT NULL,
        low_ratio REAL NOT NULL,
        high_ratio REAL NOT NULL
    )""",
    """CREATE TABLE shares (  -- allocations: the part of a dated block that is one animal's
        animal TEXT NOT NULL,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        block INTEGER NOT NULL REFERENCES blocks,
        zero_ms INTEGER NOT NULL,  -- Unix milliseconds at the start of the block's day
        excluded TEXT,
        PRIMARY KEY (animal, start_s, block)
    ) WITHOUT ROWID""",
    "CREATE INDEX shares_by_block ON shares (block)",
    """CREATE TABLE days (  -- the cache of each animal's coverage, bouts and counts
        animal TEXT NOT NULL,
        day INTEGER NOT NULL,  -- UTC days since 1970
        method TEXT,           -- the cache version and the bout model; NULL if stale
        packed BLOB,
        UNIQUE (animal, day)
    )""",
    "CREATE INDEX outdated_days ON days (animal, day) WHERE method IS NULL",
    f"CREATE VIEW current_streams AS {_FORMAT_1_STREAMS}",
    f"PRAGMA application_id = {APPLICATION_ID}",
)

_FORMAT_2 = (
    # 1 if an assignment gave the animal, and 0 if the device logged its ID.
    "ALTER TABLE shares ADD COLUMN assigned INTEGER NOT NULL DEFAULT 0",
    # 1 if it also overrides a recording's own animal; NULL until `refresh_allocations` sets it.
    "ALTER TABLE assignments ADD COLUMN overrides_recordings INTEGER",
    "CREATE TABLE stale_blocks (block INTEGER PRIMARY KEY)",  # allocations to recompute
    "INSERT INTO stale_blocks (block) SELECT id FROM blocks"
    " WHERE EXISTS (SELECT 1 FROM assignments WHERE excluded IS NULL)",
    """CREATE TABLE roster (  -- a row is a group membership, a departure, or a group's settings
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        animal TEXT,
        group_name TEXT,
        first_day TEXT,  -- an ISO date; NULL if open-ended
        last_day TEXT,
        left_s REAL,
        feeding TEXT,
        day_start TEXT
    )""",
    "CREATE INDEX roster_by_animal ON roster (animal)",
    """CREATE TABLE closures (  -- the end of an illness episode, as a user recorded it
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        animal TEXT,      -- NULL for a group's episode
        group_name TEXT,  -- NULL for an animal's episode, and for the animals without a group
        time_s REAL NOT NULL,
        reason TEXT NOT NULL,
        note TEXT
    )""",
    """CREATE TABLE episode_checkpoints (  -- derived: baselines and open episodes at a past time
        time_s INTEGER PRIMARY KEY,
        fingerprint TEXT NOT NULL,  -- of the data and settings before `time_s`
        packed BLOB NOT NULL
    )""",
    """CREATE TABLE recordings (
        clock TEXT PRIMARY KEY REFERENCES clocks,
        fingerprint TEXT,  -- HASH/CHANNEL; NULL for silence, and if release 0.1.0 merged or sent it
        analysis_revision INTEGER NOT NULL,  -- of two analyses of the same audio, the higher counts
        state TEXT NOT NULL DEFAULT 'counted'  -- derived: counted, replaced or withdrawn
    ) WITHOUT ROWID""",
    "CREATE INDEX recordings_by_fingerprint ON recordings (fingerprint)",
    "INSERT INTO recordings (clock, analysis_revision)"
    " SELECT c.uid, c.revision FROM clocks c WHERE c.source = 'recording'",
    """CREATE TABLE recording_matches (  -- two files with common audio; stored in both orders
        clock TEXT NOT NULL REFERENCES clocks,
        other_clock TEXT NOT NULL REFERENCES clocks,
        PRIMARY KEY (clock, other_clock)
    ) WITHOUT ROWID""",
    """CREATE TABLE withdrawals (  -- the latest withdrawal or restoration of a recording
        clock TEXT PRIMARY KEY REFERENCES clocks,
        withdrawn INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        animal TEXT,  -- with origin_utc, the settings that it applies to
        origin_utc REAL
    ) WITHOUT ROWID""",
    "CREATE INDEX streams_by_name ON streams (name)",
    """CREATE TABLE audio_sources (  -- where the review page looks for audio
        path BLOB PRIMARY KEY,  -- relative to the database if it is inside its directory
        kind TEXT NOT NULL      -- recording (a file), device (clips and kept audio), or user
    ) WITHOUT ROWID""",
    """CREATE TABLE audio_files (  -- derived: the files whose content matches a clock
        path BLOB NOT NULL,
        clock TEXT NOT NULL REFERENCES clocks,
        stream_channel INTEGER,  -- NULL for a recording, which has one stream
        file_channel INTEGER NOT NULL,
        offset_s REAL NOT NULL,  -- on the clock
        duration_s REAL NOT NULL,
        stamp TEXT NOT NULL,  -- the size and modification time when it was matched
        PRIMARY KEY (path, clock)
    ) WITHOUT ROWID""",
    "CREATE INDEX audio_files_by_clock ON audio_files (clock, offset_s)",
    """CREATE TABLE device_reports (  -- the last status record that a device pushed in each boot
        device TEXT NOT NULL,
        boot_id TEXT NOT NULL,
        time_s REAL NOT NULL,
        report TEXT NOT NULL,  -- JSON
        PRIMARY KEY (device, boot_id)
    )""",
    """CREATE TABLE boots (  -- what parcels do not carry about the clock of a boot
        device TEXT NOT NULL,
        clock TEXT NOT NULL,
        number INTEGER,  -- as `cudlog clock` lists it on the device
        dated_by TEXT,   -- the server or table that gave the clock this origin_utc
        origin_utc REAL,
        PRIMARY KEY (device, clock)
    ) WITHOUT ROWID""",
    """CREATE TABLE corrections (  -- a user's edits; docs/corrections.md gives their rules
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        action TEXT NOT NULL,
        description TEXT NOT NULL,
        animal TEXT,  -- with start_s and end_s, as they were when the edit was made
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        closure INTEGER,  -- the row of `closures` that it inserted
        author TEXT NOT NULL,
        created_s REAL NOT NULL,
        undone_by TEXT,
        undone_s REAL
    )""",
    """CREATE TABLE correction_spans (  -- what a correction changes, on the clock of its data
        id INTEGER PRIMARY KEY,
        correction INTEGER NOT NULL REFERENCES corrections,
        clock TEXT NOT NULL REFERENCES clocks,
        channel INTEGER NOT NULL,
        day INTEGER NOT NULL,  -- as in `blocks`; the next two are relative to that day
        start_ms INTEGER NOT NULL,
        end_ms INTEGER NOT NULL,
        layer TEXT NOT NULL,  -- activity, movement, worn or excluded
        value TEXT,           -- the activity, the kind (NULL deletes) or the reason
        energy_db REAL        -- if set, the movement is inserted where there is none
    )""",
    "CREATE INDEX correction_spans_by_block ON correction_spans (clock, channel, day, layer)",
    "CREATE INDEX correction_spans_by_correction ON correction_spans (correction)",
    """CREATE TABLE excerpts (  -- audio that was sampled to validate the model
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        clock TEXT NOT NULL REFERENCES clocks,
        channel INTEGER NOT NULL,
        day INTEGER NOT NULL,
        start_ms INTEGER NOT NULL,
        end_ms INTEGER NOT NULL,
        sample TEXT NOT NULL,  -- JSON: the stratum, and the model's output without corrections
        revealed_s REAL        -- when that output was first shown
    )""",
    "CREATE INDEX excerpts_by_block ON excerpts (clock, channel, day)",
    """CREATE TABLE answers (  -- a user's labels of an excerpt
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        excerpt INTEGER NOT NULL REFERENCES excerpts,
        activity TEXT,  -- NULL if the user could not tell
        labels TEXT,    -- JSON, in seconds from the excerpt's start; NULL if it was skipped
        blind INTEGER NOT NULL,
        author TEXT NOT NULL,
        created_s REAL NOT NULL,
        withdrawn_s REAL
    )""",
    "DROP VIEW IF EXISTS current_streams",
    f"CREATE VIEW current_streams AS {CURRENT_STREAMS}",
)

MIGRATIONS = (_FORMAT_1, _FORMAT_2)
