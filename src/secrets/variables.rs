//! Decides whether a named value, such as an environment variable, looks like a secret.

use heck::ToSnakeCase;

use super::formats;
use crate::pattern::Pattern;

/// Matches the snake_case names of secrets. Whole words are compared, so that
/// `tokenizers_parallelism` and `git_author_name` do not match.
static SECRET_NAME: Pattern = Pattern::new(
    r"(?x)
      (?:password|passwd|passphrase|secret|token|apikey|credentials?)\d*(?:_|$)
    | (?:^|_)(?:api|access|private|signing|encryption|master)_key(?:_|$)
    | (?:^|_)(?:key|pass|secrets|cookie)$
    | _(?:pwd|pat|auth|dsn)$
    | ^(?:authorization|sshpass|bw_session|op_session_.*|docker_auth_config)$",
);

/// Matches the names of settings that only concern a secret, and of keys that are not secret.
static SETTING_NAME: Pattern = Pattern::new(
    r"(?x)
      _(?:file|path|dir|ur[il]|endpoint|host|port|name|type|id|arn|header|prefix|helper|provider
         |backend|store|command|cmd|limit|length|count|ttl|timeout|expiry|enabled|policy)$
    | (?:^|_)(?:public|publishable|cache|sort|primary|foreign|partition|project|routing)_key$
    | ^(?:next_public|max|use|no|skip)_",
);

/// Returns whether the name or the value of a variable looks like a secret.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    is_secret_name(name) || formats::contains_secret(value)
}

/// Returns whether `name`, in any letter case or style, is a usual name for a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_snake_case();
    // Whoever knows a webhook's URL can post to it.
    name.ends_with("webhook_url") || (SECRET_NAME.matches(&name) && !SETTING_NAME.matches(&name))
}
