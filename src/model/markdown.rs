//! Puts text from agents and users into a Markdown document. The text is escaped, so that it cannot
//! change the document's structure, hide the rest of it, or make a browser download something.

use super::text::clip;

/// The most bytes shown of a text that is placed on a single line.
const MAX_INLINE_BYTES: usize = 1_200;

/// Truncates `text`, puts it on one line, and escapes it so that it cannot start a heading, a quote
/// or a code block.
pub fn inline_text(text: &str) -> String {
    let text = clip(text, MAX_INLINE_BYTES);
    let line = escape_line(&Vec::from_iter(text.split_whitespace()).join(" "));
    if line.starts_with('>') {
        format!("\\{line}")
    } else {
        line
    }
}

/// Renders several paragraphs. Their lists, emphasis and code blocks are kept, but headings become
/// plain text, and an unclosed code block is closed.
pub fn paragraphs(text: &str) -> String {
    let backticks = |line: &str| line.len() - line.trim_start_matches('`').len();
    let mut rendered = String::new();
    let mut lines = text.trim().lines().flat_map(|line| line.split('\r'));
    while let Some(line) = lines.next() {
        let fence = backticks(line);
        let language = &line[fence..];
        if fence < 3 || !language.chars().all(|c| c.is_ascii_alphanumeric()) {
            rendered += &(escape_line(line) + "\n");
            continue;
        }
        let is_code = |line: &&str| backticks(line.trim()) < fence;
        let code = Vec::from_iter(lines.by_ref().take_while(is_code)).join("\n");
        rendered += &code_block(language, &code);
    }
    rendered
}

/// Renders `text` as a block quote.
pub fn block_quote(text: &str) -> String {
    let quote = |line: &str| format!("> {line}").trim_end().to_owned() + "\n";
    paragraphs(text).lines().map(quote).collect()
}

/// Renders `text` as a code block, with a fence that the text cannot close.
pub fn code_block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    let text = text.trim_end().replace("\r\n", "\n").replace('\r', "\n");
    format!("{fence}{language}\n{text}\n{fence}\n")
}

/// Renders `text` as a code span, with more backticks than any sequence inside the text.
pub fn code_span(text: &str) -> String {
    let text = text.replace(['\n', '\r'], " ");
    match longest_backtick_run(&text) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Escapes HTML and images, and whatever would make the line a heading or the start of a code block.
///
/// Text inside code spans is left unchanged, but only if the line's backticks pair up
/// unambiguously.
fn escape_line(line: &str) -> String {
    let has_plain_spans = line.matches('`').count().is_multiple_of(2)
        && !line.contains("``")
        && !line.contains("\\`");
    let escape = |(index, piece): (usize, &str)| match index % 2 {
        1 if has_plain_spans => piece.to_owned(),
        _ => piece.replace('<', "&lt;").replace("![", "!\\["),
    };
    let line = Vec::from_iter(line.split('`').enumerate().map(escape)).join("`");
    let (indent, text) = line.split_at(line.len() - line.trim_start().len());
    if text.starts_with('#') || text.starts_with("```") || text.starts_with("~~~") {
        format!("{indent}\\{text}")
    } else {
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paragraphs_keep_their_code_and_cannot_change_the_document() {
        for (text, wanted) in [
            ("- a `<b>`\n\nc", "- a `<b>`\n\nc\n"),
            (
                "```rs\nVec<u8>\n```\n<!--",
                "```rs\nVec<u8>\n```\n&lt;!--\n",
            ),
            ("```\n# open", "```\n# open\n```\n"),
            ("## Checks\r<!--", "\\## Checks\n&lt;!--\n"),
            ("a\n ~~~\n![x](y)", "a\n \\~~~\n!\\[x](y)\n"),
        ] {
            assert_eq!(paragraphs(text), wanted);
        }
    }
}
