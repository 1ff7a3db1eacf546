//! Styled text that is safe to print to a terminal.
//!
//! Titles, diffs and logs come from agents and may contain escape sequences. Every string is
//! sanitized when it becomes a `Text`, so the only escape sequences in the output are agentflow's
//! own styles.

use std::fmt::{self, Display};
use std::ops::Add;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

/// A sequence of sanitized spans, each with its own style. Use `+` to append text.
#[derive(Clone, Debug, Default)]
pub struct Text(Vec<(Style, String)>);

pub fn plain(text: impl Display) -> Text {
    Text::styled(Style::new(), text)
}

pub fn bold(text: impl Display) -> Text {
    Text::styled(Style::new().bold(), text)
}

pub fn dim(text: impl Display) -> Text {
    Text::styled(Style::new().dimmed(), text)
}

pub fn red(text: impl Display) -> Text {
    Text::styled(AnsiColor::Red.on_default(), text)
}

pub fn green(text: impl Display) -> Text {
    Text::styled(AnsiColor::Green.on_default(), text)
}

pub fn yellow(text: impl Display) -> Text {
    Text::styled(AnsiColor::Yellow.on_default(), text)
}

pub fn cyan(text: impl Display) -> Text {
    Text::styled(AnsiColor::Cyan.on_default(), text)
}

impl Text {
    fn styled(style: Style, text: impl Display) -> Self {
        Self(vec![(style, sanitize(&text.to_string()))])
    }

    /// Returns the width in terminal columns. A Chinese character, for example, takes two.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, span)| span.width()).sum()
    }

    /// Puts the text on one line and truncates it to `columns`. Truncated text ends in `…`.
    pub fn fit(mut self, columns: usize) -> Self {
        for (_, span) in &mut self.0 {
            *span = span.replace(['\n', '\t'], " ");
        }
        if self.width() <= columns {
            return self;
        }
        let mut remaining = columns.saturating_sub(1);
        let mut kept = Vec::new();
        for (style, span) in self.0 {
            if span.width() > remaining {
                kept.push((
                    style,
                    format!(
                        "{}{}",
                        prefix(&span, remaining),
                        if columns > 0 { "…" } else { "" }
                    ),
                ));
                break;
            }
            remaining -= span.width();
            kept.push((style, span));
        }
        Self(kept)
    }

    /// Replaces line breaks and tabs with spaces, without truncating the text.
    pub fn on_one_line(self) -> Self {
        self.fit(usize::MAX)
    }

    /// Returns the text with the ANSI escape sequences of its styles. Write it to an `anstream`
    /// stream, which removes them when colour is off.
    pub fn ansi(&self) -> impl Display {
        struct Ansi<'a>(&'a Text);
        impl Display for Ansi<'_> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0
                    .0
                    .iter()
                    .try_for_each(|(style, span)| write!(f, "{style}{span}{style:#}"))
            }
        }
        Ansi(self)
    }
}

/// Formats the text without its styles.
impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(_, span)| f.write_str(span))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        plain(text)
    }
}

impl From<&String> for Text {
    fn from(text: &String) -> Self {
        plain(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        plain(text)
    }
}

impl<T: Into<Text>> Add<T> for Text {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self.0.extend(more.into().0);
        self
    }
}

/// Returns the longest prefix of `text` that fits in `columns`.
fn prefix(text: &str, columns: usize) -> &str {
    // Measure whole prefixes instead of adding up characters, because a variation selector or a
    // joiner changes the width of the character before it. The `take` limits the work for text with
    // many zero-width characters.
    let prefixes = text
        .char_indices()
        .take(8 * (columns + 1))
        .map(|(end, _)| &text[..end]);
    prefixes
        .take_while(|prefix| prefix.width() <= columns)
        .last()
        .unwrap_or_default()
}

/// Returns whether a terminal would interpret `c` instead of displaying it. That is true of control
/// characters other than newline and tab, and of the Unicode marks that change the text direction
/// or break lines.
pub(super) fn is_terminal_control(c: char) -> bool {
    let changes_layout = matches!(
        c,
        '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
    );
    changes_layout || (c.is_control() && c != '\n' && c != '\t')
}

/// Makes `text` safe to print.
///
/// Colour codes, which are common in command output, are removed. Other control characters are
/// replaced by visible symbols. Removing those sequences completely would let a text hide some of
/// its content from the reader.
fn sanitize(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match c {
            '\r' if rest.starts_with('\n') => {}
            '\x1B' => match after_colour_code(rest) {
                Some(rest) => chars = rest.chars(),
                None => cleaned.push('␛'),
            },
            c if is_terminal_control(c) => cleaned.push(char::REPLACEMENT_CHARACTER),
            c => cleaned.push(c),
        }
    }
    cleaned
}

/// Takes the text after an escape character. If it starts with a colour code such as `[1;31m`,
/// returns the text after that code.
fn after_colour_code(text: &str) -> Option<&str> {
    text.strip_prefix('[')?
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
        .strip_prefix('m')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn colours_are_dropped_and_other_controls_are_shown() {
        let text = plain("\x1b[1;31mred\x1b[0m\r\n\x1b]0;title\x07 \u{202E}x\u{9B}2J\ty");
        assert_eq!(
            text.ansi().to_string(),
            "red\n␛]0;title\u{FFFD} \u{FFFD}x\u{FFFD}2J\ty"
        );
    }

    #[test]
    fn a_cut_never_splits_a_wide_character() {
        assert_eq!((bold("a ") + "数据库\n迁移").fit(6).to_string(), "a 数…");
        assert_eq!(plain("数据\n库").fit(7).to_string(), "数据 库");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn fitted_text_has_no_controls_and_fits_its_columns(
            text in "[a数❤\u{FE0F}\u{200D}\u{202E}\u{1B}\u{9B}\\[0m\r\n\t]{0,24}",
            columns in 0..12usize,
        ) {
            let fitted = plain(&text).fit(columns).ansi().to_string();
            prop_assert!(fitted.width() <= columns);
            let has_control = fitted.contains(|c: char| c.is_control() || c == '\u{202E}');
            prop_assert!(!has_control);
        }
    }
}
