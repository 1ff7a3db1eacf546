//! Classifies each line of a plan as a task heading, a label, code, plain text and so on.
//!
//! This does not use a Markdown parser, for two reasons. People write labels and lists more loosely
//! than Markdown allows. Also, Markdown parsers take quadratic time on some input, such as deeply
//! nested quotes.

const COLONS: [char; 2] = [':', '：'];
const EMPHASIS: [char; 2] = ['*', '_'];
/// The maximum length of the text before the colon in a label or a task heading. It limits the work
/// that is spent on one line.
const MAX_PREFIX_BYTES: usize = 1024;
/// The indentation at which Markdown treats a line as code.
const CODE_INDENT: usize = 4;
/// An empty checkbox, followed by the ticked ones.
const CHECKBOXES: [&str; 3] = ["[ ] ", "[x] ", "[X] "];

/// One line of a plan, with its classification.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The line number, starting at 1.
    pub number: usize,
    pub text: &'a str,
    pub kind: Kind<'a>,
    /// The level of the heading, if the line is one. `#` is the highest level, and has the number 1.
    pub level: Option<usize>,
}

/// What a line means in the plan format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind<'a> {
    /// A task heading, such as `## Task store: Count requests`.
    Task {
        id: &'a str,
        title: &'a str,
    },
    /// A label such as `Files: a.rs`. `value` is the rest of the line, and may be empty.
    Label {
        label: Label,
        value: &'a str,
    },
    /// Any other heading.
    Heading(&'a str),
    /// A horizontal rule or a heading's underline: a line of `-`, `=`, `*` or `_`.
    Rule,
    Blank,
    Text,
    /// A line inside a code block or an HTML comment.
    Code,
    /// A task heading inside a code block or an HTML comment. It does not create a task.
    HiddenTask,
    /// Text that was probably meant as a task heading, but does not have the right form.
    AlmostTask,
    /// A line that would be a label or a heading, but starts with a backslash to make it text.
    Escaped,
}

/// The labels that a task's section can contain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    /// The files that the task is expected to change.
    Files,
    /// The tasks that it depends on. This can also be written as `Depends on` or `Blocked by`.
    After,
    /// The same as `After`, unless its values are other things, such as libraries.
    Dependencies,
    /// The worker that the task is assigned to.
    Worker,
    /// The acceptance criteria. This can also be written as `Acceptance criteria`.
    DoneWhen,
}

impl<'a> Line<'a> {
    /// Returns the width of the leading whitespace. A tab counts as four columns.
    pub fn indent(&self) -> usize {
        self.text
            .chars()
            .take_while(|c| c.is_whitespace())
            .map(|c| if c == '\t' { 4 } else { 1 })
            .sum()
    }

    /// Returns the text after the bullet or number if this line is a list item.
    pub fn item(&self) -> Option<&'a str> {
        match self.kind {
            Kind::Text | Kind::Label { .. } | Kind::AlmostTask => list_item(self.text),
            _ => None,
        }
    }

    /// Returns whether the checkbox of this list item is ticked, or `None` if it has no checkbox.
    pub fn is_ticked(&self) -> Option<bool> {
        self.item()?;
        let item = after_bullet(self.text)?;
        let checkbox = CHECKBOXES.iter().position(|mark| item.starts_with(mark))?;
        Some(checkbox > 0)
    }

    /// Returns whether both lines are items of the same kind: with the same indentation, the same
    /// bullet or both numbered, and both with or both without a checkbox.
    pub fn is_item_like(&self, other: &Line) -> bool {
        let style = |line: &Line| {
            let bullet = line.text.trim_start().chars().find(|c| !c.is_ascii_digit());
            (line.indent(), bullet, line.is_ticked().is_some())
        };
        self.item().is_some() && other.item().is_some() && style(self) == style(other)
    }
}

/// Splits `text` into lines and classifies each one.
pub fn classify(text: &str) -> Vec<Line<'_>> {
    let mut raw = text.split('\n').zip(1..).peekable();
    let mut lines = Vec::new();
    let mut code = CodeBlocks::default();
    while let Some((text, number)) = raw.next() {
        let underline = raw.peek().map(|(next, _)| next.trim());
        let underline = underline.filter(|next| is_underline(next));
        let kind = kind_of(text, underline.is_some());
        let mut line = Line {
            number,
            text,
            kind,
            level: heading_level(text, kind, underline),
        };
        let is_task = matches!(kind, Kind::Task { .. });
        let is_code = code.advance(&line);
        if is_code || (is_task && line.indent() >= CODE_INDENT) {
            line.level = None;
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

/// Returns the level of the heading on a line. `underline` is the next line, if it is one.
fn heading_level(text: &str, kind: Kind, underline: Option<&str>) -> Option<usize> {
    let is_task = matches!(kind, Kind::Task { .. });
    let text = list_item(text).filter(|_| is_task).unwrap_or(text).trim();
    if atx_heading_text(text).is_some() {
        return Some(text.len() - text.trim_start_matches('#').len());
    } else if !kind.is_plan_syntax() && !matches!(kind, Kind::Heading(_)) {
        return None;
    }
    match underline.filter(|_| list_item(text).is_none())? {
        underline if underline.starts_with('=') => Some(1),
        // Directly below a paragraph, `---` is nearly always meant as a rule between two tasks.
        "---" if !is_task => None,
        _ => Some(2),
    }
}

/// Tracks fenced code blocks, indented code blocks and HTML comments from line to line.
#[derive(Default)]
struct CodeBlocks<'a> {
    /// The backticks or tildes that opened the current fenced block, and their indentation.
    fence: Option<(&'a str, usize)>,
    in_comment: bool,
    /// Whether a list is open. Indented text then continues the list, and is not code.
    in_list: bool,
    /// Whether a paragraph is open. Indented text then continues the paragraph, and is not code.
    in_paragraph: bool,
}

impl<'a> CodeBlocks<'a> {
    /// Updates the state for the next line, and returns whether that line is code or a comment.
    fn advance(&mut self, line: &Line<'a>) -> bool {
        let text = line.text.trim();
        let indent = line.indent();
        if let Some((open, open_indent)) = self.fence {
            let closes = fence(text)
                .is_some_and(|(mark, language)| mark.starts_with(open) && language.is_empty());
            if closes && indent < open_indent + CODE_INDENT {
                self.fence = None;
            }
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

/// Parses a code fence into its backticks or tildes and the language name that follows them.
pub fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let language = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
    let mark = &line[..line.len() - language.len()];
    (mark.len() >= 3 && !language.contains('`')).then_some((mark, language.trim()))
}

/// Removes leading backslashes and whitespace.
fn unescaped(line: &str) -> &str {
    line.trim_start_matches(|c: char| c == '\\' || c.is_whitespace())
}

/// Classifies a line that is outside any code block. `is_underlined` says that the next line is
/// `===` or `---`, which makes this line a heading.
pub fn kind_of(line: &str, is_underlined: bool) -> Kind<'_> {
    let line = line.trim();
    if line.is_empty() {
        return Kind::Blank;
    } else if is_underline(line)
        || (line.len() >= 3 && line.trim_matches(['*', '_', '-', ' ']).is_empty())
    {
        return Kind::Rule;
    } else if line.starts_with('\\') {
        let kind = kind_of(unescaped(line), is_underlined);
        return if kind.is_plan_syntax() || matches!(kind, Kind::Heading(_)) {
            Kind::Escaped
        } else {
            Kind::Text
        };
    }
    let item = list_item(line);
    let heading = atx_heading_text(item.unwrap_or(line))
        .or((is_underlined && item.is_none()).then_some(line));
    if let Some((id, title)) = heading.and_then(parse_task_heading) {
        Kind::Task { id, title }
    } else if let Some((label, value)) =
        parse_label(heading.or(item).unwrap_or(line), heading.is_some())
    {
        Kind::Label { label, value }
    } else if heading.is_some_and(resembles_task_heading)
        || parse_task_heading(line.trim_start_matches(['#', '>', ' '])).is_some()
    {
        Kind::AlmostTask
    } else {
        heading.map_or(Kind::Text, Kind::Heading)
    }
}

impl Kind<'_> {
    /// Returns whether the line is, or looks like, a task heading or a label. Such a line must be
    /// escaped when it is written as part of a description.
    pub fn is_plan_syntax(self) -> bool {
        matches!(
            self,
            Self::Task { .. } | Self::Label { .. } | Self::AlmostTask
        )
    }
}

/// Returns the text of the first heading, of any kind.
pub fn first_heading<'a>(lines: &[Line<'a>]) -> Option<&'a str> {
    // Skip YAML front matter. Its closing `---` would make the line above it look like a heading.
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
            Kind::Task { .. } => {
                Some(atx_heading_text(line.text.trim()).unwrap_or(line.text.trim()))
            }
            Kind::AlmostTask | Kind::Label { .. } => atx_heading_text(line.text.trim()),
            _ => None,
        })
}

fn is_underline(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 2
        && (line.bytes().all(|byte| byte == b'=') || line.bytes().all(|byte| byte == b'-'))
}

/// Returns the text of a heading that starts with `#`, without any closing `#` characters.
fn atx_heading_text(line: &str) -> Option<&str> {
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

/// Returns the text of a list item, without its bullet or number and without a checkbox.
fn list_item(line: &str) -> Option<&str> {
    let item = after_bullet(line)?;
    let after_checkbox = CHECKBOXES.iter().find_map(|mark| item.strip_prefix(mark));
    Some(after_checkbox.unwrap_or(item))
}

/// Returns what follows the bullet or the number of a list item.
fn after_bullet(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let numbered = line.strip_prefix(|c: char| c.is_ascii_digit());
    let numbered = numbered.and_then(|rest| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix(['.', ')'])
    });
    let rest = numbered.or_else(|| line.strip_prefix(['-', '*', '+', '•', '–']))?;
    if rest.is_empty() {
        return Some(rest);
    }
    rest.strip_prefix(char::is_whitespace).map(str::trim)
}

/// Removes `**` or `*` if the whole text is enclosed in them.
pub fn unemphasised(text: &str) -> &str {
    let inner = |mark: &&str| {
        text.strip_prefix(*mark)?
            .strip_suffix(*mark)
            .filter(|inner| !inner.contains(*mark))
    };
    ["**", "*"].iter().find_map(inner).unwrap_or(text)
}

/// Splits `text` at the first colon outside backticks. Emphasis that opens at the start of the text
/// is removed, whether it closes before the colon, after the colon or at the end.
fn split_at_colon(text: &str) -> Option<(&str, &str)> {
    let bare = text.trim_start_matches(EMPHASIS);
    let mark = &text[..text.len() - bare.len()];
    let mut is_quoted = false;
    let (offset, colon) = bare
        .char_indices()
        .take_while(|(offset, _)| *offset < MAX_PREFIX_BYTES)
        .find(|(_, c)| {
            is_quoted ^= *c == '`';
            !is_quoted && COLONS.contains(c)
        })?;
    let prefix = bare[..offset].trim();
    let rest = &bare[offset + colon.len_utf8()..];
    Some(match prefix.strip_suffix(mark) {
        Some(prefix) => (prefix, rest.trim()),
        None => (
            prefix,
            rest.strip_prefix(mark)
                .or(rest.strip_suffix(mark))
                .unwrap_or(rest)
                .trim(),
        ),
    })
}

/// Returns the rest of `text` if its first word is "task", in any case.
fn strip_task_keyword(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at_checked("task".len())?;
    let rest = rest.trim_start_matches('*');
    (word.eq_ignore_ascii_case("task") && !rest.starts_with(|c: char| !c.is_whitespace()))
        .then(|| rest.trim())
}

/// Parses the text of a heading of the form `Task ID: title` into the id and the title.
fn parse_task_heading(heading: &str) -> Option<(&str, &str)> {
    let (prefix, title) = split_at_colon(heading)?;
    let id = unemphasised(strip_task_keyword(prefix)?);
    let id = match id.strip_prefix('`').and_then(|id| id.strip_suffix('`')) {
        Some(quoted) => quoted.trim(),
        None if id.contains(char::is_whitespace) => return None,
        None => id.trim_start_matches('#'),
    };
    (!id.is_empty()).then_some((id, unemphasised(title)))
}

/// Returns whether a heading was probably meant to start a task. That is true of `Task 3 - title`
/// and `Task: title`, but not of `Task list`.
fn resembles_task_heading(heading: &str) -> bool {
    let rest = strip_task_keyword(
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

/// Parses a label and its value. The colon is optional if the label is a heading, or is emphasized
/// and alone on its line.
fn parse_label(text: &str, is_heading: bool) -> Option<(Label, &str)> {
    let colon_is_optional =
        (is_heading || text.starts_with(EMPHASIS)) && text.len() < MAX_PREFIX_BYTES;
    let (name, value) =
        split_at_colon(text).or(colon_is_optional.then(|| (text.trim_matches(EMPHASIS), "")))?;
    let words: Vec<&str> = name
        .split(|c: char| c.is_whitespace() || c == '-' || c == '_')
        .collect();
    let label = match words.concat().to_ascii_lowercase().as_str() {
        "files" => Label::Files,
        "after" | "dependson" | "blockedby" => Label::After,
        "dependencies" => Label::Dependencies,
        "worker" => Label::Worker,
        "donewhen" | "acceptancecriteria" => Label::DoneWhen,
        _ => return None,
    };
    // `After` always needs a colon, because a plain `### After` may just follow a `### Before`.
    (text.contains(COLONS) || !name.eq_ignore_ascii_case("after")).then_some((label, value))
}
