//! The ids and paths in what follows a label, among the words that people write around them.

use super::line::unemphasised;

const SEPARATORS: [char; 5] = [',', ';', '，', '、', '；'];

pub fn is_none(value: &str) -> bool {
    let word = without_remark(value).trim_matches(['`', '*', '_', '.', '(', ')']);
    ["none", "n/a", "-", "–", "—"]
        .iter()
        .any(|none| word.eq_ignore_ascii_case(none))
}

/// One name, such as a worker's.
pub fn name(value: &str) -> &str {
    quoted(value)
        .next()
        .unwrap_or_else(|| unemphasised(without_remark(value)))
}

/// The ids in `a, b`, `Task 1 and Task 2` or `` `a` (for its types) ``. A word that `is_id` is never taken for filler.
pub fn ids(value: &str, is_id: impl Fn(&str) -> bool) -> Vec<&str> {
    let mut ids = Vec::new();
    for piece in pieces(value) {
        if piece.contains('`') {
            ids.extend(quoted(without_remark(piece)));
            continue;
        }
        for word in without_remark(piece).split_whitespace() {
            let bare = word.trim_matches(['*', '.', '[', ']', '"', '#']);
            let is_filler = ["task", "tasks", "and", "&", ""]
                .iter()
                .any(|filler| bare.eq_ignore_ascii_case(filler));
            if is_id(word) {
                ids.push(word);
            } else if !is_filler {
                ids.push(bare);
            }
        }
    }
    ids.retain(|id| !is_none(id));
    ids
}

/// The paths in `a.rs, b.rs` or ``Modify `a.rs:10-20` (its `new`)``.
pub fn paths(value: &str) -> Vec<&str> {
    let (has_quotes, mut paths) = (value.contains('`'), Vec::new());
    for piece in pieces(value) {
        let bare = without_remark(piece);
        if quoted(piece).any(is_like_a_path) {
            paths.extend(quoted(piece).filter(|span| is_like_a_path(span)));
        } else if piece.contains('`') {
            // Such as a Makefile. Further on in a sentence, it is more likely a name in the code.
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
        .map(without_lines)
        .filter(|path| !path.is_empty())
        .collect()
}

fn is_like_a_path(span: &str) -> bool {
    span.contains('/') || (span.contains('.') && !span.contains('('))
}

/// Less a trailing `:12`, `:12-40` or `:L12,L30`.
fn without_lines(path: &str) -> &str {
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

/// Split at commas and at "and", except in backticks and parentheses.
fn pieces(value: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut is_quoted, mut depth) = (Vec::new(), 0, false, 0usize);
    for (at, c) in value.char_indices() {
        let width = match c {
            '`' => {
                is_quoted = !is_quoted;
                continue;
            }
            _ if is_quoted || at < start => continue,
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
            _ if value[at..].starts_with(" and ") => " and".len(),
            _ => continue,
        };
        pieces.push(&value[start..at]);
        start = at + width;
    }
    pieces.push(&value[start..]);
    pieces
        .into_iter()
        .map(str::trim)
        .filter(|piece| !piece.is_empty())
        .collect()
}

/// Less what follows in parentheses or after a dash, outside backticks.
fn without_remark(text: &str) -> &str {
    let mut is_quoted = false;
    let remark = text.char_indices().find(|&(at, c)| {
        is_quoted ^= c == '`';
        !is_quoted
            && [" (", " - ", " – ", " — "]
                .iter()
                .any(|opening| text[at..].starts_with(opening))
    });
    text[..remark.map_or(text.len(), |(at, _)| at)].trim()
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`')
        .skip(1)
        .step_by(2)
        .map(str::trim)
        .filter(|span| !span.is_empty())
}
