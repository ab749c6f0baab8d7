// A run that is killed early leaves only its first checkpoint, which looks like any other.
#ifndef LOPE_CLI_UNTRAINED_H
#define LOPE_CLI_UNTRAINED_H

#include "base/listener.h"
#include "store/snapshot.h"

void lope_warn_if_untrained(const lope_snapshot *snapshot, const char *file,
                            const lope_listener *listener);

#endif
