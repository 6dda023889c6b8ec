#include "agent/root/helper/policy_reader.h"

#include "agent/lib/guard.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/rate.h"
#include "agent/lib/stamp.h"

#include <limits.h>

/* An include can name any file. It has to be one that only root can change. */
static int serve(void *data, struct wire_message *request, struct wire_message *answer,
                 char **error)
{
    const char *path = wire_get(request, FIELD_PATH);
    struct policy_reader *reader = data;
    char tree[NAME_MAX + 1] = "";
    struct file_stamp stamp;

    if (request->header.type == ASK_TERMS) {
        wire_move(&reader->terms, request);
        return 0;
    }
    if (!path || *path != '/')
        return -EBADMSG;
    stamp = file_stamp(path);
    list_take(&reader->stamps, stamp_text(&stamp, path));
    if (request->header.type == ASK_STAMP) {
        if (readlink(PADDOCK_POLICY_DIR "/" POLICY_TREE_LINK, tree, sizeof(tree) - 1) > 0)
            wire_add(answer, WIRE_TEXT, tree);
        return 0;
    }
    return wire_give_fd(answer, wire_get(request, FIELD_FLAGS) ? guard_open_folder(path, 0, error)
                                                               : guard_open(path, 0, error));
}

static void finish(void *data, struct wire_message *answer)
{
    struct policy_reader *reader = data;
    CLEANUP(freep) char *fault = NULL;

    helper_stop(&reader->helper);
    wire_get_result(answer, &fault);
    reader->done(reader->data, answer, fault);
}

void policy_reader_start(struct policy_reader *reader, sd_event *event,
                         const struct settings_account *account)
{
    static const struct helper_kind kind = {PADDOCK_POLICY_USER, 60 * SECOND, serve, finish};
    CLEANUP(freep) char *error = NULL;

    policy_reader_clear(reader);
    if (helper_start(&reader->helper, event, &kind, reader, (struct helper_start){account},
                     &error) < 0)
        reader->done(reader->data, NULL, error);
    else
        helper_give(&reader->helper, &WIRE_MESSAGE(JOB_POLICY));
}

bool policy_reader_is_current(const struct policy_reader *reader)
{
    return reader->stamps.count > 0 && !helper_is_busy(&reader->helper) &&
           stamp_texts_hold(&reader->stamps);
}

void policy_reader_clear(struct policy_reader *reader)
{
    helper_stop(&reader->helper);
    wire_clear(&reader->terms);
    list_clear(&reader->stamps);
}
