//! What each line of a plan is.
//!
//! A plan is read a line at a time, and not by a Markdown parser: people write labels and lists more loosely than
//! Markdown allows, and those parsers take quadratic time over some texts, such as deeply nested quotes.

const COLONS: [char; 2] = [':', '：'];
const EMPHASIS: [char; 2] = ['*', '_'];
/// No label, and no task's heading up to its colon, is longer. It bounds the work on one line.
const LEAD_BYTES: usize = 1024;
const CODE_INDENT: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// From 1.
    pub number: usize,
    pub text: &'a str,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind<'a> {
    Task {
        id: &'a str,
        title: &'a str,
    },
    Label {
        label: Label,
        value: &'a str,
    },
    Heading(&'a str),
    /// A line of `-`, `=`, `*` or `_`.
    Rule,
    Blank,
    Text,
    /// In a code block or a comment.
    Code,
    /// A task's heading there.
    HiddenTask,
    /// Text that was probably meant as a task's heading.
    AlmostTask,
    /// Text behind a backslash, without which it would be a label or a task's heading.
    Escaped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    Files,
    After,
    Worker,
    DoneWhen,
}

impl<'a> Line<'a> {
    pub fn indent(&self) -> usize {
        self.text
            .chars()
            .take_while(|c| c.is_whitespace())
            .map(|c| if c == '\t' { 4 } else { 1 })
            .sum()
    }

    /// What follows the bullet or number, if this is a list item.
    pub fn item(&self) -> Option<&'a str> {
        matches!(
            self.kind,
            Kind::Text | Kind::Label { .. } | Kind::AlmostTask
        )
        .then(|| list_item(self.text))?
    }
}

pub fn classify(text: &str) -> Vec<Line<'_>> {
    let mut raw = text.split('\n').zip(1..).peekable();
    let (mut lines, mut code) = (Vec::new(), CodeBlocks::default());
    while let Some((text, number)) = raw.next() {
        let kind = kind_of(text, raw.peek().is_some_and(|(next, _)| is_underline(next)));
        let mut line = Line { number, text, kind };
        let is_task = matches!(kind, Kind::Task { .. });
        if code.holds(&line) || (is_task && line.indent() >= CODE_INDENT) {
            line.kind = if is_task {
                Kind::HiddenTask
            } else {
                Kind::Code
            };
        }
        lines.push(line);
    }
    lines
}

/// Follows fences, indented code and comments from one line to the next.
#[derive(Default)]
struct CodeBlocks<'a> {
    /// The mark of the open fence, and its indent.
    fence: Option<(&'a str, usize)>,
    in_comment: bool,
    /// Indented text there goes on with the list or the paragraph, and is no code.
    in_list: bool,
    in_paragraph: bool,
}

impl<'a> CodeBlocks<'a> {
    fn holds(&mut self, line: &Line<'a>) -> bool {
        let (text, indent) = (line.text.trim(), line.indent());
        if let Some((open, open_indent)) = self.fence {
            let closes = fence(text)
                .is_some_and(|(mark, language)| mark.starts_with(open) && language.is_empty());
            self.fence
                .take_if(|_| closes && indent < open_indent + CODE_INDENT);
            return true;
        } else if text.is_empty() {
            self.in_paragraph = false;
            return self.in_comment;
        } else if indent >= CODE_INDENT && !self.in_list && !self.in_paragraph && !self.in_comment {
            return true;
        } else if self.in_comment || text.starts_with("<!--") {
            self.in_comment = !text.contains("-->");
            return true;
        }
        self.in_list = list_item(unescaped(text)).is_some() || (self.in_list && indent > 0);
        self.fence = fence(list_item(text).unwrap_or(text)).map(|(mark, _)| (mark, indent));
        self.in_paragraph = self.fence.is_none();
        self.fence.is_some()
    }
}

/// The run of backticks or tildes, and the language after it.
pub fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let language = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
    let mark = &line[..line.len() - language.len()];
    (mark.len() >= 3 && !language.contains('`')).then_some((mark, language.trim()))
}

fn unescaped(line: &str) -> &str {
    line.trim_start_matches(|c: char| c == '\\' || c.is_whitespace())
}

/// What a line outside code is.
pub fn kind_of(line: &str, is_underlined: bool) -> Kind<'_> {
    let line = line.trim();
    if line.is_empty() {
        return Kind::Blank;
    } else if is_underline(line)
        || (line.len() >= 3 && line.trim_matches(['*', '_', '-', ' ']).is_empty())
    {
        return Kind::Rule;
    } else if line.starts_with('\\') {
        return if kind_of(unescaped(line), is_underlined).is_format() {
            Kind::Escaped
        } else {
            Kind::Text
        };
    }
    let item = list_item(line);
    let heading =
        hashed(item.unwrap_or(line)).or((is_underlined && item.is_none()).then_some(line));
    if let Some((id, title)) = heading.and_then(task) {
        Kind::Task { id, title }
    } else if let Some((label, value)) = label(heading.or(item).unwrap_or(line), heading.is_some())
    {
        Kind::Label { label, value }
    } else if heading.is_some_and(names_a_task)
        || task(line.trim_start_matches(['#', '>', ' '])).is_some()
    {
        Kind::AlmostTask
    } else {
        heading.map_or(Kind::Text, Kind::Heading)
    }
}

impl Kind<'_> {
    /// Whether the line means, or seems to mean, more than its text.
    pub fn is_format(self) -> bool {
        matches!(
            self,
            Self::Task { .. } | Self::Label { .. } | Self::AlmostTask
        )
    }
}

pub fn first_heading<'a>(lines: &[Line<'a>]) -> Option<&'a str> {
    // The last line of front matter is underlined too.
    let is_fence = |line: &Line| line.text.trim_end() == "---";
    let front_matter = match lines {
        [first, rest @ ..] if is_fence(first) => {
            rest.iter().position(is_fence).map_or(0, |end| end + 2)
        }
        _ => 0,
    };
    lines[front_matter..]
        .iter()
        .find_map(|line| match line.kind {
            Kind::Heading(text) => Some(unemphasised(text)),
            Kind::Task { .. } => Some(hashed(line.text.trim()).unwrap_or(line.text.trim())),
            Kind::AlmostTask | Kind::Label { .. } => hashed(line.text.trim()),
            _ => None,
        })
}

fn is_underline(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 2
        && (line.bytes().all(|byte| byte == b'=') || line.bytes().all(|byte| byte == b'-'))
}

/// The text of a heading that is marked with `#`.
fn hashed(line: &str) -> Option<&str> {
    let text = line
        .strip_prefix('#')?
        .trim_start_matches('#')
        .strip_prefix(char::is_whitespace)?
        .trim();
    let unclosed = text.trim_end_matches('#');
    Some(if unclosed.ends_with(char::is_whitespace) {
        unclosed.trim_end()
    } else {
        text
    })
}

fn list_item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let numbered = line.strip_prefix(|c: char| c.is_ascii_digit());
    let numbered = numbered.and_then(|rest| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix(['.', ')'])
    });
    let rest = numbered.or_else(|| line.strip_prefix(['-', '*', '+', '•', '–']))?;
    let rest = if rest.is_empty() {
        rest
    } else {
        rest.strip_prefix(char::is_whitespace)?.trim()
    };
    Some(
        ["[ ] ", "[x] ", "[X] "]
            .iter()
            .find_map(|tick| rest.strip_prefix(tick))
            .unwrap_or(rest),
    )
}

/// `text` without the emphasis around the whole of it.
pub fn unemphasised(text: &str) -> &str {
    let inner = |mark: &&str| {
        text.strip_prefix(*mark)?
            .strip_suffix(*mark)
            .filter(|inner| !inner.contains(*mark))
    };
    ["**", "*"].iter().find_map(inner).unwrap_or(text)
}

/// What stands before and after the first colon outside backticks, less the emphasis that opens before it.
fn at_colon(text: &str) -> Option<(&str, &str)> {
    let bare = text.trim_start_matches(EMPHASIS);
    let mark = &text[..text.len() - bare.len()];
    let mut is_quoted = false;
    let (at, colon) = bare
        .char_indices()
        .take_while(|(at, _)| *at < LEAD_BYTES)
        .find(|(_, c)| {
            is_quoted ^= *c == '`';
            !is_quoted && COLONS.contains(c)
        })?;
    let (lead, rest) = (bare[..at].trim(), &bare[at + colon.len_utf8()..]);
    Some(match lead.strip_suffix(mark) {
        Some(lead) => (lead, rest.trim()),
        None => (
            lead,
            rest.strip_prefix(mark)
                .or(rest.strip_suffix(mark))
                .unwrap_or(rest)
                .trim(),
        ),
    })
}

fn after_the_word_task(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at_checked("task".len())?;
    let rest = rest.trim_start_matches('*');
    (word.eq_ignore_ascii_case("task") && !rest.starts_with(|c: char| !c.is_whitespace()))
        .then(|| rest.trim())
}

fn task(heading: &str) -> Option<(&str, &str)> {
    let (lead, title) = at_colon(heading)?;
    let id = unemphasised(after_the_word_task(lead)?);
    let id = match id.strip_prefix('`').and_then(|id| id.strip_suffix('`')) {
        Some(quoted) => quoted.trim(),
        None if id.contains(char::is_whitespace) => return None,
        None => id.trim_start_matches('#'),
    };
    (!id.is_empty()).then_some((id, unemphasised(title)))
}

/// Such as `Task 3 - title` and `Task: title`, but not `Task list`.
fn names_a_task(heading: &str) -> bool {
    let rest = after_the_word_task(
        heading
            .trim_start_matches(EMPHASIS)
            .split(COLONS)
            .next()
            .unwrap_or_default(),
    );
    rest.is_some_and(|rest| {
        heading.contains(COLONS) || rest.contains(|c: char| c.is_ascii_digit() || "-–—".contains(c))
    })
}

/// A label that is a heading, or bold and alone on its line, needs no colon.
fn label(text: &str, is_heading: bool) -> Option<(Label, &str)> {
    let stands_out = (is_heading || text.starts_with(EMPHASIS)) && text.len() < LEAD_BYTES;
    let (name, value) = at_colon(text).or(stands_out.then(|| (text.trim_matches(EMPHASIS), "")))?;
    let words: Vec<&str> = name
        .split(|c: char| c.is_whitespace() || c == '-' || c == '_')
        .collect();
    let label = match words.concat().to_ascii_lowercase().as_str() {
        "files" => Label::Files,
        "after" | "dependson" => Label::After,
        "worker" => Label::Worker,
        "donewhen" | "acceptancecriteria" => Label::DoneWhen,
        _ => return None,
    };
    // `### After` is as likely to follow a `### Before`.
    (text.contains(COLONS) || !name.eq_ignore_ascii_case("after")).then_some((label, value))
}
