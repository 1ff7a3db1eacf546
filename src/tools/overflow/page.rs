//! Cuts any JSON object into pages of the same shape, without knowing what it means.
//!
//! The object is read in one fixed order: an object's values from the smallest to the largest, so that the first page
//! holds the most kinds of thing, and lists and texts from their start. A page is a stretch of that order. Around it,
//! each object it touches repeats its short values and shows its other lists and texts empty.

use crate::tools::raw::{self, Entry};

/// A string of up to this many bytes is a label: never cut, and repeated on every page of its object.
const SHORT: usize = 200;
/// Repeated values must leave this much room for new ones.
const MIN_PROGRESS: usize = 128;

/// A place in the reading order: the rank within each object or list on the way, then the offset in a text.
/// Empty is the start.
pub type Position = Vec<usize>;

pub struct Page {
    pub json: String,
    /// The rest of a list item that began on an earlier page, with that item's path. It is kept out of its list, so
    /// that the lists of all pages, joined, hold each item once.
    pub continued: Option<(String, String)>,
    /// Where the next page starts, and the path of the value cut there.
    pub next: Option<(Position, String)>,
}

/// The page of `json` that starts at `from`. It takes more than `room` bytes only where it could not advance otherwise.
pub fn cut(json: &str, from: &[usize], room: usize) -> Page {
    let mut cutter = Cutter {
        page_room: room,
        advanced: false,
        lists_entered: 0,
        continued: None,
    };
    let piece = cutter
        .part(json, from, room, "")
        .unwrap_or_else(|| Piece::whole("{}"));
    Page {
        json: piece.json,
        continued: cutter.continued,
        next: piece.next,
    }
}

struct Piece {
    json: String,
    /// Bytes spent elsewhere on the page, on a continued item.
    aside: usize,
    next: Option<(Position, String)>,
}

impl Piece {
    fn whole(json: &str) -> Self {
        Self {
            json: json.into(),
            aside: 0,
            next: None,
        }
    }

    fn cost(&self) -> usize {
        self.json.len() + self.aside
    }
}

struct Cutter {
    page_room: usize,
    /// Whether the page holds anything new yet. Until it does, the next value is taken whether it fits or not.
    advanced: bool,
    lists_entered: usize,
    continued: Option<(String, String)>,
}

impl Cutter {
    /// As much of `json` after `from` as fits; `None` if nothing does.
    fn part(&mut self, json: &str, from: &[usize], room: usize, path: &str) -> Option<Piece> {
        if from.is_empty() && (json.len() <= room || (is_atom(json) && !self.advanced)) {
            self.advanced = true;
            return Some(Piece::whole(json));
        }
        let (first, inner) = from
            .split_first()
            .map_or((0, from), |(first, inner)| (*first, inner));
        match json.as_bytes().first() {
            _ if is_atom(json) || (self.advanced && room < MIN_PROGRESS) => None,
            Some(b'{') => self.object(&raw::entries(json)?, first, inner, room, path),
            Some(b'[') => self.list(&raw::items(json)?, first, inner, room, path),
            _ => self.text(&raw::text(json)?, first, room, path),
        }
    }

    fn object(
        &mut self,
        entries: &[Entry],
        first: usize,
        inner: &[usize],
        room: usize,
        path: &str,
    ) -> Option<Piece> {
        let keys: Vec<String> = entries.iter().map(|(key, _)| raw::quote(key)).collect();
        let overhead = |at: usize| keys[at].len() + ":,".len();
        let frame = (0..entries.len())
            .map(|at| overhead(at) + filler(entries[at].1).len())
            .sum::<usize>();
        let framed = frame + MIN_PROGRESS <= room;
        let mut order: Vec<usize> = (0..entries.len()).collect();
        order.sort_by_key(|&at| (!is_atom(entries[at].1), entries[at].1.len()));

        let mut shown: Vec<Option<String>> = entries
            .iter()
            .map(|entry| framed.then(|| filler(entry.1).into()))
            .collect();
        let (mut used, mut aside, mut next, mut taken) =
            (if framed { frame + 2 } else { 2 }, 0, None, false);
        for (rank, &at) in order.iter().enumerate().skip(first) {
            let (key, json) = &entries[at];
            let others = shown[at]
                .as_ref()
                .map_or(used + overhead(at), |filler| used - filler.len());
            let path = if path.is_empty() {
                key.to_string()
            } else {
                format!("{path}.{key}")
            };
            let from = if rank == first { inner } else { &[] };
            let Some(piece) = self.part(json, from, room.saturating_sub(others), &path) else {
                next = Some((vec![rank], path));
                break;
            };
            (used, aside, taken) = (others + piece.cost(), aside + piece.aside, true);
            shown[at] = Some(piece.json);
            if let Some((position, path)) = piece.next {
                next = Some(([vec![rank], position].concat(), path));
                break;
            }
        }
        let fields = keys
            .iter()
            .zip(shown)
            .filter_map(|(key, json)| Some(format!("{key}:{}", json?)));
        taken.then(|| Piece {
            json: format!("{{{}}}", fields.collect::<Vec<_>>().join(",")),
            aside,
            next,
        })
    }

    fn list(
        &mut self,
        items: &[&str],
        first: usize,
        inner: &[usize],
        room: usize,
        path: &str,
    ) -> Option<Piece> {
        let (mut shown, mut used, mut aside, mut next, mut taken) = (Vec::new(), 2, 0, None, false);
        for (index, json) in items.iter().enumerate().skip(first) {
            let from = if index == first { inner } else { &[] };
            let item_path = format!("{path}[{index}]");
            let divert = !from.is_empty() && self.lists_entered == 0;
            let wrapping = if divert {
                r#","continued":{"path":"","item":}"#.len() + item_path.len()
            } else {
                1
            };
            let left = room.saturating_sub(used + wrapping);
            // An item that a page of its own would hold is not worth cutting.
            let waits = self.advanced && json.len() > left && json.len() <= self.page_room / 4 * 3;
            self.lists_entered += 1;
            let piece = if waits {
                None
            } else {
                self.part(json, from, left, &item_path)
            };
            self.lists_entered -= 1;
            let Some(piece) = piece else {
                next = Some((vec![index], path.to_owned()));
                break;
            };
            (used, taken) = (used + wrapping + piece.cost(), true);
            if divert {
                aside = wrapping + piece.cost();
                self.continued = Some((item_path, piece.json));
            } else {
                shown.push(piece.json);
            }
            if let Some((position, path)) = piece.next {
                next = Some(([vec![index], position].concat(), path));
                break;
            }
        }
        taken.then(|| Piece {
            json: format!("[{}]", shown.join(",")),
            aside,
            next,
        })
    }

    fn text(&mut self, text: &str, first: usize, room: usize, path: &str) -> Option<Piece> {
        let rest = text.get(first..)?;
        let mut used = "\"\"".len();
        let full = rest.char_indices().find(|&(at, character)| {
            used += escaped_len(character);
            at > 0 && used > room
        });
        let end = full.map_or(rest.len(), |(at, _)| at);
        self.advanced = true;
        let next = (end < rest.len()).then(|| (vec![first + end], path.to_owned()));
        Some(Piece {
            json: raw::quote(&rest[..end]),
            aside: 0,
            next,
        })
    }
}

fn is_atom(json: &str) -> bool {
    match json.as_bytes().first() {
        Some(b'"') => json.len() <= SHORT,
        Some(b'[' | b'{') => json.len() == 2,
        _ => true,
    }
}

/// What stands for a value on the pages that do not hold it.
fn filler(json: &str) -> &str {
    match json.as_bytes().first() {
        _ if is_atom(json) => json,
        Some(b'[') => "[]",
        Some(b'{') => "{}",
        _ => "\"\"",
    }
}

fn escaped_len(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        ..'\u{20}' => "\\u0000".len(),
        _ => character.len_utf8(),
    }
}
