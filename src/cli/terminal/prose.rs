//! Lays out text for a person to read at a prompt: wrapped between words, and without Markdown's
//! punctuation.

use comrak::arena_tree::NodeEdge;
use comrak::nodes::{ListType, Node, NodeValue};

use super::text::{Text, bold, dim, plain};

/// Longer lines are hard to read, however wide the terminal is.
const MAX_COLUMNS: usize = 100;
/// Lists that are nested more deeply are not indented further.
const MAX_DEPTH: usize = 12;

/// Wraps `text` for the terminal on stderr. The first line starts with `lead`, and the others with as
/// many spaces.
pub fn wrap(lead: &str, text: &str) -> Vec<String> {
    let size = terminal_size::terminal_size_of(std::io::stderr());
    let columns = size.map_or(80, |(columns, _)| columns.0.into());
    let indent = " ".repeat(plain(lead).width());
    let options = textwrap::Options::new(columns.min(MAX_COLUMNS).saturating_sub(1))
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(lead)
        .subsequent_indent(&indent);
    let lines = textwrap::wrap(text, options).into_iter();
    lines.map(String::from).collect()
}

/// Renders Markdown as lines that are indented by `indent` columns.
pub fn markdown(source: &str, indent: usize) -> Vec<Text> {
    let arena = comrak::Arena::new();
    let document = comrak::parse_document(&arena, source, &comrak::Options::default());
    let mut lines = Vec::new();
    for node in document.descendants() {
        let is_top_level = node
            .parent()
            .is_some_and(|parent| parent.same_node(document));
        if is_top_level && !lines.is_empty() {
            lines.push(Text::default());
        }
        let (text, style): (String, fn(String) -> Text) = match &node.data().value {
            NodeValue::Heading(_) => (inline_text(node), bold),
            NodeValue::Paragraph => (inline_text(node), plain),
            NodeValue::CodeBlock(code) => (textwrap::indent(&code.literal, "  "), dim),
            NodeValue::HtmlBlock(html) => (html.literal.clone(), plain),
            _ => continue,
        };
        let wrapped = wrap(&lead_of(node, indent), text.trim_end());
        lines.extend(wrapped.into_iter().map(style));
    }
    lines
}

/// Returns what precedes the first line of a block: its indentation and, if it begins a list item,
/// the bullet or the number.
fn lead_of(block: Node, indent: usize) -> String {
    let mut lead = String::new();
    let mut begins_item = true;
    let mut child = block;
    for ancestor in block.ancestors().skip(1).take(MAX_DEPTH) {
        begins_item &= child.previous_sibling().is_none();
        child = ancestor;
        let marker = match &ancestor.data().value {
            NodeValue::Item(item) if item.list_type == ListType::Ordered => {
                format!("{}. ", item.start)
            }
            NodeValue::Item(_) => "- ".to_owned(),
            _ => continue,
        };
        let blank = " ".repeat(marker.len());
        lead.insert_str(0, if begins_item { &marker } else { &blank });
    }
    " ".repeat(indent) + &lead
}

/// Returns the text of a paragraph or a heading. A link's address is shown after its text.
fn inline_text(block: Node) -> String {
    let mut text = String::new();
    for edge in block.traverse() {
        let NodeEdge::End(node) = edge else { continue };
        match &node.data().value {
            NodeValue::Text(words) => text += words,
            NodeValue::Code(code) => text += &code.literal,
            NodeValue::HtmlInline(html) => text += html,
            NodeValue::Link(link) | NodeValue::Image(link) if node.collect_text() != link.url => {
                text += &format!(" ({})", link.url);
            }
            // The rows of a table stay on their own lines.
            NodeValue::SoftBreak if !text.starts_with('|') => text.push(' '),
            NodeValue::SoftBreak | NodeValue::LineBreak => text.push('\n'),
            _ => {}
        }
    }
    text
}
