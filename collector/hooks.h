/* Notices what would otherwise end the recording unannounced: another CUPTI client, such as
 * torch.profiler, and the ways out of a program that skip its exit handlers. */
#ifndef CUTLINE_COLLECTOR_HOOKS_H
#define CUTLINE_COLLECTOR_HOOKS_H

void hooks_install(void);

#endif
