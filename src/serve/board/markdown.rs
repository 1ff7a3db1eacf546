//! Markdown that agents wrote, as HTML that can run nothing and load nothing.

use pulldown_cmark::{Alignment, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};

const SAFE_SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

/// What a single line end means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lines {
    /// Nothing, as in a document that was wrapped by hand.
    Flow,
    /// A new line, as in a note.
    Break,
}

/// Raw HTML stays text. An image becomes a link. A link that leads anywhere but the web or mail is spelled out.
pub fn render(markdown: &str, lines: Lines) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    // How each open link or image is to be closed.
    let mut closers: Vec<Event> = Vec::new();
    let events = Parser::new_ext(markdown, options).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Html("<pre>".into())),
        Event::End(TagEnd::HtmlBlock) => Some(Event::Html("</pre>".into())),
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let is_safe = link_type == LinkType::Email || has_safe_scheme(&dest_url);
            closers.push(if is_safe {
                Event::End(TagEnd::Link)
            } else {
                Event::Text(spelled_out(link_type, &dest_url))
            });
            is_safe.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => closers.pop(),
        // Alignment would need a style attribute, which the content security policy forbids.
        Event::Start(Tag::Table(columns)) => Some(Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))),
        Event::SoftBreak if lines == Lines::Break => Some(Event::HardBreak),
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    // Every `<` of the source is escaped by now, so this meets only our own tags.
    html.replace("<a href=", "<a target=\"_blank\" rel=\"noopener noreferrer\" href=")
}

fn has_safe_scheme(url: &str) -> bool {
    SAFE_SCHEMES.iter().any(|scheme| url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

fn spelled_out(link_type: LinkType, url: &str) -> CowStr<'static> {
    // An autolink's text is its address already.
    if link_type == LinkType::Autolink || url.is_empty() { "".into() } else { format!(" ({url})").into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_to_the_web_or_mail_are_links() {
        let link = "<a target=\"_blank\" rel=\"noopener noreferrer\" href=";
        for (markdown, html) in [
            ("[a](https://example.com)", format!("{link}\"https://example.com\">a</a>")),
            ("![a](HTTP://example.com/a.png)", format!("{link}\"HTTP://example.com/a.png\">a</a>")),
            ("<a@example.com>", format!("{link}\"mailto:a@example.com\">a@example.com</a>")),
            ("[a](javascript:go())", "a (javascript:go())".into()),
            ("[a](&#106;avascript:go())", "a (javascript:go())".into()),
            ("<javascript:go()>", "javascript:go()".into()),
            ("![a](data:text/html,x)", "a (data:text/html,x)".into()),
            ("[a](//example.com) [b](/api/status)", "a (//example.com) b (/api/status)".into()),
        ] {
            assert_eq!(render(markdown, Lines::Flow), format!("<p>{html}</p>\n"), "{markdown}");
        }
    }

    #[test]
    fn a_note_keeps_its_lines_and_a_document_does_not() {
        assert_eq!(render("a\nb", Lines::Break), "<p>a<br />\nb</p>\n");
        assert_eq!(render("a\nb", Lines::Flow), "<p>a\nb</p>\n");
    }

    #[test]
    fn no_mixture_of_markup_yields_a_tag_or_attribute_of_its_own() {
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
        ];
        let ours = regex_lite::Regex::new(concat!(
            r#"</?(p|pre|code|em|strong|h\d|ul|ol|li|blockquote|table|thead|tbody|tr|th|td)>|</a>|<[bh]r />"#,
            r#"|<ol start="\d+">|<code class="language-[^"<>]*">|<input disabled="" type="checkbox"( checked="")?/>"#,
            r#"|<a target="_blank" rel="noopener noreferrer" href="(https://|mailto:)[^"<>]*"( title="[^"<>]*")?>"#,
        ))
        .unwrap();
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..3000 {
            let markdown: String = (0..random.usize(1..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let html = render(&markdown, Lines::Break);
            assert!(!ours.replace_all(&html, "").contains('<'), "{markdown:?} gave {html:?}");
        }
    }
}
