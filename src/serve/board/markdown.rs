//! Renders untrusted Markdown, such as text written by agents, as HTML that cannot run scripts or
//! load resources.

use comrak::nodes::{Node, NodeCodeBlock, NodeValue};
use comrak::{Arena, Options};

/// The URL prefixes that a link may have: the web, email, and an anchor in the same text.
const SAFE_URL_PREFIXES: [&str; 4] = ["http://", "https://", "mailto:", "#"];
/// The prefix of heading ids, which keeps them from colliding with the ids of the surrounding page.
/// `ui/prose.js` uses the same prefix to follow anchor links.
const HEADING_PREFIX: &str = "heading-";

/// How a single newline inside a paragraph is rendered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Newlines {
    /// As a space. This suits documents that were wrapped by hand.
    Space,
    /// As a line break. This suits short notes.
    Break,
}

/// Renders `markdown` as safe HTML. Raw HTML is shown as text, an image becomes a link, and a link
/// with an unsafe URL becomes plain text that shows the URL.
pub fn render(markdown: &str, lines: Newlines) -> String {
    let arena = Arena::new();
    let options = options(lines);
    let document = comrak::parse_document(&arena, markdown, &options);
    for node in document.descendants().collect::<Vec<_>>() {
        sanitize(&arena, node);
    }
    let mut html = String::new();
    // Writing to a string cannot fail.
    comrak::format_html(document, &options, &mut html).ok();
    // Every `<` in the source has been escaped by now, so this matches only generated tags.
    html.replace(
        "<a href=",
        "<a target=\"_blank\" rel=\"noopener noreferrer\" href=",
    )
}

fn options(lines: Newlines) -> Options<'static> {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.strikethrough = true;
    options.extension.tasklist = true;
    options.extension.autolink = true;
    options.extension.footnotes = true;
    options.extension.cjk_friendly_emphasis = true;
    options.extension.header_id_prefix = Some(HEADING_PREFIX.into());
    options.render.escape = true;
    options.render.hardbreaks = lines == Newlines::Break;
    options
}

/// Replaces an HTML block, an image or an unsafe link with a harmless equivalent.
fn sanitize<'a>(arena: &'a Arena<'a>, node: Node<'a>) {
    let value = node.data().value.clone();
    node.data_mut().value = match value {
        NodeValue::HtmlBlock(block) => {
            let mut code = NodeCodeBlock::default();
            code.literal = block.literal;
            NodeValue::CodeBlock(Box::new(code))
        }
        NodeValue::Link(link) | NodeValue::Image(link) if is_safe(&link.url) => {
            NodeValue::Link(link)
        }
        NodeValue::Link(link) | NodeValue::Image(link) => {
            // Append the URL unless the link's text already is the URL, as in an autolink.
            if !link.url.is_empty() && node.collect_text() != link.url {
                node.append(arena.alloc(NodeValue::Text(format!(" ({})", link.url).into()).into()));
            }
            while let Some(child) = node.first_child() {
                node.insert_before(child);
            }
            return node.detach();
        }
        _ => return,
    };
}

fn is_safe(url: &str) -> bool {
    SAFE_URL_PREFIXES.iter().any(|safe| {
        url.get(..safe.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(safe))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_to_the_web_or_mail_are_links() {
        let link = "<a target=\"_blank\" rel=\"noopener noreferrer\" href=";
        for (markdown, html) in [
            (
                "[a](https://example.com)",
                format!("{link}\"https://example.com\">a</a>"),
            ),
            (
                "![a](HTTP://example.com/a.png)",
                format!("{link}\"HTTP://example.com/a.png\">a</a>"),
            ),
            (
                "<a@example.com>",
                format!("{link}\"mailto:a@example.com\">a@example.com</a>"),
            ),
            ("[a](javascript:go())", "a (javascript:go())".into()),
            ("[a](&#106;avascript:go())", "a (javascript:go())".into()),
            ("<javascript:go()>", "javascript:go()".into()),
            ("![a](data:text/html,x)", "a (data:text/html,x)".into()),
            (
                "[a](//example.com) [b](/api/status)",
                "a (//example.com) b (/api/status)".into(),
            ),
        ] {
            assert_eq!(
                render(markdown, Newlines::Space),
                format!("<p>{html}</p>\n"),
                "{markdown}"
            );
        }
    }

    #[test]
    fn github_flavored_markdown_is_rendered() {
        for (markdown, part) in [
            ("**注意：**迁移", "<strong>注意：</strong>迁移"),
            (
                "See https://example.com/a.",
                "href=\"https://example.com/a\">https://example.com/a</a>.",
            ),
            ("## Set up", "<h2 id=\"heading-set-up\">"),
            ("[above](#set-up)", "href=\"#set-up\">above</a>"),
            ("| n |\n|--:|\n| 1 |", "<td align=\"right\">1</td>"),
            ("Fact[^a]\n\n[^a]: Source", "<li id=\"fn-a\">"),
        ] {
            let html = render(markdown, Newlines::Space);
            assert!(html.contains(part), "{markdown:?} gave {html:?}");
        }
    }

    #[test]
    fn a_note_keeps_its_lines_and_a_document_does_not() {
        assert_eq!(render("a\nb", Newlines::Break), "<p>a<br />\nb</p>\n");
        assert_eq!(render("a\nb", Newlines::Space), "<p>a\nb</p>\n");
    }

    #[test]
    fn no_input_can_inject_a_tag_or_attribute() {
        let pieces = [
            "<script>",
            "</script>",
            "<img src=x onerror=go()>",
            "<a href=",
            "<!--",
            "[",
            "](",
            ")",
            "![",
            "]: ",
            "\"",
            "javascript:go()",
            "https://example.com",
            "<",
            ">",
            "\n",
            "\n\n",
            "```",
            "`",
            "|",
            "|:-:|",
            "- [x] ",
            "# ",
            "1. ",
            "**",
            " ",
            "&lt;",
            "\\",
            " onclick=go()",
            "[^a]",
            "[^a]: ",
        ];
        let allowed_tag = regex_lite::Regex::new(concat!(
            r#"</?(a|p|pre|code|em|strong|h\d|ul|ol|li|blockquote|table|thead|tbody|tr|th|td|sup|section|br|hr|input)"#,
            r#"( (id|class|start|align|title|type|checked|disabled|target|rel|aria-label|data-[a-z-]+)(="[^"<>]*")?"#,
            r#"| href="(https://|mailto:|#)[^"<>]*")*( /)?>"#,
        ))
        .unwrap();
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..3000 {
            let markdown: String = (0..random.usize(1..16))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let html = render(&markdown, Newlines::Break);
            assert!(
                !allowed_tag.replace_all(&html, "").contains('<'),
                "{markdown:?} gave {html:?}"
            );
        }
    }
}
