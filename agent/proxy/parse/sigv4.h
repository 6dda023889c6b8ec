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

/*
 * Services differ in how a target is written for signing, and clients in how they read AWS's rules.
 * A form is a number below this, which stands for one way with the path and one with the query.
 */
#define SIGV4_FORMS 12

bool sigv4_parse(const char *authorization, struct sigv4_claim *claim);

/* Adds what AWS calls the string to sign, for the claim's scope and fields. */
void sigv4_describe(const struct sigv4_request *request, const struct sigv4_claim *claim,
                    unsigned form, struct buffer *description);

/* The signature that this secret key gives such a description. */
void sigv4_sign(const struct buffer *description, const struct sigv4_claim *claim,
                const char *secret, char signature[SIGV4_HEX_SIZE]);

void sigv4_hash(const struct buffer *bytes, char hex[SIGV4_HEX_SIZE]);
