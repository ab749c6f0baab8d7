// `lope worker`, which lope starts for trials and learners, and users never type.
#include "cli/worker.h"

#include "base/relay.h"
#include "base/signals.h"
#include "cli/command.h"
#include "tune/worker.h"

int lope_serve_as_worker(lope_console *console) {
    // A batch system signals every process of a job. The tuner then says when to stop.
    lope_catch_stop_signals();
    if (lope_is_relayed())
        return lope_serve_as_rank(console);
    lope_error error;
    return lope_worker_serve(console->host, &error) == LOPE_OK ? 0
                                                               : lope_report_error(console, &error);
}
