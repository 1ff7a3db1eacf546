//! Detects credentials, such as passwords and API keys, so that workflows do not store them.
//!
//! A credential is recognized either by its format or by the name of its key. `find` is used to
//! refuse input that contains one, and `redact` removes them from text.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex_lite::{Captures, Regex};
use serde_json::Value;

const REDACTED: &str = "[redacted]";

/// The endings of key names whose value is a credential. For example, `db_password` matches, but
/// `password_policy` does not.
const SECRET_KEY_NAMES: &str = "password|passwd|passphrase|secret|token|credentials?|authorization\
                     |(?:api|access|secret|private|signing)[_-]?key";

/// Matches a snake_case key that ends in one of `SECRET_KEY_NAMES`.
static SECRET_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(?:^|_)(?:{SECRET_KEY_NAMES})$")));

/// The patterns of credentials in text: private keys, tokens with a known prefix, passwords in
/// URLs, authorization headers, and assignments such as `password=…`. In each match, the first
/// capture group that matched is the credential.
static SECRET_PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    let known_tokens = [
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"gh[pousr]_[A-Za-z0-9]{20,}",
        r"(?:github_pat_|glpat-|sk-|pypi-|AIza)[\w-]{20,}",
        r"(?:npm|hf)_[A-Za-z0-9]{30,}",
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
        r"xox[a-z]-[A-Za-z0-9-]{10,}",
        r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*",
    ];
    [
        pattern(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$))"),
        pattern(&format!(r"\b({})", known_tokens.join("|"))),
        pattern(r"://[^\s:/@]*:([^\s/@]+)@"),
        pattern(r"(?i)\b(?:bearer|authorization: *basic) +([\w.~+/=-]{16,})"),
        // An unquoted value after a colon must contain a digit. A plain word there, as in "token:
        // expired", is more likely to be prose than a credential.
        pattern(&format!(
            r#"(?i)(?:{SECRET_KEY_NAMES})["']?(?: *= *["']?| *: *["'])([^\s"'=$<\[{{][^\s"']{{3,}})|(?:{SECRET_KEY_NAMES}): *([^\s"']{{3,}}\d[^\s"']*)"#
        )),
    ]
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are fixed, and every test compiles them")
}

/// Returns the path of the first credential in `value`, such as `input.a[1]`. `path` is the path of
/// `value` itself. The result never contains the credential, even if it is used as a key.
pub fn find(value: &Value, path: &str) -> Option<String> {
    let contains_secret = |text: &str| SECRET_PATTERNS.iter().any(|pattern| pattern.is_match(text));
    match value {
        Value::String(text) => contains_secret(text).then(|| path.to_owned()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| find(item, &format!("{path}[{index}]"))),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            if contains_secret(key) {
                return Some(format!("a key of {path}"));
            }
            let path = format!("{path}.{key:.60}");
            let has_secret_key = value.as_str().is_some_and(|text| !text.trim().is_empty())
                && SECRET_KEY.is_match(&key.to_snake_case());
            if has_secret_key {
                Some(path)
            } else {
                find(value, &path)
            }
        }),
        _ => None,
    }
}

/// Replaces each credential in `text` with `[redacted]`.
pub fn redact(text: &str) -> String {
    let hide = |found: &Captures| {
        let whole = found.get(0).map_or(0..0, |whole| whole.range());
        let secret = found
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map_or(whole.clone(), |secret| secret.range());
        [
            &found[0][..secret.start - whole.start],
            REDACTED,
            &found[0][secret.end - whole.start..],
        ]
        .concat()
    };
    SECRET_PATTERNS
        .iter()
        .fold(text.to_owned(), |text, pattern| {
            pattern.replace_all(&text, hide).into_owned()
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_found_and_redacted_in_place() {
        let filler = "a1B2".repeat(9);
        let key = format!(
            "-----BEGIN RSA {0}-----\n{filler}\n-----END RSA {0}-----",
            "PRIVATE KEY"
        );
        for (before, secret, after) in [
            ("key ", format!("AKIA{}", "Q7".repeat(8)), " here"),
            ("", format!("ghp_{filler}"), "\n"),
            ("use ", format!("sk-ant-{filler}"), "."),
            ("", format!("xoxb-{filler}"), ""),
            ("jwt ", format!("eyJ{filler}.eyJ{filler}.{filler}"), " end"),
            ("a\n", key, "\nb"),
            ("postgres://me:", "letmein".into(), "@db/app"),
            ("Authorization: Bearer ", filler.clone(), ""),
            ("DB_PASSWORD=", "letmein".into(), " ./run"),
            ("{\"apiKey\": \"", "letmein".into(), "\"}"),
            ("password: ", "letmein2".into(), ""),
        ] {
            let text = format!("{before}{secret}{after}");
            assert_eq!(
                find(&json!({"a": [0, text]}), "input").as_deref(),
                Some("input.a[1]"),
                "{text}"
            );
            assert_eq!(redact(&text), format!("{before}{REDACTED}{after}"));
        }
    }

    #[test]
    fn a_credential_is_recognized_by_its_key_name() {
        for name in [
            "password",
            "apiKey",
            "GITHUB_TOKEN",
            "client-secret",
            "aws_secret_access_key",
        ] {
            assert_eq!(
                find(&json!({name: "x"}), "input"),
                Some(format!("input.{name}"))
            );
        }
    }

    #[test]
    fn text_that_only_mentions_credentials_is_not_redacted() {
        let input = json!({"max_tokens": "4096", "password_policy": "strict", "token": "", "secret": false});
        assert_eq!(find(&input, "input"), None);
        for text in [
            "rotate the password and the API key",
            "error: unexpected token: identifier",
            "task-with-a-rather-long-branch-name",
            "https://example.com:8080/a@b",
            "TOKEN=$FROM_THE_VAULT",
            "if token == other",
            "9edb9740c2bd621400602f7f8e0921400602f7f8",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
