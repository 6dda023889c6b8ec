#include "agent/lib/audit/events.h"

#include <syslog.h>

const struct audit_event_info audit_events[AUDIT_EVENT_COUNT] = {
    [AUDIT_SETTINGS] = {"settings", "b4ca95cb69534ba2b4accd53d421cd2f", LOG_INFO},
    [AUDIT_SETTING_IGNORED] = {"setting-ignored", "8d5b0531ebc3448cbbd1f1ff45c0e15e", LOG_NOTICE},
    [AUDIT_SESSION_OPEN] = {"session-open", "9e2509cbb90648fe9db4f8533f524215", LOG_INFO},
    [AUDIT_SESSION_CLOSE] = {"session-close", "d316c627d6be4d6a9f207070880b9003", LOG_INFO},
    [AUDIT_COMMAND] = {"command", "5c8d7fca92324e7c88a2d194f3a58ce1", LOG_INFO},
    [AUDIT_EXIT] = {"exit", "99a80d31ba694bc6afffdfff59573060", LOG_INFO},
    [AUDIT_EXEC] = {"exec", "f4df12bed9e04d05aa0c62d017487a7d", LOG_INFO},
    [AUDIT_REFUSED] = {"refused", AUDIT_REFUSED_ID, LOG_WARNING},
    [AUDIT_EGRESS] = {"egress", "ccb82cb2bead4ddca09e9539de5fd00a", LOG_INFO},
    [AUDIT_DAEMON_START] = {"daemon-start", "6a31bdcb0a6843a5b98159102eff2831", LOG_INFO},
    [AUDIT_DAEMON_STOP] = {"daemon-stop", "6bc150c1b38f481d84bbefe296390832", LOG_INFO},
    [AUDIT_HEARTBEAT] = {"heartbeat", "c1f725f3a2b340ac9eaecdffba3d06f9", LOG_INFO},
    [AUDIT_POLICY_LOADED] = {"policy-loaded", "6bb6f98669ad4825804fd14846b120d9", LOG_NOTICE},
    [AUDIT_POLICY_INVALID] = {"policy-invalid", "9571345c876f420da0b4d57190e91a80", LOG_ERR},
    [AUDIT_ENROLL] = {"enroll", "103a583929d244a2b7dbb07858230698", LOG_NOTICE},
    [AUDIT_RELEASE] = {"release", "157f8594ab7e4ffaa4de6cc6b8fcfc47", LOG_NOTICE},
    [AUDIT_CREDENTIAL] = {"credential", "ae74449789c046a6bd69df2f97453206", LOG_INFO},
    [AUDIT_APPROVAL] = {"approval", "84139d1ac4bf4f5caf9317e2237565bb", LOG_NOTICE},
    [AUDIT_STRAY] = {"stray", "682d021c19314095a3d936f34ff6576d", LOG_WARNING},
    [AUDIT_KILLED] = {"killed", "06c4c5a39313404d8a89768efecf7408", LOG_WARNING},
    [AUDIT_CREDENTIAL_CHANGED] = {"credential-changed", "72143f46f8794931a70fe1aab7202b59",
                                  LOG_NOTICE},
    [AUDIT_FINDING] = {"finding", "e273c8ffe6e5488c9171c803c9670a3e", LOG_WARNING},
    [AUDIT_EGRESS_CLOSE] = {"egress-close", "87c582ddeac34c3ea00ebddbbfe25075", LOG_INFO},
    [AUDIT_FILE] = {"file", "5cd4d03d8b8a4608aa4450ef943bd6d1", LOG_INFO},
};
