/* The results of `cutline calibrate`, kept in one small file per GPU, named by its UUID.
 *
 * The folder is $CUTLINE_PROFILE_DIR, or else cutline/ under $XDG_STATE_HOME or ~/.local/state. */
#ifndef CUTLINE_PROFILE_H
#define CUTLINE_PROFILE_H

#include "timeline/catalog.h"

/* Replaces catalog->machine_profile with what is saved for the catalog's GPUs. Call it once they
 * are described. A profile that is damaged, or was made with the GPU in another slot, is left out
 * with a note. */
void profile_embed(struct catalog *catalog);

/* Saves catalog->machine_profile, making the folder if need be. */
bool profile_save(const struct catalog *catalog, struct error *err);

/* NULL if the environment names none. The caller frees it. */
char *profile_folder(void);

#endif
