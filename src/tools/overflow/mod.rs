//! Replies larger than the host accepts. Typed lists end themselves in time; whatever else is too large is cut here,
//! and a cursor leads through the rest.

mod page;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use super::raw;
use super::spelling::excerpt;
use crate::error::Error;
use page::Position;

const KEPT_REPLIES: usize = 32;
const KEPT_BYTES: usize = 8 << 20;

/// A place in one particular reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    reply: u64,
    position: Position,
    /// The tool's own cursor that led to this reply, or "".
    pub inner: String,
}

impl Cursor {
    pub fn start_of(reply: &str, inner: String) -> Self {
        let mut hasher = DefaultHasher::new();
        reply.hash(&mut hasher);
        Self {
            reply: hasher.finish(),
            position: Position::new(),
            inner,
        }
    }

    /// `None` for a cursor that some tool made itself.
    pub fn parse(text: &str) -> Option<Self> {
        let (reply, rest) = text.strip_prefix('~')?.split_once('~')?;
        let (position, inner) = rest.split_once('~')?;
        Some(Self {
            reply: u64::from_str_radix(reply, 16)
                .ok()
                .filter(|_| reply.len() == 16)?,
            position: position
                .split('.')
                .map(|step| step.parse().ok())
                .collect::<Option<_>>()?,
            inner: inner.to_owned(),
        })
    }

    pub fn points_into(&self, reply: &str) -> bool {
        self.reply == Self::start_of(reply, String::new()).reply
    }
}

impl Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let position: Vec<String> = self.position.iter().map(usize::to_string).collect();
        write!(
            out,
            "~{:016x}~{}~{}",
            self.reply,
            position.join("."),
            self.inner
        )
    }
}

/// The latest replies that were cut. Their pages stay consistent while the project moves on, and the rest of a
/// write's reply can be read without writing again.
#[derive(Default)]
pub struct Kept(Mutex<VecDeque<(&'static str, u64, Arc<String>)>>);

impl Kept {
    pub fn keep(&self, tool: &'static str, cursor: &Cursor, reply: Arc<String>) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.retain(|(name, id, _)| (*name, *id) != (tool, cursor.reply));
        // The newest stays whatever its size.
        while kept.len() >= KEPT_REPLIES
            || kept.iter().map(|(.., reply)| reply.len()).sum::<usize>() > KEPT_BYTES
        {
            kept.pop_front();
        }
        kept.push_back((tool, cursor.reply, reply));
    }

    pub fn find(&self, tool: &str, cursor: &Cursor) -> Option<Arc<String>> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.iter()
            .find(|(name, id, _)| (*name, *id) == (tool, cursor.reply))
            .map(|(.., reply)| reply.clone())
    }
}

/// The page of `reply` at `cursor`, within `budget` bytes.
pub fn page(reply: &str, cursor: &Cursor, budget: usize) -> String {
    // The reply's own cursor comes due only after its last page.
    let entries = raw::entries(reply).unwrap_or_default();
    let own_cursor = raw::find(&entries, "next_cursor").unwrap_or("null");
    let body = raw::object(entries.iter().filter(|(key, _)| key != "next_cursor"));

    // What the closing keys take is known only once the cut is made, so an overshoot is tried again with less room.
    let mut room = budget.saturating_sub(200 + cursor.inner.len().max(own_cursor.len()));
    loop {
        let page::Page {
            mut json,
            continued,
            next,
        } = page::cut(&body, &cursor.position, room);
        if let Some((path, item)) = continued {
            append(
                &mut json,
                "continued",
                &format!(r#"{{"path":{},"item":{item}}}"#, raw::quote(&path)),
            );
        }
        if let Some((position, path)) = next {
            let notice = format!(
                "Cut in {}. For the rest, repeat the call with this cursor.",
                excerpt(&path)
            );
            append(&mut json, "cut", &raw::quote(&notice));
            append(
                &mut json,
                "next_cursor",
                &raw::quote(
                    &Cursor {
                        position,
                        ..cursor.clone()
                    }
                    .to_string(),
                ),
            );
        } else {
            append(&mut json, "next_cursor", own_cursor);
        }
        if json.len() <= budget || room == 0 {
            return json;
        }
        room = room.saturating_sub((json.len() - budget).max(room / 16));
    }
}

/// Adds a key to the text of an object.
pub fn append(object: &mut String, key: &str, json: &str) {
    if object.ends_with('}') {
        object.pop();
        let comma = if object.ends_with('{') { "" } else { "," };
        object.extend([comma, "\"", key, "\":", json, "}"]);
    }
}

/// Shortens a refusal to `budget`, dropping the middle of its texts: a cause is at the start, a command's verdict at
/// the end.
pub fn shorten(mut error: Error, budget: usize) -> Error {
    let size =
        |error: &Error| raw::quote(&error.message).len() + raw::quote(&error.hint).len() + 80;
    while size(&error) > budget {
        let longer = if error.message.len() >= error.hint.len() {
            &mut error.message
        } else {
            &mut error.hint
        };
        let characters: Vec<char> = longer.chars().collect();
        if characters.len() < 16 {
            break;
        }
        let keep = (characters.len() * 2 / 5).min(budget / 2);
        *longer = characters[..keep]
            .iter()
            .chain(&['…'])
            .chain(&characters[characters.len() - keep..])
            .collect();
    }
    error
}
