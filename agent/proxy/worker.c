#include "agent/proxy/worker.h"

void worker_note_activity(struct worker *worker)
{
    sd_event_source_set_time_relative(worker->idle,
                                      worker->retired ? 0 : WORKER_IDLE_SECONDS * SECOND);
    sd_event_source_set_enabled(worker->idle, SD_EVENT_ONESHOT);
}
