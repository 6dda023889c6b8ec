#include "agent/lib/cleanup.h"
#include "agent/lib/invocation.h"
#include "agent/lib/redact/redact.h"
#include "agent/lib/text.h"
#include "tests/unit/unit.h"

#include <stdint.h>

#define ROUNDS 4000
#define PICK(array) ((array)[next() % COUNT(array)])

/* In each, "§" stands for the secret. Words are separated by "¦". */
static const char *const ways[] = {
    "tool¦--password¦§",
    "tool¦-v¦--db-password=§¦x",
    "keytool¦-storepass¦§",
    "python3¦-u¦tool.py¦-v¦--api-key¦§",
    "sudo¦-u¦bob¦mysql¦-uroot¦-p§¦db",
    "docker¦exec¦db¦/usr/bin/mysqldump¦-p§",
    "sshpass¦-p¦§¦ssh¦-p¦22¦host.test",
    "docker¦login¦-u¦bob¦-p¦§",
    "redis-cli¦-a¦§¦ping",
    "env¦GITHUB_TOKEN=§¦make",
    "export¦AWS_SECRET_ACCESS_KEY=§",
    "docker¦run¦-e¦PGPASSWORD=§¦image",
    "java¦-Ddb.password=§¦-jar¦a.jar",
    "aws¦configure¦set¦aws_secret_access_key¦§",
    "gh¦secret¦set¦NAME¦--body¦§",
    "curl¦-sSu¦bob:§¦https://a.test",
    "curl¦--user¦bob:§",
    "curl¦-H¦Authorization: Bearer §",
    "curl¦-d¦{\"user\": \"bob\", \"password\": \"§\"}",
    "curl¦-d¦user=bob&client_secret=§&scope=all",
    "psql¦-c¦ALTER USER bob PASSWORD '§'",
};

static uint64_t seed;

static uint32_t next(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return seed >> 33;
}

static void expect(const char *script, const char *wanted)
{
    CLEANUP(freep) char *redacted = redact_script(script);

    if (!streq(redacted, wanted))
        fprintf(stderr, "\n   got: %s\nwanted: %s\n", redacted, wanted);
    CU_ASSERT_STRING_EQUAL(redacted, wanted);
}

/* Each "«secret»" is to become the mark. */
static void expect_marked(const char *marked)
{
    CLEANUP(freep)
    char *script = allocate(strlen(marked) + 1, 1), *wanted = allocate(strlen(marked) + 1, 4);
    char *typed = script, *shown = wanted;

    for (bool is_secret = false; *marked;) {
        if (starts_with(marked, "«") || starts_with(marked, "»")) {
            shown = stpcpy(shown, (is_secret = !is_secret) ? INVOCATION_REDACTED : "");
            marked += strlen("«");
            continue;
        }
        if (!is_secret)
            *shown++ = *marked;
        *typed++ = *marked++;
    }
    expect(script, wanted);
}

static void secrets_go(void)
{
    static const char *const rows[] = {
        "git clone https://u:«p%40ss»@a.test/ x",
        "psql postgres://:«x»@db",
        "psql 'postgres://u:«a/b#c@d»@db/name?x=a@b'",
        "git clone https://«0123456789abcdef0123»@a.test/r",
        "git clone https://«0123456789abcdef0123»:«x-oauth-basic»@a.test/r",
        "git clone https://x-access-token:«abc»@a.test/r",
        "curl 'http://a.test/?x=1&access_token=«abcdef»&yy=2'",
        "curl -H \"X-Api-Key: «abcdef»\" x",
        "curl -H 'authorization: bearer «a.b/c+d==»' -H Private-Token:«abc»",
        "curl --header='Authorization: Basic «Ym9iOng=»' -H'X-Auth-Token: «abc»'",
        "curl -H 'Cookie: «a=1; bb=2»' -b '«sid=abc»' -u «key»: -ubob:«x»",
        "curl -d '{\"a\":{\"apiKey\":\"«x\\\"y»\"},\"n\":1,\"pin_secret\":«1234»}'",
        "curl -d \"{\\\"token\\\": \\\"«abc»\\\"}\"",
        "curl -d '{\"body\": \"{\\\"token\\\": \\\"«abc»\\\"}\"}'",
        "curl -F 'user[password]=«a b»' -d '<password>«abc»</password>'",
        "a --db-password=«abcdef»;b",
        "GITHUB_TOKEN=«x» STRIPE_KEY='«a b;c»' DB_PASS=«a\\ b» TOKEN_2=«x» make MYSQL_PWD=«y»",
        "if true; then PASSWORD=\"«pa»${x}«ss»\" run; fi",
        "export A=1 SECRET='«a b»' && x=$(tool --token «abc») y=\"$(mysql -p«abc»)\"",
        "2>/dev/null tool --token \\\n  «abc» >out",
        "tool --password $'«a;b»' --secret «-abc»",
        "ARGS=(--token «abc»)",
        "echo «abc» | docker login -u bob --password-stdin",
        "printf %s '«a b»' | gh auth login --with-token; sudo -S id <<< «abc»",
        "openssl rsa -passin pass:«abc»; smbclient -U bob%«abc»",
        "mysql -e \"CREATE USER bob IDENTIFIED BY '«abc»'\"",
        "npm config set //r.test/:_authToken «abc»; echo //r.test/:_authToken=«abc» > .npmrc",
        "helm install --set a.password=«abc»,user=bob",
        "tool 'Server=db;User=bob;Password=«abc»;Port=1'",
        "python3 -c \"get('https://u:«abc»@a.test', token='«abc»')\"",
        "python3 -c \"get(headers={'X-Api-Key': '«abc»'})\"",
        "cat > .env <<EOF\nA=1\nTOKEN=«abc»\nB=$(tool --token «abc»)\nEOF\nls",
        "cat <<-'EOF'\n\tpassword: «abc»\n\taws_secret_access_key = «a/b»\n\tEOF\nPASSWORD='«a;b»'",
        "ssh -p 22 host.test 'mysql -p«abc»'; ssh host.test tool --token «abc»",
        "docker exec box sh -c 'TOKEN=«abc» run'; tmux new 'run --token «abc»'",
        "eval 'mysql -p'\"'\"'«a\\&b»'\"'\"'' < /dev/null && pwd -P >| /tmp/cwd",
        "true # TOKEN=«abc»",
        "echo ghp_«0123456789abcdefghij» sk-«ant-0123456789abcdefghij» AKIA«ABCDEFGHIJKLMNOP»",
        "echo eyJ«hbGciOiJub25lIn0.eyJhIjoxfQ.c2ln» 'Bearer «0123456789abcdef0»'",
        "K='-----BEGIN PRIVATE KEY-----\n«AAAABBBBCCCCDDDD»\n«AA==»\n-----END PRIVATE KEY-----'",
    };

    for (size_t i = 0; i < COUNT(rows); i++)
        expect_marked(rows[i]);
}

static void commands_paths_and_hosts_stay(void)
{
    static const char *const rows[] = {
        "",
        "curl https://a.test:8443/x@y https://a.test:80#@b.test https://a.test:/@b.test",
        "curl https://u:$(reboot)@a.test https://u:x;reboot;@a.test",
        "a --token=`reboot` --token= reboot --token $(reboot) --token \"$TOKEN\" --token; reboot",
        "a --secret=./script --token /usr/bin/reboot --token https://a.test/ --no-password reboot",
        "a --token --verbose --password -h db --token-file f --max-tokens 5 --auth=true",
        "true Authorization: Bearer reboot",
        "TOKEN= reboot; token\nreboot",
        "mkdir -p a; ssh -p22 a.test; mysql -p db; docker run -u 0:0 -p 80:80 x; sort -k 2",
        "PWD=/home/a BYPASS=all KEY=name npm run token:create",
        "git commit -m 'token: mend the parser'; echo 'token = next()' \"order by 'a'\"",
        "ghp_0123456789abcdefghij; env ghp_0123456789abcdefghij; sh ghp_0123456789abcdefghij",
        "env -u --token reboot; xargs -E --token reboot; python3 -W --token script; bash token=x",
        "--token=x; reboot",
        "sh -c - '--token=x; reboot'",
        "a > token=file; cat /tmp/sk-0123456789abcdefghij",
        "true # --token '\nreboot\n#'",
        "eval true --token ';' reboot; sh -c $x TOKEN='$(reboot)'",
    };

    for (size_t i = 0; i < COUNT(rows); i++)
        expect(rows[i], rows[i]);
    expect_marked(
        "sh -c 'TOKEN=«x» reboot'; env -S 'TOKEN=«x» reboot'; eval a --token '«x»; reboot'");
    expect_marked("python3 '-ctoken=«x»;reboot()'; env '-STOKEN=«x» reboot'");
    expect_marked("echo \"${x:-\"'\"}\" ' --token '«x»; reboot; : ''");
}

/* It starts and ends with "Zq", and has that after each other character, so no part goes unseen. */
static char *make_secret(const char *others)
{
    char *secret = allocate(64, 1), *end = stpcpy(secret, "Zq");

    for (uint32_t parts = next() % 6; parts > 0; parts--)
        end += sprintf(end, "%cZq", others[next() % strlen(others)]);
    return secret;
}

static void fill(const char *way, struct list *words)
{
    CLEANUP(freep)
    char *secret = make_secret(strpbrk(way, "\"'") ? "7!#$%&()*+,-./:;<>?@[]^_`{|}~ "
                                                   : "7!#$%&()*+,-./:;<>?@[]^_`{|}~ \"'\\");

    for (const char *end = way; *end; way = end + (*end ? strlen("¦") : 0)) {
        const char *mark = strstr(way, "§");

        end = strstr(way, "¦") ? strstr(way, "¦") : way + strlen(way);
        if (mark && mark < end)
            list_take(words, text_format("%.*s%s%.*s", (int)(mark - way), way, secret,
                                         (int)(end - mark - strlen("§")), mark + strlen("§")));
        else
            list_take(words, strndup(way, end - way));
    }
}

/* Hands the text to a shell, in one of the ways that people and agents do. */
static char *wrap(char *text, uint32_t times)
{
    static const char *const starts[] = {"bash -lc",
                                         "eval",
                                         "ssh -p 22 host.test",
                                         "su bob -c",
                                         "timeout 5 sh -e -c",
                                         "docker exec box sh -c"};

    for (; times > 0; times--) {
        CLEANUP(freep)
        char *inner = text, *quoted = invocation_quote((const char *[]){inner, NULL});

        text = text_format("%s %s", PICK(starts), quoted);
    }
    return text;
}

static void no_secret_is_left(void)
{
    seed = 1;
    for (int round = 0, failures = 0; round < ROUNDS && failures < 5; round++) {
        CLEANUP(list_clear) struct list words = {0}, masks = {0};
        CLEANUP(freep) char *script = NULL, *redacted = NULL;
        bool is_left;

        fill(PICK(ways), &words);
        script = wrap(invocation_quote((const char *const *)words.items), next() % 4);
        redacted = redact_script(script);
        is_left = strstr(redacted, "Zq");
        redact_find("", (const char *const *)words.items, &masks);
        for (size_t i = 0; i < words.count; i++) {
            CLEANUP(freep)
            char *word = invocation_redact(words.items[i], (const char *[]){NULL}, masks.items[i]);

            is_left |= strstr(word, "Zq") != NULL;
        }
        if (is_left)
            failures += fprintf(stderr, "\n%s\n%s\n", script, redacted) > 0;
        CU_ASSERT(strstr(script, "Zq") && !is_left);
    }
}

/* bash itself says which of the made-up commands it runs. No program can be found. */
static char *ask_bash(const char *script)
{
    char *ran = allocate(4096, 1);
    FILE *bash;

    setenv("SCRIPT", script, 1);
    /* NOLINTNEXTLINE(cert-env33-c) */
    bash = must(popen("exec bash -c 'command_not_found_handle() { [[ $1 = RUN[0-9][0-9] ]] && echo "
                      "$1 >&9; return 0; }; sh() { (eval \"$2\"); }; "
                      "PATH=/none; eval \"$SCRIPT\"' 9>&1 </dev/null >/dev/null 2>&1",
                      "r"));
    CU_ASSERT(fread(ran, 1, 4095, bash) < 4095);
    pclose(bash);
    return ran;
}

static void no_command_is_hidden(void)
{
    static const char *const baits[] = {
        " --token ",  " --token '",     " --token \"",  " TOKEN=",         " TOKEN='",
        " mysql -p'", " --password=\"", " 'https://u:", " '\"token\": \"", " -H 'Cookie: ",
    };
    static const char *const syntax[] = {
        "'",
        "'",
        "\"",
        "\"",
        "\\",
        "; ",
        "\n",
        " ",
        " # ",
        "`",
        "$(",
        ")",
        "${x:-",
        "}",
        "$'",
        "\\'",
        " <<E\n",
        "\nE\n",
        "; eval ",
        "; sh -c ",
        "x",
        "@a",
        "$((1<<2))",
        "\"${x:-\"'\"}\"",
        "$x",
        " | ",
        "(",
        " # '\n",
        " <<'E'\n'\nE\n",
        "$'\\''",
    };
    static const char *const calls[] = {"; RUN%d; ", "\nRUN%d\n", "$(RUN%d)",
                                        "`RUN%d`",   " RUN%d ",   "&& RUN%d "};
    unsigned n_ran = 0, n_redacted = 0;

    seed = 2;
    for (int round = 0; round < ROUNDS / 4; round++) {
        CLEANUP(freep) char *ran = NULL, *redacted = NULL;
        char script[1024], *end = stpcpy(script, "a ");

        for (int i = 10, last = 14 + (int)(next() % 8); i < last; i++) {
            uint32_t kind = next() % 4;
            const char *piece = kind == 0 ? PICK(baits) : kind == 1 ? PICK(calls) : PICK(syntax);
            int before = (int)strcspn(piece, "%");

            end += piece[before] ? sprintf(end, "%.*s%d%s", before, piece, i, piece + before + 2)
                                 : sprintf(end, "%s", piece);
        }
        redacted = redact_script(script);
        /* Only a text that has lost something is worth a process. */
        if (!strstr(script, "RUN") || streq(script, redacted)) {
            round--;
            continue;
        }
        n_redacted++;
        ran = ask_bash(script);
        for (char *rest = ran, *name; *(name = strsep(&rest, "\n")); n_ran++) {
            if (!strstr(redacted, name))
                fprintf(stderr, "\n%s ran in: %s\nwhich became: %s\n", name, script, redacted);
            CU_ASSERT_PTR_NOT_NULL(strstr(redacted, name));
        }
    }
    CU_ASSERT(n_ran > n_redacted / 10);
}

static void a_shell_is_known_by_its_file(void)
{
    CLEANUP(list_clear) struct list masks = {0};

    redact_find("/usr/bin/dash", (const char *[]){"--token=abc", "-c", "TOKEN=x;reboot", NULL},
                &masks);
    CU_ASSERT_STRING_EQUAL(masks.items[0], "");
    CU_ASSERT_STRING_EQUAL(masks.items[2], "      *");
}

CU_TestInfo unit_tests[] = {
    {"secrets go", secrets_go},
    {"commands, paths and hosts stay", commands_paths_and_hosts_stay},
    {"no secret is left", no_secret_is_left},
    {"no command is hidden", no_command_is_hidden},
    {"a shell is known by its file", a_shell_is_known_by_its_file},
    CU_TEST_INFO_NULL,
};
