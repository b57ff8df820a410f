-- The private tables of a trace, laid out to be small and quick. Only views.sql is public.
--
-- A column that refers to another table holds an id of it, or NULL for unknown. Kinds and flags
-- hold the values of the enums in catalog.h and records.h, which therefore never change.

CREATE TABLE _run (
    id INTEGER PRIMARY KEY, tool INT, run_id INT, origin INT, lacks INT, epoch_ns INT,
    zero_ns INT, -- the stored time at which the trace starts
    finished INT
);

-- One row if the writer had the whole trace in memory, and else none.
CREATE TABLE _outline (
    id INTEGER PRIMARY KEY, zero_ns INT, length_ns INT, work_start_ns INT, work_end_ns INT
);

CREATE TABLE _names (id INTEGER PRIMARY KEY, text TEXT NOT NULL, demangled TEXT);

CREATE TABLE _processes (
    id INTEGER PRIMARY KEY, host INT, name INT, pid INT, rank INT, max_queues INT, unrecorded INT
);

CREATE TABLE _threads (id INTEGER PRIMARY KEY, process INT, name INT, tid INT);

CREATE TABLE _gpus (
    id INTEGER PRIMARY KEY, host INT, name INT, uuid INT, bus_id INT, upstream INT, number INT,
    numa_node INT, sm_count INT, threads_per_sm INT, memory_bytes INT, pcie_generation INT,
    pcie_width INT, pcie_max_generation INT, pcie_max_width INT
);

CREATE TABLE _lanes (id INTEGER PRIMARY KEY, process INT, gpu INT, context_id INT);

CREATE TABLE _streams (
    id INTEGER PRIMARY KEY, lane INT, name INT, stream_id INT, priority INT, kind INT
);

CREATE TABLE _shapes (
    id INTEGER PRIMARY KEY, grid_x INT, grid_y INT, grid_z INT, block_x INT, block_y INT,
    block_z INT, shared_bytes INT, registers INT
);

CREATE TABLE _sites (id INTEGER PRIMARY KEY, function INT, file INT, line INT, byte_offset INT);

CREATE TABLE _notes (
    id INTEGER PRIMARY KEY, kind INT, text INT, process INT, count INT, start_ns INT, end_ns INT
);

-- ns is a double, written out in full.
CREATE TABLE _calibrations (
    id INTEGER PRIMARY KEY, kind INT, gpu INT, other_gpu INT, bytes INT, ns TEXT
);

-- Records, in the order in which they arrived. Ids count from 1.

CREATE TABLE _calls (
    id INTEGER PRIMARY KEY, start INT, duration INT, correlation INT, thread INT, name INT,
    flags INT
);

CREATE TABLE _kernels (
    id INTEGER PRIMARY KEY, start INT, duration INT, correlation INT, stream INT, flags INT,
    channel INT, name INT, shape INT
);

-- Copies, memsets and migrations.
CREATE TABLE _transfers (
    id INTEGER PRIMARY KEY, start INT, duration INT, correlation INT, stream INT, flags INT,
    channel INT, kind INT, bytes INT, src_memory INT, dst_memory INT, src_gpu INT, dst_gpu INT
);

CREATE TABLE _ranges (
    id INTEGER PRIMARY KEY, start INT, duration INT, name INT, thread INT, kind INT
);

-- A call may have several, each with some of the facts.
CREATE TABLE _details (
    id INTEGER PRIMARY KEY, correlation INT, process INT, stream INT, lane INT, event INT,
    site INT, bytes INT
);

-- What each run of 4096 records spans, in time and in its key: the correlation id, or a range's
-- name. This stands in for indexes, at a thousandth of their size. The id is 8 times the block's
-- number, plus the table's number in the order above.
CREATE TABLE _blocks (
    id INTEGER PRIMARY KEY, start_ns INT, end_ns INT, lowest_key INT, highest_key INT
);
