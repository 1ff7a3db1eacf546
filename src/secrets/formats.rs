//! Recognizes secrets by their format. Each function returns the positions of the secrets in one
//! line.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::pattern::{Pattern, compile};

/// The tokens of well-known services.
const TOKEN_FORMATS: [&str; 15] = [
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",                       // AWS
    r"AccountKey=[A-Za-z0-9+/]{40,}=*",                   // Azure
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",     // GitHub
    r"glpat-[\w-]{20,}",                                  // GitLab
    r"sk-(?:ant|proj|svcacct|admin|or|live)-[\w-]{16,}",  // Anthropic, OpenAI and OpenRouter
    r"sk-[A-Za-z0-9]{20,}",                               // Other model providers
    r"AIza[\w-]{30,}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{20,}", // Google
    r"(?:npm|hf|gsk)_[A-Za-z0-9]{30,}",                   // npm, Hugging Face and Groq
    r"pypi-Ag[\w-]{20,}",                                 // PyPI
    r"dckr_pat_[\w-]{20,}",                               // Docker Hub
    r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",    // Stripe
    r"xox[a-z]-[A-Za-z0-9-]{10,}",                        // Slack
    r"SG\.[\w-]{20,}\.[\w-]{20,}",                        // SendGrid
    r"hvs\.[A-Za-z0-9][\w-]{40,}",                        // Vault
    r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{10,}",            // JSON Web Tokens
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| compile(&TOKEN_FORMATS.join("|")));
/// Matches the end of an escape sequence, such as `\n` or a terminal color.
static ESCAPE_AT_END: Pattern = Pattern::new(r"(?:\\[nrt]|\[[0-9;]*m|%[0-9A-F]{2})$");
static AUTHORIZATION: Pattern =
    Pattern::new(r"(?:[Bb]earer|[Aa]uthorization: *[Bb]asic) +([\w.~+/-]{16,}=*)");
/// Matches `://user:password@`. The characters exclude those of templates, such as `${PASSWORD}`.
static URL_LOGIN: Pattern =
    Pattern::new(r"://([\w.%+~-]*):([\w.%+~!^&=,;-][\w.%+~!^&=,;:$*#@-]*)@[\w\[]");
/// Matches a password that is a parameter of a URL, as in JDBC. The second group is the password,
/// as in [`URL_LOGIN`].
static URL_PARAMETER: Pattern =
    Pattern::new(r#"://[^\s"']*?[?&;]([Pp]assword)=([\w.%+~!^-][\w.%+~!^=$*@/-]{3,})"#);
/// Matches `name = "value"` in source code, and the unquoted form in settings files.
static ASSIGNMENT: Pattern = Pattern::new(
    r#"([A-Za-z_][\w.-]*)["']?\s*(?::=|=>|[:=])\s*(?:"([^"]+)"|'([^']+)'|([^\s"'(]+)\s*(?:$|\s#))"#,
);

static KEY_BEGIN: Pattern = Pattern::new(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----");
static KEY_END: Pattern = Pattern::new(r"-----END ");
/// Matches text that is nothing but base64, with line breaks that may be escaped.
static ONLY_BASE64: Pattern =
    Pattern::new(r"^(?:\s|\\[nr])*([A-Za-z0-9+/][A-Za-z0-9+/=\\]{2,}?)(?:\s|\\[nr])*$");
static LONG_BASE64: Pattern = Pattern::new(r"(?:\\[nr])?([A-Za-z0-9+/]{32,}=*)");
/// Matches the lines that may come before the data of an encrypted key.
static KEY_HEADER: Pattern = Pattern::new(r"^\s*$|(?:Proc-Type|DEK-Info|Version|Comment): ");

/// Finds the tokens of well-known services, and the values of authorization headers.
pub(super) fn tokens(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let known = TOKEN.find_iter(line).map(|found| found.range());
    let in_headers = AUTHORIZATION
        .captures_iter(line)
        .filter_map(|found| found.get(1))
        .filter(|value| looks_random(value.as_bytes()));
    known
        .filter(|range| starts_word(line, range.start))
        .chain(in_headers.map(|value| value.range()))
}

/// Returns whether a new word begins at `position`. The `sk-` in `task-list` begins none.
fn starts_word(line: &[u8], position: usize) -> bool {
    let before = &line[position.saturating_sub(16)..position];
    !before.last().is_some_and(u8::is_ascii_alphanumeric) || ESCAPE_AT_END.is_match(before)
}

/// A password in a URL.
pub(super) struct UrlPassword {
    pub range: Range<usize>,
    /// Whether it is a stand-in or a well-known default, as in `postgres:postgres`.
    pub is_example: bool,
}

pub(super) fn url_passwords(line: &[u8]) -> impl Iterator<Item = UrlPassword> {
    static EXAMPLE: Pattern = Pattern::new(
        r"(?i)^(?:(?:my|your|db)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token)|changeme|x+|\.+)$",
    );
    let logins = URL_LOGIN.captures_iter(line);
    let parameters = URL_PARAMETER.captures_iter(line);
    logins.chain(parameters).filter_map(|found| {
        let password = found.get(2)?;
        let text = password.as_bytes();
        let is_format_string = matches!(text, b"%s" | b"%v");
        (!is_format_string).then(|| UrlPassword {
            range: password.range(),
            is_example: text == &found[1] || EXAMPLE.is_match(text),
        })
    })
}

/// Finds assignments of a literal value, and returns the name and the value's position.
pub(super) fn assignments(line: &[u8]) -> impl Iterator<Item = (&str, Range<usize>)> {
    ASSIGNMENT.captures_iter(line).filter_map(|found| {
        let name = str::from_utf8(found.get(1)?.as_bytes()).ok()?;
        let value = found.iter().skip(2).flatten().next()?;
        Some((name, value.range()))
    })
}

/// Returns the name and the value's position, if the line is an unquoted `NAME=value` as in a
/// `.env` file. Such a value may contain spaces and parentheses, unlike those of [`assignments`].
pub(super) fn env_setting(line: &[u8]) -> Option<(&str, Range<usize>)> {
    static SETTING: Pattern =
        Pattern::new(r#"^(?:export +)?([A-Z][A-Z0-9_]*)=([^\s"'`$].*?)(?:\s+#.*)?\s*$"#);
    let found = SETTING.captures(line)?;
    let name = str::from_utf8(found.get(1)?.as_bytes()).ok()?;
    let value = found.get(2)?;
    (!KEY_BEGIN.is_match(value.as_bytes())).then_some((name, value.range()))
}

/// Returns whether `text` looks generated: it is long, and switches between letters and digits
/// more often than a name such as `oauth2_access_token` does.
pub(super) fn looks_random(text: &[u8]) -> bool {
    let is_token_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=_.~-".contains(byte);
    let digit_groups = text
        .split(|byte| !byte.is_ascii_digit())
        .filter(|digits| !digits.is_empty());
    text.len() >= 16
        && text.iter().all(is_token_byte)
        && text.iter().any(u8::is_ascii_alphabetic)
        && digit_groups.count() >= 3
}

/// Finds the data of private keys in consecutive lines.
///
/// The `BEGIN` line alone is no secret, because code that reads keys contains it too.
#[derive(Default)]
pub(super) struct PrivateKeys {
    state: KeyState,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum KeyState {
    #[default]
    Outside,
    /// The `BEGIN` line stood alone, so the following lines are the key's data.
    InBlock,
    /// More text followed the `BEGIN` marker, so only long runs of base64 count as data.
    InCode,
}

impl PrivateKeys {
    pub fn find(&mut self, line: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.state != KeyState::Outside {
            self.find_data(line, 0, &mut found);
            if found.is_empty() && !KEY_HEADER.is_match(line) {
                self.state = KeyState::Outside;
            }
        }
        for begin in KEY_BEGIN.find_iter(line) {
            self.state = KeyState::InBlock;
            self.find_data(line, begin.end(), &mut found);
            if self.state == KeyState::InBlock && !line[begin.end()..].trim_ascii().is_empty() {
                self.state = KeyState::InCode;
            }
        }
        found
    }

    /// Finds the data between `start` and the `END` marker, or else the end of the line.
    fn find_data(&mut self, line: &[u8], start: usize, found: &mut Vec<Range<usize>>) {
        let end = KEY_END.find_at(line, start).map(|marker| marker.start());
        let text = &line[start..end.unwrap_or(line.len())];
        let is_data = self.state == KeyState::InBlock && ONLY_BASE64.is_match(text);
        let pattern = if is_data { &ONLY_BASE64 } else { &LONG_BASE64 };
        let data = pattern.captures_iter(text).filter_map(|data| data.get(1));
        found.extend(data.map(|data| start + data.start()..start + data.end()));
        if end.is_some() {
            self.state = KeyState::Outside;
        }
    }
}

/// Returns whether `text` contains a secret of any known format.
pub(super) fn contains_secret(text: &str) -> bool {
    let text = text.as_bytes();
    tokens(text).next().is_some()
        || url_passwords(text).next().is_some()
        || KEY_BEGIN.is_match(text)
}
