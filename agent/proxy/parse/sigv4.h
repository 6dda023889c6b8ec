/* AWS's Signature Version 4, as a request's Authorization field carries it. */
#pragma once

#include "agent/proxy/parse/fields.h"

#define SIGV4_HEX_SIZE 65

struct sigv4_request {
    const char *method, *target;
    const struct buffer *fields;
    const char *payload; /* the body's hash in hex, or a word that stands for it */
};

struct sigv4_claim {
    char key_id[129], scope[257], fields[4097];
    char signature[SIGV4_HEX_SIZE];
};

/* S3 signs the path as it is sent. Other services escape it once more. */
enum sigv4_path {
    SIGV4_PATH_AS_SENT,
    SIGV4_PATH_ESCAPED,
    SIGV4_PATH_FORMS,
};

bool sigv4_parse(const char *authorization, struct sigv4_claim *claim);

/* The signature that this secret key gives the request, for the claim's scope and fields. */
void sigv4_sign(const struct sigv4_request *request, const struct sigv4_claim *claim,
                enum sigv4_path form, const char *secret, char signature[SIGV4_HEX_SIZE]);

void sigv4_hash(const struct buffer *bytes, char hex[SIGV4_HEX_SIZE]);
