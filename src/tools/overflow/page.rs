//! Cuts any JSON object into pages that have the same structure as the object.
//!
//! The values are read in a fixed order. An object's values go from the smallest to the largest, so
//! that the first page shows as many fields as possible. Lists and strings are read from their
//! start. A page is one contiguous range of that order.
//!
//! Every object that appears on a page also repeats its small values (*atoms*, such as ids and
//! counts), and shows its other lists, objects and strings as empty placeholders.

use crate::tools::raw::{self, Entry};

/// The maximum size of a string that counts as an atom (see [`is_atom`]).
const MAX_ATOM_BYTES: usize = 200;
/// The minimum room, in bytes, that repeated values must leave for new content.
const MIN_PROGRESS: usize = 128;

/// A position in the reading order: the index within each enclosing object or list, followed by the
/// byte offset if the position is inside a string. An empty position is the start.
pub type Position = Vec<usize>;

/// One page of a JSON object.
pub struct Page {
    pub json: String,
    /// The path and the remaining JSON of a list item that began on an earlier page. The remainder
    /// is not put in the list, so that joining the lists of all pages gives each item once.
    pub continued: Option<(String, String)>,
    /// The position where the next page starts, and the path of the value that was cut there.
    /// `None` on the last page.
    pub next: Option<(Position, String)>,
}

/// Returns the page of `json` that starts at `from`. The page exceeds `room` bytes only if it would
/// otherwise contain nothing new.
pub fn cut(json: &str, from: &[usize], room: usize) -> Page {
    let mut cutter = Cutter {
        page_room: room,
        has_new_content: false,
        list_depth: 0,
        continued: None,
    };
    let piece = cutter
        .cut_value(json, from, room, "")
        .unwrap_or_else(|| Piece::whole("{}"));
    Page {
        json: piece.json,
        continued: cutter.continued,
        next: piece.next,
    }
}

/// The part of one value that appears on the current page.
struct Piece {
    json: String,
    /// The bytes that this value uses outside `json`, in [`Page::continued`].
    continued_bytes: usize,
    /// Where the value was cut, as in [`Page::next`]. `None` if the value ends on this page.
    next: Option<(Position, String)>,
}

impl Piece {
    fn whole(json: &str) -> Self {
        Self {
            json: json.into(),
            continued_bytes: 0,
            next: None,
        }
    }

    /// Returns the number of bytes that this piece adds to the page.
    fn cost(&self) -> usize {
        self.json.len() + self.continued_bytes
    }
}

/// The state kept while one page is built.
struct Cutter {
    /// The room of the whole page, in bytes.
    page_room: usize,
    /// Whether the page contains anything new yet. Until it does, the next value is included even
    /// if it does not fit, so that paging always makes progress.
    has_new_content: bool,
    /// The number of lists that enclose the value being cut.
    list_depth: usize,
    /// See [`Page::continued`].
    continued: Option<(String, String)>,
}

impl Cutter {
    /// Returns as much of the value `json`, starting at `from`, as fits in `room` bytes. Returns
    /// `None` if nothing fits.
    fn cut_value(&mut self, json: &str, from: &[usize], room: usize, path: &str) -> Option<Piece> {
        if from.is_empty() && (json.len() <= room || (is_atom(json) && !self.has_new_content)) {
            self.has_new_content = true;
            return Some(Piece::whole(json));
        }
        let (first, inner) = from
            .split_first()
            .map_or((0, from), |(first, inner)| (*first, inner));
        match json.as_bytes().first() {
            _ if is_atom(json) || (self.has_new_content && room < MIN_PROGRESS) => None,
            Some(b'{') => self.cut_object(&raw::entries(json)?, first, inner, room, path),
            Some(b'[') => self.cut_list(&raw::items(json)?, first, inner, room, path),
            _ => self.cut_string(&raw::text(json)?, first, room, path),
        }
    }

    /// Cuts an object. `first` is the index, in reading order, of the first entry to include, and
    /// `inner` is the position within that entry.
    ///
    /// 1. If there is room, show every key with its placeholder.
    /// 2. Fill in the real values in reading order until the page is full.
    fn cut_object(
        &mut self,
        entries: &[Entry],
        first: usize,
        inner: &[usize],
        room: usize,
        path: &str,
    ) -> Option<Piece> {
        let keys: Vec<String> = entries.iter().map(|(key, _)| raw::quote(key)).collect();
        let overhead = |index: usize| keys[index].len() + ":,".len();
        let placeholder_bytes = (0..entries.len())
            .map(|index| overhead(index) + placeholder(entries[index].1).len())
            .sum::<usize>();
        let placeholders_fit = placeholder_bytes + MIN_PROGRESS <= room;
        let mut order: Vec<usize> = (0..entries.len()).collect();
        order.sort_by_key(|&index| (!is_atom(entries[index].1), entries[index].1.len()));

        let mut shown: Vec<Option<String>> = entries
            .iter()
            .map(|entry| placeholders_fit.then(|| placeholder(entry.1).into()))
            .collect();
        // The 2 bytes are the braces.
        let mut used = if placeholders_fit {
            placeholder_bytes + 2
        } else {
            2
        };
        let mut continued_bytes = 0;
        let mut next = None;
        let mut has_content = false;
        for (rank, &index) in order.iter().enumerate().skip(first) {
            let (key, json) = &entries[index];
            let used_by_others = shown[index]
                .as_ref()
                .map_or(used + overhead(index), |placeholder| {
                    used - placeholder.len()
                });
            let path = if path.is_empty() {
                key.to_string()
            } else {
                format!("{path}.{key}")
            };
            let from = if rank == first { inner } else { &[] };
            let Some(piece) =
                self.cut_value(json, from, room.saturating_sub(used_by_others), &path)
            else {
                next = Some((vec![rank], path));
                break;
            };
            used = used_by_others + piece.cost();
            continued_bytes += piece.continued_bytes;
            has_content = true;
            shown[index] = Some(piece.json);
            if let Some((position, path)) = piece.next {
                next = Some(([vec![rank], position].concat(), path));
                break;
            }
        }
        let fields = keys
            .iter()
            .zip(shown)
            .filter_map(|(key, json)| Some(format!("{key}:{}", json?)));
        has_content.then(|| Piece {
            json: format!("{{{}}}", fields.collect::<Vec<_>>().join(",")),
            continued_bytes,
            next,
        })
    }

    /// Cuts a list. `first` is the index of the first item to include, and `inner` is the position
    /// within that item.
    fn cut_list(
        &mut self,
        items: &[&str],
        first: usize,
        inner: &[usize],
        room: usize,
        path: &str,
    ) -> Option<Piece> {
        let mut shown = Vec::new();
        let mut used = "[]".len();
        let mut continued_bytes = 0;
        let mut next = None;
        let mut has_content = false;
        for (index, json) in items.iter().enumerate().skip(first) {
            let from = if index == first { inner } else { &[] };
            let item_path = format!("{path}[{index}]");
            // Only an item of the outermost list is moved to `continued`.
            let is_continued = !from.is_empty() && self.list_depth == 0;
            let overhead = if is_continued {
                r#","continued":{"path":"","item":}"#.len() + item_path.len()
            } else {
                1
            };
            let room_left = room.saturating_sub(used + overhead);
            // An item that would fit well on the next page is moved there whole and is not cut.
            let defer_to_next_page = self.has_new_content
                && json.len() > room_left
                && json.len() <= self.page_room / 4 * 3;
            self.list_depth += 1;
            let piece = if defer_to_next_page {
                None
            } else {
                self.cut_value(json, from, room_left, &item_path)
            };
            self.list_depth -= 1;
            let Some(piece) = piece else {
                next = Some((vec![index], path.to_owned()));
                break;
            };
            used += overhead + piece.cost();
            has_content = true;
            if is_continued {
                continued_bytes = overhead + piece.cost();
                self.continued = Some((item_path, piece.json));
            } else {
                shown.push(piece.json);
            }
            if let Some((position, path)) = piece.next {
                next = Some(([vec![index], position].concat(), path));
                break;
            }
        }
        has_content.then(|| Piece {
            json: format!("[{}]", shown.join(",")),
            continued_bytes,
            next,
        })
    }

    /// Cuts a string, starting at the byte offset `first`. At least one character is included.
    fn cut_string(&mut self, text: &str, first: usize, room: usize, path: &str) -> Option<Piece> {
        let rest = text.get(first..)?;
        let mut used = "\"\"".len();
        let first_excluded = rest.char_indices().find(|&(offset, character)| {
            used += escaped_len(character);
            offset > 0 && used > room
        });
        let end = first_excluded.map_or(rest.len(), |(offset, _)| offset);
        self.has_new_content = true;
        let next = (end < rest.len()).then(|| (vec![first + end], path.to_owned()));
        Some(Piece {
            json: raw::quote(&rest[..end]),
            continued_bytes: 0,
            next,
        })
    }
}

/// Returns whether `json` is an atom: a number, a boolean, null, a short string, or an empty list
/// or object. Atoms are never cut, and are repeated on every page of their object.
fn is_atom(json: &str) -> bool {
    match json.as_bytes().first() {
        Some(b'"') => json.len() <= MAX_ATOM_BYTES,
        Some(b'[' | b'{') => json.len() == 2,
        _ => true,
    }
}

/// Returns the placeholder that is shown for a value on the pages that do not contain it.
fn placeholder(json: &str) -> &str {
    match json.as_bytes().first() {
        _ if is_atom(json) => json,
        Some(b'[') => "[]",
        Some(b'{') => "{}",
        _ => "\"\"",
    }
}

/// Returns the number of bytes that `character` takes inside a JSON string.
fn escaped_len(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        ..'\u{20}' => "\\u0000".len(),
        _ => character.len_utf8(),
    }
}
