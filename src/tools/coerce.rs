//! Rewrites arguments as models send them into the JSON their type expects. The shape decides: text is never parsed.

use std::fmt::{self, Display, Write};
use std::ops::RangeInclusive;

use super::limits::{self, MAX_BATCH_ITEMS, MAX_TEXT_BYTES};
use super::raw::{self, Entry};
use super::shape::{Field, Shape, signature};
use super::spelling::{excerpt, near, same_name};
use crate::error::{Code, Error, Result};

/// Enough to show every honest mistake, and few enough that junk cannot fill a reply.
const MAX_WARNINGS: usize = 20;

/// Where a value sits in the arguments, such as `tasks[3].title`.
#[derive(Clone, Copy)]
enum Place<'a> {
    Root,
    Key(&'a Place<'a>, &'a str),
    Index(&'a Place<'a>, usize),
}

impl Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Root => out.write_str("arguments"),
            Self::Key(Self::Root, key) => out.write_str(&excerpt(key)),
            Self::Key(parent, key) => write!(out, "{parent}.{}", excerpt(key)),
            Self::Index(parent, index) => write!(out, "{parent}[{index}]"),
        }
    }
}

/// The arguments as the text of an object, whether they came as one, encoded in a string, or not at all.
pub fn unwrap_arguments(json: &str) -> Result<std::borrow::Cow<'_, str>> {
    let shape = Shape::Map(Box::new(Shape::Free));
    if is_absent(&shape, json) {
        return Ok("{}".into());
    }
    if json.starts_with('{') {
        return Ok(json.into());
    }
    match encoded(json, &Place::Root)? {
        Some(inner) if inner.starts_with('{') => Ok(inner.into()),
        _ => Err(mismatch(&shape, json, &Place::Root)),
    }
}

/// Whether a value counts as left out: `null`, or a blank string where text is not what is wanted.
pub fn is_absent(shape: &Shape, json: &str) -> bool {
    json == "null" || (!matches!(shape, Shape::Text) && is_blank(json))
}

fn is_blank(json: &str) -> bool {
    // Spares decoding a long text: most start with a character that settles it.
    let settled = json
        .as_bytes()
        .get(1)
        .is_some_and(u8::is_ascii_alphanumeric);
    !settled && raw::text(json).is_some_and(|text| text.trim().is_empty())
}

#[derive(Default)]
pub struct Coercion {
    /// The clean JSON.
    pub json: String,
    pub warnings: Vec<String>,
    /// The keys warned about, so that a typo in each item of a batch is named once.
    ignored: Vec<String>,
}

impl Coercion {
    pub fn arguments(&mut self, fields: &[Field], entries: &[Entry]) -> Result<()> {
        self.record(fields, entries, &Place::Root)
    }

    fn value(&mut self, shape: &Shape, json: &str, place: &Place) -> Result<()> {
        let wrong = || mismatch(shape, json, place);
        let word =
            || raw::text(json).map_or_else(|| json.to_owned(), |text| text.trim().to_owned());
        match shape {
            Shape::Text | Shape::Date if json.starts_with('"') => {
                check_texts(json, place)?;
                self.json.push_str(json);
            }
            // A Unix time; the date's own type reads it.
            Shape::Date if json.parse::<u64>().is_ok() => self.push(format_args!("\"{json}\"")),
            Shape::Text | Shape::Date => return Err(wrong()),
            Shape::Choice(words) => {
                let given = word();
                let word = words
                    .iter()
                    .find(|word| same_name(word, &given))
                    .ok_or_else(wrong)?;
                self.push(raw::quote(word));
            }
            Shape::Integer(range) => {
                self.push(within(range, integer(&word()).ok_or_else(wrong)?, place)?)
            }
            Shape::Number => {
                let number = word()
                    .parse()
                    .ok()
                    .and_then(serde_json::Number::from_f64)
                    .ok_or_else(wrong)?;
                self.push(number);
            }
            Shape::Boolean => self.push(
                word()
                    .to_ascii_lowercase()
                    .parse::<bool>()
                    .map_err(|_| wrong())?,
            ),
            Shape::Either(options) => {
                let plain = options.iter().find(|option| is_plainly(option, json));
                return self.value(plain.unwrap_or(&options[0]), json, place);
            }
            Shape::List(_) | Shape::Map(_) | Shape::Record(_) | Shape::Free => {
                let inner = encoded(json, place)?;
                return self.container(shape, inner.as_deref().unwrap_or(json), json, place);
            }
        }
        Ok(())
    }

    /// `json` is what `given` holds, if that was JSON inside a string.
    fn container(&mut self, shape: &Shape, json: &str, given: &str, place: &Place) -> Result<()> {
        if shape.is_free() {
            limits::check_free_json(format_args!("`{place}`"), json)?;
        }
        let entries = || raw::entries(json).ok_or_else(|| mismatch(shape, given, place));
        match shape {
            Shape::List(item) => match raw::items(json) {
                Some(items) => self.list(item, &items, place),
                None if given.starts_with('"') && !holds_keys(item) => {
                    self.list(item, &[given], place)
                }
                None if json.starts_with('{') && holds_keys(item) => {
                    self.list(item, &[json], place)
                }
                None => Err(mismatch(shape, given, place)),
            },
            Shape::Map(value) => self.map(value, &entries()?, place),
            Shape::Record(fields) => self.record(fields, &entries()?, place),
            _ => check_texts(json, place).map(|()| self.json.push_str(json)),
        }
    }

    fn list(&mut self, shape: &Shape, items: &[&str], place: &Place) -> Result<()> {
        if holds_keys(shape) && items.len() > MAX_BATCH_ITEMS {
            let message = format!(
                "`{place}` has {} items; the limit is {MAX_BATCH_ITEMS}.",
                items.len()
            );
            return Err(Error::new(
                Code::LimitExceeded,
                message,
                "Split it over several calls.",
            ));
        }
        self.json.push('[');
        for (index, item) in items.iter().enumerate() {
            self.separate();
            self.value(shape, item, &Place::Index(place, index))?;
        }
        self.json.push(']');
        Ok(())
    }

    fn map(&mut self, shape: &Shape, entries: &[Entry], place: &Place) -> Result<()> {
        self.json.push('{');
        for (key, json) in entries {
            let place = Place::Key(place, key);
            if key.len() > MAX_TEXT_BYTES {
                return Err(limits::text_too_long(
                    format_args!("The key `{place}`"),
                    key.len(),
                ));
            }
            if *json == "null" && !matches!(shape, Shape::Free) {
                continue;
            }
            self.separate();
            self.push(format_args!("{}:", raw::quote(key)));
            match shape {
                Shape::Free => check_texts(json, &place).map(|()| self.json.push_str(json))?,
                Shape::Text if !json.starts_with(['"', '[', '{']) => {
                    self.value(shape, &raw::quote(json), &place)?
                }
                Shape::Text if json.starts_with('{') => return Err(nested(key, json, &place)),
                _ => self.value(shape, json, &place)?,
            }
        }
        self.json.push('}');
        Ok(())
    }

    fn record(&mut self, fields: &[Field], entries: &[Entry], place: &Place) -> Result<()> {
        let mut chosen: Vec<Option<&Entry>> = vec![None; fields.len()];
        for entry @ (key, json) in entries {
            let exact = fields.iter().position(|field| field.name == *key);
            let Some(at) =
                exact.or_else(|| fields.iter().position(|field| same_name(&field.name, key)))
            else {
                if *json != "null" {
                    self.ignore(key, place, || unknown(key, fields));
                }
                continue;
            };
            match chosen[at] {
                _ if is_absent(&fields[at].shape, json) => {}
                Some((earlier, _)) if earlier != key => {
                    let (kept, dropped) = if exact.is_some() {
                        (key, earlier)
                    } else {
                        (earlier, key)
                    };
                    self.ignore(dropped, place, || {
                        format!("`{}` was given too", excerpt(kept))
                    });
                    chosen[at] = chosen[at].filter(|_| exact.is_none()).or(Some(entry));
                }
                _ => chosen[at] = Some(entry),
            }
        }
        self.json.push('{');
        for (field, entry) in fields.iter().zip(chosen) {
            let here = Place::Key(place, &field.name);
            match entry {
                Some((_, json)) if !(field.required && is_blank(json)) => {
                    self.separate();
                    self.push(format_args!("\"{}\":", field.name));
                    self.value(&field.shape, json, &here)?;
                }
                _ if field.required => {
                    let state = if entry.is_some() { "blank" } else { "missing" };
                    let message = format!(
                        "`{here}` is {state}; it is required and must be {}.",
                        field.shape.wanted()
                    );
                    return Err(Error::invalid(
                        message,
                        format!("Repeat the call with {}.", signature(fields)),
                    ));
                }
                _ => {}
            }
        }
        self.json.push('}');
        Ok(())
    }

    fn ignore(&mut self, key: &str, parent: &Place, why: impl FnOnce() -> String) {
        let short = excerpt(key);
        if self.ignored.len() < MAX_WARNINGS && !self.ignored.contains(&short) {
            self.warnings
                .push(format!("Ignored `{}`: {}.", Place::Key(parent, key), why()));
            self.ignored.push(short);
        }
    }

    fn separate(&mut self) {
        if !self.json.ends_with(['[', '{']) {
            self.json.push(',');
        }
    }

    fn push(&mut self, json: impl Display) {
        // Writing to a String cannot fail.
        let _ = write!(self.json, "{json}");
    }
}

fn unknown(key: &str, fields: &[Field]) -> String {
    match near(key, fields.iter().map(|field| &*field.name)).first() {
        Some(name) => format!("no such argument (did you mean `{name}`?)"),
        None => "no such argument".into(),
    }
}

/// The array or object that the string `json` holds, if it holds one.
fn encoded(json: &str, place: &Place) -> Result<Option<String>> {
    let Some(text) = raw::text(json) else {
        return Ok(None);
    };
    let text = text.trim();
    if !text.starts_with(['[', '{']) || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
    {
        return Ok(None);
    }
    limits::check_json(format_args!("`{place}`"), text.as_bytes())?;
    Ok(Some(text.to_owned()))
}

/// Applies the limit on text to every string in `json`.
fn check_texts(json: &str, place: &Place) -> Result<()> {
    if json.len() <= MAX_TEXT_BYTES {
        return Ok(());
    }
    if let Some(text) = raw::text(json).filter(|text| text.len() > MAX_TEXT_BYTES) {
        return Err(limits::text_too_long(format_args!("`{place}`"), text.len()));
    }
    for (index, item) in raw::items(json).unwrap_or_default().into_iter().enumerate() {
        check_texts(item, &Place::Index(place, index))?;
    }
    raw::entries(json)
        .unwrap_or_default()
        .iter()
        .try_for_each(|(key, json)| check_texts(json, &Place::Key(place, key)))
}

/// A fraction is cut off.
fn integer(word: &str) -> Option<i128> {
    word.parse().ok().or_else(|| {
        word.parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .map(|n| n as i128)
    })
}

fn within(range: &RangeInclusive<i128>, number: i128, place: &Place) -> Result<i128> {
    let bound = match number {
        _ if number < *range.start() => format!("at least {}", range.start()),
        _ if number > *range.end() => format!("at most {}", range.end()),
        _ => return Ok(number),
    };
    Err(Error::invalid(
        format!("`{place}` must be {bound}."),
        format!("Correct `{place}` and repeat the call."),
    ))
}

fn holds_keys(shape: &Shape) -> bool {
    matches!(shape, Shape::Record(_) | Shape::Map(_) | Shape::Free)
}

/// Whether `json` has the type of `shape` with no conversion.
fn is_plainly(shape: &Shape, json: &str) -> bool {
    match json.as_bytes().first() {
        Some(b'"') => matches!(shape, Shape::Text | Shape::Date | Shape::Choice(_)),
        Some(b'[') => matches!(shape, Shape::List(_) | Shape::Free),
        Some(b'{') => holds_keys(shape),
        Some(b't' | b'f') => matches!(shape, Shape::Boolean),
        _ => matches!(shape, Shape::Integer(_) | Shape::Number),
    }
}

/// A dotted key such as `launch.ticket` is easily taken for a path.
fn nested(key: &str, json: &str, place: &Place) -> Error {
    let entries = raw::entries(json).unwrap_or_default();
    let flat = format!(
        "{}.{}",
        excerpt(key),
        excerpt(entries.first().map_or("name", |(inner, _)| inner))
    );
    mismatch(&Shape::Text, json, place).with_hint(format!(
        "The map is flat: write the key as one string, {flat:?}."
    ))
}

fn mismatch(shape: &Shape, json: &str, place: &Place) -> Error {
    let mut message = format!(
        "`{place}` must be {}, not {}.",
        shape.wanted(),
        excerpt(json)
    );
    if let Some(text) = raw::text(json).filter(|text| text.trim_start().starts_with(['[', '{']))
        && let Err(cause) = serde_json::from_str::<serde::de::IgnoredAny>(&text)
    {
        message += &format!(" The string is not valid JSON: {cause}.");
    }
    Error::invalid(message, format!("Correct `{place}` and repeat the call."))
}
