//! Splits replies that are too large for the client into pages.
//!
//! List tools already end their page before the size limit. Any other oversized reply is cut here,
//! and the client reads the rest by repeating the call with a [`Cursor`].

mod page;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use super::raw;
use super::spelling::excerpt;
use crate::error::{Audience, Error};
use page::Position;

/// The maximum number of replies in a [`ReplyCache`].
const MAX_CACHED_REPLIES: usize = 32;
/// The maximum total size of the replies in a [`ReplyCache`], not counting the newest one.
const MAX_CACHED_BYTES: usize = 8 << 20;

/// A position in one particular reply. Its text form is `~HASH~POSITION~TOOL_CURSOR`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    /// The hash of the whole reply, which identifies it.
    reply_hash: u64,
    position: Position,
    /// The tool's own cursor, which the call that produced this reply was given. Empty if there was
    /// none.
    pub tool_cursor: String,
}

impl Cursor {
    /// Returns a cursor at the beginning of `reply`.
    pub fn start_of(reply: &str, tool_cursor: String) -> Self {
        let mut hasher = DefaultHasher::new();
        reply.hash(&mut hasher);
        Self {
            reply_hash: hasher.finish(),
            position: Position::new(),
            tool_cursor,
        }
    }

    /// Parses the text form. Returns `None` for any other text, such as a list tool's own cursor.
    pub fn parse(text: &str) -> Option<Self> {
        let (hash, rest) = text.strip_prefix('~')?.split_once('~')?;
        let (position, tool_cursor) = rest.split_once('~')?;
        Some(Self {
            reply_hash: u64::from_str_radix(hash, 16)
                .ok()
                .filter(|_| hash.len() == 16)?,
            position: position
                .split('.')
                .map(|step| step.parse().ok())
                .collect::<Option<_>>()?,
            tool_cursor: tool_cursor.to_owned(),
        })
    }

    /// Returns whether this cursor was made for exactly this `reply`.
    pub fn points_into(&self, reply: &str) -> bool {
        self.reply_hash == Self::start_of(reply, String::new()).reply_hash
    }
}

impl Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let position: Vec<String> = self.position.iter().map(usize::to_string).collect();
        write!(
            out,
            "~{:016x}~{}~{}",
            self.reply_hash,
            position.join("."),
            self.tool_cursor
        )
    }
}

/// The most recent replies that were split into pages, each with its tool name and hash.
///
/// Serving later pages from this cache keeps them consistent while the project changes. It also
/// lets a client read the rest of a write's reply without running the write again.
#[derive(Default)]
pub struct ReplyCache(Mutex<VecDeque<(&'static str, u64, Arc<String>)>>);

impl ReplyCache {
    /// Stores `reply` as the newest entry, and evicts the oldest entries if the cache is full.
    pub fn insert(&self, tool: &'static str, cursor: &Cursor, reply: Arc<String>) {
        let mut replies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        replies.retain(|(name, hash, _)| (*name, *hash) != (tool, cursor.reply_hash));
        // Evict before inserting, so that the new reply is stored however large it is.
        while replies.len() >= MAX_CACHED_REPLIES
            || replies.iter().map(|(.., reply)| reply.len()).sum::<usize>() > MAX_CACHED_BYTES
        {
            replies.pop_front();
        }
        replies.push_back((tool, cursor.reply_hash, reply));
    }

    /// Returns the cached reply of `tool` that `cursor` points into.
    pub fn find(&self, tool: &str, cursor: &Cursor) -> Option<Arc<String>> {
        let replies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        replies
            .iter()
            .find(|(name, hash, _)| (*name, *hash) == (tool, cursor.reply_hash))
            .map(|(.., reply)| reply.clone())
    }
}

/// Returns the page of `reply` that starts at `cursor` and fits in `budget` bytes.
pub fn page(reply: &str, cursor: &Cursor, budget: usize) -> String {
    // The tool's own `next_cursor` is left out until the last page of this reply.
    let entries = raw::entries(reply).unwrap_or_default();
    let tool_next_cursor = raw::find(&entries, "next_cursor").unwrap_or("null");
    let body = raw::object(entries.iter().filter(|(key, _)| key != "next_cursor"));

    // The size of the keys added below (`continued`, `cut`, `next_cursor`) is known only after the
    // cut. If the page turns out too large, cut again with less room.
    let mut room =
        budget.saturating_sub(200 + cursor.tool_cursor.len().max(tool_next_cursor.len()));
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
                "Reply cut in {}. For the rest, repeat the call with this cursor.",
                excerpt(&path)
            );
            append(&mut json, "cut", &raw::quote(&notice));
            let next_cursor = Cursor {
                position,
                ..cursor.clone()
            };
            append(
                &mut json,
                "next_cursor",
                &raw::quote(&next_cursor.to_string()),
            );
        } else {
            append(&mut json, "next_cursor", tool_next_cursor);
        }
        if json.len() <= budget || room == 0 {
            return json;
        }
        room = room.saturating_sub((json.len() - budget).max(room / 16));
    }
}

/// Appends `key` with the value `json` to the JSON text of an object.
pub fn append(object: &mut String, key: &str, json: &str) {
    if object.ends_with('}') {
        object.pop();
        let comma = if object.ends_with('{') { "" } else { "," };
        object.extend([comma, "\"", key, "\":", json, "}"]);
    }
}

/// Shortens an error to about `budget` bytes by removing the middle of its message and hint. The
/// start usually names the cause, and the end has the result of a failed command.
pub fn shorten(error: Error, budget: usize) -> Error {
    let mut message = error.to_string();
    let mut hint = error.hint_for(Audience::Agent);
    while raw::quote(&message).len() + raw::quote(&hint).len() + 80 > budget {
        let longer = if message.len() >= hint.len() {
            &mut message
        } else {
            &mut hint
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
    Error {
        message,
        output: None,
        hint: hint.into(),
        ..error
    }
}
