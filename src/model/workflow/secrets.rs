//! Recognises credentials, by their own shape or by the name they are given.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex_lite::{Captures, Regex};
use serde_json::Value;

const REDACTED: &str = "[redacted]";

/// The last words of a name whose value is a credential: `db_password`, but not `password_policy`.
const NAMES: &str = "password|passwd|passphrase|secret|token|credentials?|authorization\
                     |(?:api|access|secret|private|signing)[_-]?key";

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?:^|_)(?:{NAMES})$")));

/// In each, group 1 is the credential.
static SHAPES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    let issued = [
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
        pattern(&format!(r"\b({})", issued.join("|"))),
        pattern(r"://[^\s:/@]*:([^\s/@]+)@"),
        pattern(r"(?i)\b(?:bearer|authorization: *basic) +([\w.~+/=-]{16,})"),
        // After a colon, a plain word is more likely prose ("token: expired") than a credential.
        pattern(&format!(
            r#"(?i)(?:{NAMES})["']?(?: *= *["']?| *: *["'])([^\s"'=$<\[{{][^\s"']{{3,}})|(?:{NAMES}): *([^\s"']{{3,}}\d[^\s"']*)"#
        )),
    ]
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are fixed, and every test compiles them")
}

/// Where in `value` the first credential is, as a path below `path`. The path never shows the credential.
pub fn find(value: &Value, path: &str) -> Option<String> {
    let has_shape = |text: &str| SHAPES.iter().any(|shape| shape.is_match(text));
    match value {
        Value::String(text) => has_shape(text).then(|| path.to_owned()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, item)| find(item, &format!("{path}[{at}]"))),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            if has_shape(key) {
                return Some(format!("a key of {path}"));
            }
            let path = format!("{path}.{key:.60}");
            let is_named = value.as_str().is_some_and(|text| !text.trim().is_empty())
                && NAME.is_match(&key.to_snake_case());
            if is_named {
                Some(path)
            } else {
                find(value, &path)
            }
        }),
        _ => None,
    }
}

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
    SHAPES.iter().fold(text.to_owned(), |text, shape| {
        shape.replace_all(&text, hide).into_owned()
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
    fn a_name_gives_a_credential_away() {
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
    fn talk_about_credentials_is_left_alone() {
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
