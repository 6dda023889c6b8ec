#include "agent/session/masking/trust_variables.h"

#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"

#define JAVA_OPTION "-Djavax.net.ssl.trustStore=" SANDBOX_FILES_DIR "/" STORE_JAVA

static const char *const variables[][2] = {
    {"SSL_CERT_FILE", STORE_BUNDLE},
    {"CURL_CA_BUNDLE", STORE_BUNDLE},
    {"GIT_SSL_CAINFO", STORE_BUNDLE},
    {"REQUESTS_CA_BUNDLE", STORE_BUNDLE},
    {"PIP_CERT", STORE_BUNDLE},
    {"CARGO_HTTP_CAINFO", STORE_BUNDLE},
    {"AWS_CA_BUNDLE", STORE_BUNDLE},
    {"DENO_CERT", STORE_BUNDLE},
    {"NODE_EXTRA_CA_CERTS", STORE_ADDITIONS},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", STORE_BUNDLE},
};

void trust_add_variables(const char *java_options, struct wire_message *rules)
{
    for (size_t i = 0; i < COUNT(variables); i++)
        wire_add_format(rules, WIRE_VARIABLE, "%s=" SANDBOX_FILES_DIR "/%s", variables[i][0],
                        variables[i][1]);
    /* A later option wins, so a store of the command's own choosing still counts. */
    if (!java_options || !strstr(java_options, JAVA_OPTION))
        wire_add_format(rules, WIRE_VARIABLE, "JAVA_TOOL_OPTIONS=" JAVA_OPTION "%s%s",
                        java_options ? " " : "", java_options ? java_options : "");
}
