-- The public interface of a trace, described column by column in docs/schema.md. Names that
-- start with an underscore are private.

CREATE VIEW _memory_kinds (id, text) AS
VALUES (1, 'pageable'), (2, 'pinned'), (3, 'device'), (4, 'array'), (5, 'managed');

CREATE VIEW _thread_places AS
SELECT t.id, t.process, p.pid, t.tid FROM _threads t JOIN _processes p ON p.id = t.process;

CREATE VIEW _stream_places AS
SELECT s.id, l.process, p.pid, g.number AS gpu, l.context_id AS context, s.stream_id AS stream
FROM _streams s
JOIN _lanes l ON l.id = s.lane
JOIN _processes p ON p.id = l.process
JOIN _gpus g ON g.id = l.gpu;

CREATE VIEW run AS
SELECT (SELECT text FROM _names WHERE id = tool) AS tool,
       (SELECT text FROM _names WHERE id = run_id) AS run_id,
       CASE origin WHEN 0 THEN 'recorded' WHEN 1 THEN 'predicted' ELSE 'synthetic' END AS origin,
       nullif(epoch_ns, 0) + zero_ns AS start_unix_ns,
       finished AND NOT EXISTS (SELECT 1 FROM _notes WHERE kind < 2) AS complete,
       rtrim(iif(lacks & 1, 'memory-kinds ', '') || iif(lacks & 2, 'copy-sizes ', '') ||
             iif(lacks & 4, 'stream-kinds ', '') || iif(lacks & 8, 'waits ', '') ||
             iif(lacks & 16, 'sites ', '') || iif(lacks & 32, 'startup ', '') ||
             iif(lacks & 64, 'migrations ', '') || iif(lacks & 128, 'common-clock ', '')) AS lacks
FROM _run;

CREATE VIEW notes AS
SELECT CASE kind WHEN 0 THEN 'incomplete' WHEN 1 THEN 'lost' WHEN 2 THEN 'skipped' ELSE 'info' END
           AS kind,
       (SELECT text FROM _names WHERE id = n.text) AS text, count, process,
       iif(start_ns OR end_ns, start_ns - (SELECT zero_ns FROM _run), NULL) AS start_ns,
       iif(start_ns OR end_ns, end_ns - (SELECT zero_ns FROM _run), NULL) AS end_ns
FROM _notes n;

CREATE VIEW processes AS
SELECT id AS process, pid, (SELECT text FROM _names WHERE id = name) AS name,
       (SELECT text FROM _names WHERE id = host) AS host, nullif(rank, -1) AS rank,
       nullif(max_queues, 0) AS max_queues, NOT unrecorded AS recorded
FROM _processes;

CREATE VIEW threads AS
SELECT t.process, p.pid, t.tid, (SELECT text FROM _names WHERE id = t.name) AS name
FROM _threads t JOIN _processes p ON p.id = t.process;

CREATE VIEW gpus AS
SELECT number AS gpu, (SELECT text FROM _names WHERE id = name) AS name,
       (SELECT text FROM _names WHERE id = host) AS host,
       (SELECT text FROM _names WHERE id = uuid) AS uuid,
       (SELECT text FROM _names WHERE id = bus_id) AS bus_id,
       (SELECT text FROM _names WHERE id = upstream) AS upstream,
       nullif(numa_node, -1) AS numa_node, nullif(sm_count, 0) AS sm_count,
       nullif(threads_per_sm, 0) AS threads_per_sm, nullif(memory_bytes, 0) AS memory_bytes,
       nullif(pcie_generation, 0) AS pcie_generation, nullif(pcie_width, 0) AS pcie_width,
       nullif(pcie_max_generation, 0) AS pcie_max_generation,
       nullif(pcie_max_width, 0) AS pcie_max_width
FROM _gpus;

CREATE VIEW calibrations AS
SELECT CASE c.kind WHEN 0 THEN 'pinned-h2d' WHEN 1 THEN 'pinned-d2h' WHEN 2 THEN 'pageable-h2d'
                   WHEN 3 THEN 'pageable-d2h' WHEN 4 THEN 'd2d' WHEN 5 THEN 'both-ways-h2d'
                   WHEN 6 THEN 'both-ways-d2h' WHEN 7 THEN 'peer' WHEN 8 THEN 'shared-h2d'
                   WHEN 9 THEN 'launch' WHEN 10 THEN 'wait' ELSE 'traced-call' END AS kind,
       (SELECT number FROM _gpus WHERE id = c.gpu) AS gpu,
       (SELECT number FROM _gpus WHERE id = c.other_gpu) AS other_gpu, nullif(c.bytes, 0) AS bytes,
       CAST(c.ns AS REAL) AS ns, round(nullif(c.bytes, 0) / CAST(c.ns AS REAL), 3) AS gb_per_s
FROM _calibrations c;

CREATE VIEW streams AS
SELECT p.gpu, p.context, p.stream, (SELECT text FROM _names WHERE id = s.name) AS name,
       CASE s.kind WHEN 1 THEN 'legacy' WHEN 2 THEN 'blocking' WHEN 3 THEN 'non-blocking' END
           AS kind,
       s.priority, p.process, p.pid
FROM _streams s JOIN _stream_places p ON p.id = s.id
WHERE s.stream_id IS NOT NULL;

CREATE VIEW calls AS
SELECT c.start - (SELECT zero_ns FROM _run) AS start_ns,
       c.start + c.duration - (SELECT zero_ns FROM _run) AS end_ns, c.duration AS duration_ns,
       (SELECT text FROM _names WHERE id = c.name) AS name,
       iif(c.flags & 1, 'driver', 'runtime') AS api, c.flags & 2 > 0 AS failed,
       c.flags & 4 > 0 AS unfinished, c.flags & 8 > 0 AS per_thread_stream,
       (SELECT stream_id FROM _streams WHERE id = d.stream) AS stream,
       (SELECT context_id FROM _lanes WHERE id = d.lane) AS context, d.event,
       nullif(d.bytes, 0) AS bytes, (SELECT text FROM _names WHERE id = s.function) AS function,
       (SELECT text FROM _names WHERE id = s.file) AS file, nullif(s.line, 0) AS line,
       t.process, t.pid, t.tid, nullif(c.correlation, 0) AS correlation
FROM _calls c
CROSS JOIN _thread_places t ON t.id = c.thread
LEFT JOIN (SELECT process, correlation, min(stream) AS stream, min(lane) AS lane,
                  min(event) AS event, min(site) AS site, max(bytes) AS bytes
           FROM _details WHERE correlation GROUP BY process, correlation) d
    ON d.process = t.process AND d.correlation = c.correlation
LEFT JOIN _sites s ON s.id = d.site;

CREATE VIEW kernels AS
SELECT k.start - (SELECT zero_ns FROM _run) AS start_ns,
       k.start + k.duration - (SELECT zero_ns FROM _run) AS end_ns, k.duration AS duration_ns,
       (SELECT coalesce(demangled, text) FROM _names WHERE id = k.name) AS name,
       nullif(s.grid_x, 0) AS grid_x, nullif(s.grid_y, 0) AS grid_y, nullif(s.grid_z, 0) AS grid_z,
       nullif(s.block_x, 0) AS block_x, nullif(s.block_y, 0) AS block_y,
       nullif(s.block_z, 0) AS block_z, iif(s.block_x, s.shared_bytes, NULL) AS shared_bytes,
       nullif(s.registers, 0) AS registers, k.flags & 4 > 0 AS whole_graph,
       k.flags & 2 > 0 AS in_graph, k.flags & 1 > 0 AS unfinished,
       p.gpu, p.context, p.stream, p.process, p.pid, nullif(k.correlation, 0) AS correlation
FROM _kernels k
CROSS JOIN _stream_places p ON p.id = k.stream
LEFT JOIN _shapes s ON s.id = k.shape;

CREATE VIEW _readable_transfers AS
SELECT t.start - (SELECT zero_ns FROM _run) AS start_ns,
       t.start + t.duration - (SELECT zero_ns FROM _run) AS end_ns, t.duration AS duration_ns,
       t.kind,
       CASE WHEN t.kind IN (1, 7) THEN 'h2d' WHEN t.kind IN (2, 8) THEN 'd2h'
            WHEN t.kind IN (4, 9) THEN 'peer' WHEN t.kind = 3 THEN 'd2d' ELSE 'h2h' END
           AS direction,
       iif(t.bytes OR (SELECT lacks & 2 = 0 FROM _run), t.bytes, NULL) AS bytes,
       round(1.0 * nullif(t.bytes, 0) / t.duration, 3) AS gb_per_s,
       (SELECT text FROM _memory_kinds WHERE id = t.src_memory) AS src_memory,
       (SELECT text FROM _memory_kinds WHERE id = t.dst_memory) AS dst_memory,
       (SELECT number FROM _gpus WHERE id = t.src_gpu) AS src_gpu,
       (SELECT number FROM _gpus WHERE id = t.dst_gpu) AS dst_gpu,
       t.flags & 8 > 0 AS prefetch, t.flags & 2 > 0 AS in_graph, t.flags & 1 > 0 AS unfinished,
       p.gpu, p.context, p.stream, p.process, p.pid, nullif(t.correlation, 0) AS correlation
FROM _transfers t CROSS JOIN _stream_places p ON p.id = t.stream;

CREATE VIEW copies AS
SELECT start_ns, end_ns, duration_ns, direction, bytes, gb_per_s, src_memory, dst_memory, src_gpu,
       dst_gpu, in_graph, unfinished, gpu, context, stream, process, pid, correlation
FROM _readable_transfers WHERE kind < 6;

CREATE VIEW memsets AS
SELECT start_ns, end_ns, duration_ns, bytes, dst_memory, in_graph, unfinished, gpu, context, stream,
       process, pid, correlation
FROM _readable_transfers WHERE kind = 6;

CREATE VIEW migrations AS
SELECT start_ns, end_ns, duration_ns, direction, bytes, src_gpu, dst_gpu, prefetch, gpu, process,
       pid
FROM _readable_transfers WHERE kind > 6;

CREATE VIEW ranges AS
SELECT r.start - (SELECT zero_ns FROM _run) AS start_ns,
       r.start + r.duration - (SELECT zero_ns FROM _run) AS end_ns, r.duration AS duration_ns,
       (SELECT text FROM _names WHERE id = r.name) AS name,
       CASE r.kind WHEN 0 THEN 'user' WHEN 1 THEN 'operator' WHEN 2 THEN 'tracing'
                   WHEN 3 THEN 'module-load' WHEN 4 THEN 'jit' ELSE 'queue-full' END AS kind,
       t.process, t.pid, t.tid
FROM _ranges r CROSS JOIN _thread_places t ON t.id = r.thread;
