//! Lists in pages: `limit`, `cursor` and `brief` in; the items, `total` and `next_cursor` out.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::context::Context;
use crate::error::{Error, Result};

/// Room that a page leaves in `max_reply` for its other keys and for warnings.
const ENVELOPE_BYTES: usize = 2_000;

const CURSOR_MARK: &str = "p";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PageArgs {
    pub limit: Option<u32>,
    pub cursor: String,
    pub brief: bool,
}

/// Serializes as `{KEY: [...], total, next_cursor}`; `next_cursor` is null on the last page.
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
    /// A page of a list held in memory. `brief` gives an item's short form.
    pub fn of<T: Serialize, B: Serialize>(
        cx: &Context,
        key: &'static str,
        args: &PageArgs,
        items: &[T],
        brief: impl Fn(&T) -> B,
    ) -> Result<Self> {
        let mut writer = PageWriter::new(cx, args);
        for (at, item) in items.iter().enumerate().skip(args.position()?.unwrap_or(0)) {
            if !(if args.brief {
                writer.push(&brief(item), at + 1)
            } else {
                writer.push(item, at + 1)
            })? {
                break;
            }
        }
        writer.finish(key, items.len())
    }
}

impl PageArgs {
    /// Where the last page ended, if this is not the first.
    pub fn position<P: DeserializeOwned>(&self) -> Result<Option<P>> {
        read_cursor(&self.cursor)
    }
}

pub fn write_cursor(position: &impl Serialize) -> Result<String> {
    Ok(format!(
        "{CURSOR_MARK}{}",
        hex::encode(serde_json::to_vec(position).map_err(unwritable)?)
    ))
}

pub fn read_cursor<P: DeserializeOwned>(cursor: &str) -> Result<Option<P>> {
    let cursor = cursor.trim();
    if cursor.is_empty() {
        return Ok(None);
    }
    let bytes = cursor
        .strip_prefix(CURSOR_MARK)
        .and_then(|digits| hex::decode(digits).ok());
    bytes
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .map(Some)
        .ok_or_else(|| {
            Error::invalid(
                "cursor is not one that this tool gave.",
                "Pass the last reply's next_cursor unchanged, or leave cursor out to start over.",
            )
        })
}

/// Builds a page from items as they are read, so that a page never costs more than it holds.
pub struct PageWriter<P> {
    items: Vec<Box<RawValue>>,
    bytes: usize,
    room_for: usize,
    max_bytes: usize,
    last: Option<P>,
    has_more: bool,
}

impl<P: Serialize> PageWriter<P> {
    pub fn new(cx: &Context, args: &PageArgs) -> Self {
        Self {
            items: Vec::new(),
            bytes: 0,
            room_for: args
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

    /// Leaves room for what else the reply holds.
    pub fn beside(self, rest_of_reply: &impl Serialize) -> Self {
        let taken = serde_json::to_vec(rest_of_reply).map_or(0, |json| json.len());
        Self {
            max_bytes: self.max_bytes.saturating_sub(taken),
            ..self
        }
    }

    /// Adds the item unless the page is full, and says whether it did. The next page would follow `position`.
    pub fn push(&mut self, item: &impl Serialize, position: P) -> Result<bool> {
        if self.items.len() < self.room_for {
            let json = serde_json::to_string(item).map_err(unwritable)?;
            // SAFETY: serde_json has just written it. `to_raw_value` would parse it again, a tenth of a long list's time.
            let item = unsafe { RawValue::from_string_unchecked(json) };
            self.bytes += item.get().len() + ",".len();
            // The first item always goes in, or a page could never get past a huge one.
            if self.items.is_empty() || self.bytes < self.max_bytes {
                self.items.push(item);
                self.last = Some(position);
                return Ok(true);
            }
        }
        self.has_more = true;
        Ok(false)
    }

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

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("A reply could not be written as JSON: {cause}."))
}
