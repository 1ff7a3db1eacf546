//! Extracts names and paths from the value of a label in a plan. People surround them with
//! other words and punctuation, which these functions ignore.

use super::line::unemphasised;

const SEPARATORS: [char; 5] = [',', ';', '，', '、', '；'];

/// One value of a label: the text after it on the same line, or one item of the list below it.
pub struct Value {
    pub line: usize,
    pub text: String,
}

/// Returns whether the value means "nothing", such as `none`, `n/a` or a dash.
pub fn is_none(value: &str) -> bool {
    let word = without_remark(value).trim_matches(['`', '*', '_', '.', '(', ')']);
    ["none", "n/a", "-", "–", "—"]
        .iter()
        .any(|none| word.eq_ignore_ascii_case(none))
}

/// Extracts a single name, such as a worker's. Text in backticks is preferred.
pub fn name(value: &str) -> &str {
    quoted(value)
        .next()
        .unwrap_or_else(|| unemphasised(without_remark(value)))
}

/// Extracts the file paths from text such as `a.rs, b.rs` or ``Modify `a.rs:10-20` (its `new`)``.
pub fn paths(value: &str) -> Vec<&str> {
    let has_quotes = value.contains('`');
    let mut paths = Vec::new();
    for piece in pieces(value) {
        let bare = without_remark(piece);
        if quoted(piece).any(looks_like_path) {
            paths.extend(quoted(piece).filter(|span| looks_like_path(span)));
        } else if piece.contains('`') {
            // The quoted text may be a file without an extension, such as `Makefile`. In the middle
            // of a sentence after another path, it is more likely an identifier.
            paths.extend(
                quoted(piece)
                    .next()
                    .filter(|_| paths.is_empty() || bare.starts_with('`')),
            );
        } else if bare
            .split_whitespace()
            .all(|word| word.trim_end_matches('.').contains('.'))
        {
            paths.extend(bare.split_whitespace());
        } else if !has_quotes || !bare.contains(' ') {
            paths.push(bare);
        }
    }
    paths
        .into_iter()
        .map(without_line_numbers)
        .filter(|path| !path.is_empty())
        .collect()
}

fn looks_like_path(span: &str) -> bool {
    span.contains('/') || (span.contains('.') && !span.contains('('))
}

/// Removes a trailing line reference such as `:12`, `:12-40` or `:L12,L30`.
fn without_line_numbers(path: &str) -> &str {
    let is_lines = |text: &str| {
        text.contains(|c: char| c.is_ascii_digit())
            && text
                .chars()
                .all(|c| c.is_ascii_digit() || "-–,:L ".contains(c))
    };
    match path.split_once(':') {
        Some((file, lines)) if is_lines(lines) => file,
        _ => path,
    }
}

/// Splits a list at commas, semicolons and "and", except inside backticks and parentheses.
pub fn pieces(value: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    let mut depth = 0usize;
    for (offset, c) in value.char_indices() {
        let width = match c {
            '`' => {
                is_quoted = !is_quoted;
                continue;
            }
            _ if is_quoted || offset < start => continue,
            '(' | ')' => {
                depth = if c == '(' {
                    depth + 1
                } else {
                    depth.saturating_sub(1)
                };
                continue;
            }
            _ if depth > 0 => continue,
            _ if SEPARATORS.contains(&c) => c.len_utf8(),
            _ if value[offset..].starts_with(" and ") => " and".len(),
            _ => continue,
        };
        pieces.push(&value[start..offset]);
        start = offset + width;
    }
    pieces.push(&value[start..]);
    pieces
        .into_iter()
        .map(str::trim)
        .filter(|piece| !piece.is_empty())
        .collect()
}

/// Removes a trailing remark, which starts with a parenthesis or a dash outside backticks.
fn without_remark(text: &str) -> &str {
    let mut is_quoted = false;
    let remark = text.char_indices().find(|&(offset, c)| {
        is_quoted ^= c == '`';
        !is_quoted
            && [" (", " - ", " – ", " — "]
                .iter()
                .any(|opening| text[offset..].starts_with(opening))
    });
    text[..remark.map_or(text.len(), |(offset, _)| offset)].trim()
}

/// Returns the parts of `text` that are enclosed in backticks.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`')
        .skip(1)
        .step_by(2)
        .map(str::trim)
        .filter(|span| !span.is_empty())
}
