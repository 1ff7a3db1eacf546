//! Decides what counts as a secret, finds secrets in text, and redacts them.
//!
//! There are two kinds. Some secrets are recognized by their *format*: tokens of well-known
//! services, private keys, and passwords in URLs. The user's *own secrets* are recognized by their
//! value, which comes from the environment or from a file that is copied into worktrees.
//!
//! Text is redacted once, where a program's output is captured. Code further on can therefore store
//! and show that text without thinking about secrets. What a person wrote is never redacted.

mod formats;
mod input;
mod own;
mod redact;
mod scanner;
mod stream;
mod variables;

pub use input::find_in_input;
pub use own::{OwnSecret, Secrets};
pub use scanner::{Found, Scanner, SecretKind};
pub use stream::StreamRedactor;
pub use variables::is_secret_variable;

/// The text that replaces a secret.
pub const REDACTED: &str = "[redacted]";

#[cfg(test)]
mod tests;
