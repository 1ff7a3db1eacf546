//! Made-up secrets are assembled at run time, so that no scanner mistakes this file for a leak.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn filler() -> String {
    "a1B2".repeat(9)
}

fn marker(word: &str) -> String {
    format!("-----{word} RSA {}-----", "PRIVATE KEY")
}

/// Returns the secrets of a project with one copied file, whose repository contains `committed`.
fn with_copy(name: &'static str, content: &str, committed: &'static str) -> Secrets {
    let files = vec![(name.to_owned(), content.to_owned())];
    Secrets::new(|| files, |value| committed.contains(value))
}

/// Returns texts with a secret of a known format, as the text before it, the secret and the rest.
fn known_formats() -> Vec<(String, String, String)> {
    let filler = filler();
    let begin = marker("BEGIN");
    let end = marker("END");
    [
        ("key ", format!("AKIA{}", "Q7".repeat(8)), " here"),
        ("", format!("ghp_{filler}"), "\n"),
        (r"first\n", format!("ghp_{filler}"), ""),
        ("\x1b[31m", format!("sk_live_{filler}"), "\x1b[0m"),
        ("use ", format!("sk-ant-{filler}"), "."),
        ("", format!("xoxb-{filler}"), ""),
        ("a=b;", format!("AccountKey={}==", "Q7+".repeat(20)), ";c=d"),
        ("jwt ", format!("eyJ{filler}.eyJ{filler}.{filler}"), " end"),
        ("postgres://me:", "letmein".into(), "@db/app"),
        ("redis://:", "p@ss:w0rd".into(), "@[::1]"),
        (
            "jdbc:mysql://db/app?user=me&password=",
            "letmein".into(),
            "&ssl=true",
        ),
        ("Authorization: Bearer ", filler.clone(), ""),
        (
            &format!("{begin}\n"),
            "c2hvcnQ=".into(),
            &format!("\n{end}"),
        ),
        (
            &format!("KEY=\"{begin}\\n"),
            format!("{filler}\\nAB=="),
            &format!("\\n{end}\""),
        ),
        (&format!("1 | {begin}\n2 | "), filler.clone(), "\n3 | cut"),
        (&format!("\"{begin}\" +\n\""), filler.clone(), "\" +\n"),
    ]
    .map(|(before, secret, after)| (before.to_owned(), secret, after.to_owned()))
    .into()
}

#[test]
fn known_formats_are_redacted_in_place() {
    for (before, secret, after) in known_formats() {
        assert_eq!(
            Secrets::default().redact(&format!("{before}{secret}{after}")),
            format!("{before}{REDACTED}{after}")
        );
    }
}

#[test]
fn code_and_prose_are_never_redacted() {
    for text in [
        "const token = parseBearer(header);",
        "fix: token = null on expiry",
        "password = request.form['password']",
        "let api_key = self.config.oauth2_api_key;",
        "error: unexpected token: identifier",
        "Use Bearer authentication/authorization here",
        "task-with-a-rather-long-branch-name sk-fading-circle-container-wide",
        "https://example.com:8080/a@b",
        "x://db?password=${PASSWORD} x://db?password={password} x://db?password=%s&a=b",
        "postgres://${USER}:${PASSWORD}@db f'amqp://{user}:{password}@{host}' x://%s:%s@db",
        "9edb9740c2bd621400602f7f8e0921400602f7f8",
        &format!("HEADER = \"{}\"\nreturn\n", marker("BEGIN")),
        &format!(
            "pem.replace(\"{}\", x).replace(\"{}\")",
            marker("BEGIN"),
            marker("END")
        ),
    ] {
        assert_eq!(Secrets::default().redact(text), text);
    }
}

#[test]
fn a_variable_is_secret_by_its_name_or_its_value() {
    let secret_names = "GITHUB_TOKEN STRIPE_KEY KEY PGPASSWORD MYSQL_PWD DB_PASS SECRET_KEY_BASE \
        AWS_SECRET_ACCESS_KEY ANTHROPIC_API_KEY OPENAI_API_KEY_2 npm_config__authToken SENTRY_DSN \
        AZURE_DEVOPS_EXT_PAT CARGO_REGISTRY_TOKEN clientSecret COMPOSER_AUTH SSHPASS \
        SLACK_WEBHOOK_URL";
    for name in secret_names.split_whitespace() {
        assert!(is_secret_variable(name, "x"), "{name}");
    }
    let ordinary_names = "PATH PWD OLDPWD HOME XAUTHORITY GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM \
        SSH_AUTH_SOCK GIT_ASKPASS GIT_CONFIG_KEY_0 MAX_THINKING_TOKENS PASSWORD_STORE_DIR \
        KEYTIMEOUT GNOME_KEYRING_CONTROL CACHE_KEY OAUTH_TOKEN_URL MONKEY COMPASS XDG_SESSION_ID \
        DATABASE_URL PYTHON_KEYRING_BACKEND TIKTOKEN_CACHE_DIR";
    for name in ordinary_names.split_whitespace() {
        assert!(!is_secret_variable(name, "postgres://db/app"), "{name}");
    }
    assert!(is_secret_variable("DATABASE_URL", "postgres://me:pw@db"));
    assert!(is_secret_variable("X", &format!("ghp_{}", filler())));
}

#[test]
fn own_secrets_are_long_values_with_a_secret_name_or_format_that_the_repository_lacks() {
    let settings = "export SESSION_SECRET='correct horse battery'\nDB_PASS=plainlongword # old\n\
        PIN_SECRET=elevenchars\nGREETING=good-morning-everyone\nDEV_PASSWORD=dev-password-1\n\
        TLS_KEY=./certs/server.pem\nDATABASE_URL=postgres://app:bare-password-77@db\n\
        {\"apiKey\": \"from-a-json-file\", \"port\": 1}\n";
    let secrets = with_copy(".env", settings, "dev-password-1");
    for value in [
        "correct horse battery",
        "plainlongword",
        "bare-password-77",
        "from-a-json-file",
    ] {
        assert_eq!(secrets.redact(&format!("a {value}!")), "a [redacted]!");
    }
    let rest = "elevenchars good-morning-everyone dev-password-1 ./certs/server.pem";
    assert_eq!(secrets.redact(rest), rest);

    let key_file = with_copy("config/master.key", "0123456789abcdef\n", "");
    assert_eq!(key_file.redact("0123456789abcdef"), REDACTED);
    assert_eq!(
        key_file.redact_own("0123456789abcdef at x://me:letmein@db"),
        "[redacted] at x://me:letmein@db"
    );
}

#[test]
fn a_diff_keeps_its_lines_and_their_signs() {
    let diff = |data: &str, value: &str| {
        format!(
            "@@ -1,4 +1,2 @@\n-{}\n-{data}\n-{data}\n-{}\n+api_key = \"{value}\"\n\
             +url = postgres://postgres:postgres@localhost\n",
            marker("BEGIN"),
            marker("END")
        )
    };
    assert_eq!(
        Secrets::default().redact_diff(&diff(&filler(), &filler())),
        diff(REDACTED, REDACTED)
    );
}

#[test]
fn a_logged_line_of_json_is_redacted_inside_its_strings() {
    let secrets = with_copy(".env", r#"DB_PASSWORD='with"quote\and-more'"#, "");
    let line = |key: &str, password: &str| {
        let text = format!("{}\n{key}\n{}\n{password}", marker("BEGIN"), marker("END"));
        json!({"content": [{"text": text}], "count": 1})
    };
    let raw = format!("{}\n", line(&filler(), r#"with"quote\and-more"#));
    let logged: Value = serde_json::from_str(&logged(secrets, &raw, 16)).unwrap();
    assert_eq!(logged, line(REDACTED, REDACTED));
}

#[test]
fn a_workflows_input_is_searched_by_format_assignment_and_key() {
    let formats = known_formats().into_iter();
    let assignments = [
        "DB_PASSWORD=letmein ./run",
        "{\"apiKey\": \"letmein\"}",
        "password: letmein2",
    ];
    for text in formats
        .map(|(before, secret, after)| before + &secret + &after)
        .chain(assignments.map(str::to_owned))
    {
        let found = find_in_input(&json!({"a": [0, text]}), "input");
        assert_eq!(found.as_deref(), Some("input.a[1]"), "{text}");
    }
    for name in ["password", "apiKey", "GITHUB_TOKEN", "client-secret"] {
        let found = find_in_input(&json!({name: "x"}), "input");
        assert_eq!(found, Some(format!("input.{name}")));
    }
    let harmless = json!({
        "max_tokens": "4096", "password_policy": "strict", "token": "", "secret": false,
        "notes": ["rotate the password", "unexpected token: identifier", "TOKEN=$FROM_THE_VAULT"],
    });
    assert_eq!(find_in_input(&harmless, "input"), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_surrounding_text_hides_a_secret_or_loses_a_line(
        before in "[a-z数:/@=\"\\\\ \n-]{0,30}",
        after in "[a-z数:/@=\"\\\\ \n-]{0,30}",
    ) {
        let secrets = with_copy(".env", &format!("{before}\nTOKEN=own-value-数-123\n{after}"), "");
        let text = format!("{before}own-value-数-123{after} ghp_{} {before}", filler());
        let redacted = secrets.redact(&text);
        prop_assert!(!redacted.contains("own-value") && !redacted.contains("a1B2"));
        prop_assert!(!redacted.contains('\u{FFFD}'), "a character was split");
        prop_assert_eq!(redacted.lines().count(), text.lines().count());
    }
}

/// Passes `text` through a [`StreamRedactor`] in chunks of `size` bytes.
fn logged(secrets: Secrets, text: &str, size: usize) -> String {
    let mut redactor = StreamRedactor::new(secrets);
    let chunks = text.as_bytes().chunks(size);
    let mut log = Vec::from_iter(chunks.flat_map(|chunk| redactor.add(chunk)));
    log.extend(redactor.finish());
    String::from_utf8(log).unwrap()
}

#[test]
fn a_log_is_redacted_wherever_its_chunks_end() {
    for (before, secret, after) in known_formats() {
        for size in [1, 7, 1000] {
            assert_eq!(
                logged(
                    Secrets::default(),
                    &format!("{before}{secret}{after}"),
                    size
                ),
                format!("{before}{REDACTED}{after}")
            );
        }
    }
}

#[test]
fn a_secret_that_is_streamed_in_pieces_is_redacted() {
    let piece = |kind: &str, text: &str| {
        let update = json!({"sessionUpdate": kind, "content": {"text": text}});
        format!("{}\n", json!({"params": {"update": update}}))
    };
    let thought = piece("agent_thought_chunk", "Hmm.");
    let pieces = ["Use gh", "p_a1", &filler(), "."].map(|text| piece("agent_message_chunk", text));
    let end = "{\"id\": 1}\n";
    assert_eq!(
        logged(
            Secrets::default(),
            &[&thought, &pieces.concat(), end].concat(),
            50
        ),
        [
            &thought,
            &piece("agent_message_chunk", "Use [redacted]."),
            end
        ]
        .concat()
    );
}
