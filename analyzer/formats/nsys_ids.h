/* Turns the ids in an Nsight Systems export into catalog entries. An entry is added when a record
 * first refers to it, so idle GPUs and unrelated processes stay out. */
#ifndef CUTLINE_NSYS_IDS_H
#define CUTLINE_NSYS_IDS_H

#include "formats/database.h"
#include "timeline/catalog.h"

struct nsys_ids;

/* Reads the tables that describe the run. Free the result either way. */
bool nsys_ids_read(struct database *database, struct catalog *catalog, struct nsys_ids **out,
                   struct error *err);
void nsys_ids_free(struct nsys_ids *ids);

/* An entry of StringIds; "" if there is none. */
const char *nsys_text(const struct nsys_ids *ids, int64_t string_id);
uint32_t nsys_name(struct nsys_ids *ids, int64_t string_id);

/* These two take a globalPid or a globalTid. */
bool nsys_has_process(const struct nsys_ids *ids, int64_t global_id);
uint32_t nsys_process(struct nsys_ids *ids, int64_t global_id);

uint32_t nsys_thread(struct nsys_ids *ids, int64_t global_tid);

uint32_t nsys_gpu(struct nsys_ids *ids, uint32_t process, uint32_t device_id);
uint32_t nsys_lane(struct nsys_ids *ids, uint32_t process, uint32_t device_id, uint32_t context_id);
uint32_t nsys_stream(struct nsys_ids *ids, uint32_t lane, uint32_t stream_id);

/* A lane of the process on that device, for a record that has no context. */
uint32_t nsys_any_lane(struct nsys_ids *ids, uint32_t process, uint32_t device_id);

/* A wait's device id is often wrong, so this goes by the context id alone if it can. */
uint32_t nsys_named_lane(struct nsys_ids *ids, uint32_t process, uint32_t device_id,
                         uint32_t context_id);

/* A wait's stream need not belong to the waiting context, so this goes by the id alone if it can.
 * `lane` is for a stream that has not been seen. */
uint32_t nsys_named_stream(struct nsys_ids *ids, uint32_t lane, uint32_t stream_id);

#endif
