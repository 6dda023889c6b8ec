#include "agent/lib/redact/forms.h"

#include "agent/lib/cleanup.h"

#include <ctype.h>

#define MYSQL \
    "mysql mysqladmin mysqlbinlog mysqlcheck mysqldump mysqlimport mysqlpump mysqlsh mysqlshow " \
    "mariadb mariadb-admin mariadb-check mariadb-dump mariadb-import"
#define MONGO "mongo mongodump mongoexport mongoimport mongorestore mongosh"
#define LDAP "ldapadd ldapdelete ldapmodify ldappasswd ldapsearch ldapwhoami"

static const struct form {
    enum form_kind kind;
    const char *words;
    const char *programs; /* the row holds after one of these words; NULL for always */
} forms[] = {
    {FORM_NAME_END, "password passwd passphrase secret token credential credentials authorization "
                    "cookie apikey accesskey accountkey adminkey authkey encryptionkey licensekey "
                    "masterkey privatekey secretkey signingkey subscriptionkey secretkeybase "
                    "secretstring sshpass storepass keypass"},
    {FORM_NAME_PART, "pass pwd pw auth bearer jwt sig signature"},
    {FORM_VARIABLE, "_KEY _PAT _SECRET_ID DBPASS"},
    {FORM_SWITCH, "--ask- --no- --print- --prompt- --show- --skip- --use- --with-"},

    {FORM_ATTACHED, "-p", MYSQL " 7z 7za 7zz rar unrar"},
    {FORM_OPTION, "-p", MONGO " login sshpass useradd usermod"},
    {FORM_OPTION, "-P", "bcp ipmitool mosquitto_pub mosquitto_sub sqlcmd unzip zip"},
    {FORM_OPTION, "-a", "redis-cli valkey-cli"},
    {FORM_OPTION, "-w", LDAP},
    {FORM_OPTION, "-k -K", "openssl"},
    {FORM_OPTION, "-N -P", "ssh-keygen"},
    {FORM_OPTION, "-b --body --value", "secret"},
    {FORM_OPTION, "-b", "curl"},
    {FORM_PAIR, "-u -U --user --proxy-user", "curl"},
    {FORM_PAIR, "-a", "http https xh"},
    {FORM_PAIR, "-u", "lftp"},
    {FORM_PAIR, "-U --user", "etcdctl rpcclient smbclient"},
    {FORM_PAIR, "--creds --src-creds --dest-creds --basic-auth"},
    {FORM_INPUT, "--password-stdin --with-token --with-api-key --passphrase-fd chpasswd"},
    {FORM_INPUT, "-S --stdin", "passwd sudo"},
    {FORM_INPUT, "set put", "secret"},
    {FORM_SETTER, "set setenv config --global --local -x -gx"},
    {FORM_CARRIER, "-e --env --build-arg --set --set-string --from-literal -var --var -H --header "
                   "-d --data --data-raw --data-urlencode -F --form -f --field env export declare "
                   "local readonly typeset"},

    {FORM_SCHEME, "Bearer bearer"},
    {FORM_SQL, "BY by PASSWORD password"},
    {FORM_SHAPE, "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- sk- sk_live_ sk_test_ "
                 "rk_live_ whsec_ xoxa- xoxb- xoxp- xoxs- xapp- AKIA ASIA AIza ya29. GOCSPX- npm_ "
                 "pypi- hf_ hvs. dop_v1_ dckr_pat_ SG. shpat_ tskey- AGE-SECRET-KEY- eyJ"},
};

_Static_assert(COUNT(forms) <= 8 * sizeof(form_rows), "a bit for each row");

/* NOLINTBEGIN(bugprone-macro-parentheses): `word` and `size` are names to declare. */
#define EACH_WORD(word, size, list) \
    for (const char *word = (list); ((size) = strcspn(word, " ")) > 0; \
         (word) += (size) + ((word)[size] == ' '))
/* NOLINTEND(bugprone-macro-parentheses) */

bool forms_list_has(const char *list, const char *text, size_t length)
{
    for (const char *at = list; length > 0 && *text != ' ' && (at = strchr(at, *text)); at++)
        if ((at == list || at[-1] == ' ') && strncmp(at, text, length) == 0 &&
            strcspn(at, " ") == length)
            return true;
    return false;
}

form_rows forms_of_program(const char *name)
{
    size_t length = strlen(name);
    form_rows rows = 0;

    for (size_t i = 0; i < COUNT(forms); i++)
        if (forms[i].programs && forms_list_has(forms[i].programs, name, length))
            rows |= (form_rows)1 << i;
    return rows;
}

bool forms_have(enum form_kind kind, form_rows rows, const char *text, size_t length)
{
    for (size_t i = 0; i < COUNT(forms); i++)
        if (forms[i].kind == kind && (!forms[i].programs || (rows >> i & 1)) &&
            forms_list_has(forms[i].words, text, length))
            return true;
    return false;
}

size_t forms_start(enum form_kind kind, const char *text)
{
    size_t size;

    for (const struct form *form = forms; form < forms + COUNT(forms); form++)
        EACH_WORD (word, size, form->kind == kind ? form->words : "")
            if (strncmp(word, text, size) == 0)
                return size;
    return 0;
}

/* Where the word starts in the name, if the name ends with it; or NULL. */
static const char *find_ending(const char *name, const char *end, const char *word, size_t size)
{
    while (size > 0 && end > name) {
        end--;
        if (!strchr("_-", *end) && tolower((unsigned char)*end) != word[--size])
            return NULL;
    }
    return size == 0 ? end : NULL;
}

static bool starts_a_part(const char *name, const char *at)
{
    return at == name || !isalpha((unsigned char)at[-1]) ||
           (isupper((unsigned char)*at) && islower((unsigned char)at[-1]));
}

static bool ends_as(const struct form *form, const char *name, const char *end)
{
    size_t size;

    EACH_WORD (word, size, form->words) {
        const char *at = find_ending(name, end, word, size);

        if (form->kind == FORM_VARIABLE
                ? (size_t)(end - name) >= size && memcmp(end - size, word, size) == 0
                : at && (form->kind == FORM_NAME_END || starts_a_part(name, at)))
            return true;
    }
    return false;
}

/* A number at the end, as in TOKEN_2, does not count. */
bool forms_name_a_secret(const char *name, size_t length)
{
    while (length > 0 && strchr("0123456789_-", name[length - 1]))
        length--;
    for (const struct form *form = forms; form->kind <= FORM_VARIABLE; form++)
        if (ends_as(form, name, name + length))
            return !forms_start(FORM_SWITCH, name);
    return false;
}
