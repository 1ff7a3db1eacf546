//! Pagination for tools that return lists.
//!
//! A caller passes `limit`, `cursor` and `brief`. The reply contains the items, `total` and
//! `next_cursor`. A page also ends early if the reply would exceed the call's size limit.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::context::Context;
use crate::error::{Error, Result};

/// The part of `max_reply` that is reserved for the reply's other keys and its warnings.
const ENVELOPE_BYTES: usize = 2_000;

/// The first character of every cursor. The rest is a position, as hex-encoded JSON.
const CURSOR_PREFIX: &str = "p";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PageArgs {
    pub limit: Option<u32>,
    pub cursor: String,
    pub brief: bool,
}

/// One page of a list. It serializes as `{KEY: [...], total, next_cursor}`, where `next_cursor` is
/// null on the last page.
pub struct Page {
    key: &'static str,
    items: Vec<Box<RawValue>>,
    total: usize,
    next_cursor: Option<String>,
}

impl Serialize for Page {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry(self.key, &self.items)?;
        map.serialize_entry("total", &self.total)?;
        map.serialize_entry("next_cursor", &self.next_cursor)?;
        map.end()
    }
}

impl Page {
    /// Returns one page of a list that is already in memory. `key` is the list's name in the reply,
    /// and `brief` returns the short form of an item.
    pub fn of<T: Serialize, B: Serialize>(
        cx: &Context,
        key: &'static str,
        args: &PageArgs,
        items: &[T],
        brief: impl Fn(&T) -> B,
    ) -> Result<Self> {
        let mut writer = PageWriter::new(cx, args);
        let start = args.position()?.unwrap_or(0);
        for (index, item) in items.iter().enumerate().skip(start) {
            let was_added = if args.brief {
                writer.push(&brief(item), index + 1)?
            } else {
                writer.push(item, index + 1)?
            };
            if !was_added {
                break;
            }
        }
        writer.finish(key, items.len())
    }
}

impl PageArgs {
    /// Returns the position at which the previous page ended, or `None` for the first page.
    pub fn position<P: DeserializeOwned>(&self) -> Result<Option<P>> {
        read_cursor(&self.cursor)
    }
}

/// Encodes a position as an opaque cursor.
pub fn write_cursor(position: &impl Serialize) -> Result<String> {
    Ok(format!(
        "{CURSOR_PREFIX}{}",
        hex::encode(serde_json::to_vec(position).map_err(serialization_error)?)
    ))
}

/// Decodes a cursor from [`write_cursor`]. Returns `None` for a blank cursor.
pub fn read_cursor<P: DeserializeOwned>(cursor: &str) -> Result<Option<P>> {
    let cursor = cursor.trim();
    if cursor.is_empty() {
        return Ok(None);
    }
    let bytes = cursor
        .strip_prefix(CURSOR_PREFIX)
        .and_then(|digits| hex::decode(digits).ok());
    bytes
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .map(Some)
        .ok_or_else(|| {
            Error::invalid(
                "The cursor was not returned by this tool.",
                "Pass the last reply's next_cursor unchanged, or leave cursor out to start over.",
            )
        })
}

/// Builds a page one item at a time, so that the caller can stop reading as soon as the page is
/// full. `P` is the type of a position in the list.
pub struct PageWriter<P> {
    items: Vec<Box<RawValue>>,
    bytes: usize,
    max_items: usize,
    max_bytes: usize,
    /// The position of the last item that was added.
    last: Option<P>,
    has_more: bool,
}

impl<P: Serialize> PageWriter<P> {
    pub fn new(cx: &Context, args: &PageArgs) -> Self {
        Self {
            items: Vec::new(),
            bytes: 0,
            max_items: args
                .limit
                .filter(|&limit| limit > 0)
                .map_or(usize::MAX, |limit| limit as usize),
            max_bytes: cx
                .call
                .max_reply
                .map_or(usize::MAX, |max| max - ENVELOPE_BYTES.min(max / 4)),
            last: None,
            has_more: false,
        }
    }

    /// Reduces the page's size limit by the size of the rest of the reply.
    pub fn reserving_room_for(self, rest_of_reply: &impl Serialize) -> Self {
        let reserved = serde_json::to_vec(rest_of_reply).map_or(0, |json| json.len());
        Self {
            max_bytes: self.max_bytes.saturating_sub(reserved),
            ..self
        }
    }

    /// Adds the item unless the page is full, and returns whether it was added. If this is the last
    /// item added, the next page continues from `position`.
    pub fn push(&mut self, item: &impl Serialize, position: P) -> Result<bool> {
        if self.items.len() < self.max_items {
            let json = serde_json::to_string(item).map_err(serialization_error)?;
            // SAFETY: serde_json has just produced this text, so it is valid JSON. `to_raw_value`
            // would parse it again, which takes a tenth of the time for a long list.
            let item = unsafe { RawValue::from_string_unchecked(json) };
            self.bytes += item.get().len() + ",".len();
            // Always accept the first item. Otherwise paging could never get past a huge item.
            if self.items.is_empty() || self.bytes < self.max_bytes {
                self.items.push(item);
                self.last = Some(position);
                return Ok(true);
            }
        }
        self.has_more = true;
        Ok(false)
    }

    /// Returns the finished page. `total` is the number of items in the whole list.
    pub fn finish(self, key: &'static str, total: usize) -> Result<Page> {
        let next_cursor = self
            .last
            .filter(|_| self.has_more)
            .as_ref()
            .map(write_cursor)
            .transpose()?;
        Ok(Page {
            key,
            items: self.items,
            total,
            next_cursor,
        })
    }
}

fn serialization_error(cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("A reply could not be written as JSON: {cause}."))
}
