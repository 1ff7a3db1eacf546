//! Converts loosely typed tool arguments into the exact JSON that the tool's argument type expects.
//!
//! Models often send `"3"` for `3`, `taskId` for `task_id`, or a list encoded inside a string. The
//! expected [`Shape`] of each value decides which conversions apply, so an argument that should be
//! a string is never parsed, even if it looks like JSON. docs/protocol.md lists the conversions.

use std::fmt::{self, Display, Write};
use std::ops::RangeInclusive;

use super::limits::{self, MAX_BATCH_ITEMS, MAX_TEXT_BYTES};
use super::raw::{self, Entry};
use super::shape::{Field, Shape, signature};
use super::spelling::{excerpt, same_name, similar_names};
use crate::error::{Code, Error, Result};

/// The maximum number of warnings about ignored arguments in one call. The limit keeps a request
/// that is full of junk keys from filling the reply.
const MAX_WARNINGS: usize = 20;

/// The location of a value within the arguments, shown in messages as `tasks[3].title`.
#[derive(Clone, Copy)]
enum ArgumentPath<'a> {
    Root,
    Key(&'a ArgumentPath<'a>, &'a str),
    Index(&'a ArgumentPath<'a>, usize),
}

impl Display for ArgumentPath<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Root => out.write_str("arguments"),
            Self::Key(Self::Root, key) => out.write_str(&excerpt(key)),
            Self::Key(parent, key) => write!(out, "{parent}.{}", excerpt(key)),
            Self::Index(parent, index) => write!(out, "{parent}[{index}]"),
        }
    }
}

/// Returns the arguments of a call as the JSON text of an object. Accepts an object, an object
/// encoded inside a string, or no arguments at all.
pub fn unwrap_arguments(json: &str) -> Result<std::borrow::Cow<'_, str>> {
    let shape = Shape::Map(Box::new(Shape::Untyped));
    if is_absent(&shape, json) {
        return Ok("{}".into());
    }
    if json.starts_with('{') {
        return Ok(json.into());
    }
    match decode_embedded_json(json, &ArgumentPath::Root)? {
        Some(inner) if inner.starts_with('{') => Ok(inner.into()),
        _ => Err(type_error(&shape, json, &ArgumentPath::Root)),
    }
}

/// Returns whether a value counts as omitted. That is true for `null`, and for a blank string
/// unless `shape` expects a string.
pub fn is_absent(shape: &Shape, json: &str) -> bool {
    json == "null" || (!matches!(shape, Shape::Text) && is_blank(json))
}

/// Returns whether `json` is a string that is empty or contains only whitespace.
fn is_blank(json: &str) -> bool {
    // Checking the character after the opening quote avoids decoding most long strings.
    let starts_with_alphanumeric = json
        .as_bytes()
        .get(1)
        .is_some_and(u8::is_ascii_alphanumeric);
    !starts_with_alphanumeric && raw::text(json).is_some_and(|text| text.trim().is_empty())
}

/// The conversion of one call's arguments, which collects the converted JSON and any warnings.
#[derive(Default)]
pub struct Coercion {
    /// The converted JSON that has been written so far.
    pub json: String,
    /// One message for each key that was ignored.
    pub warnings: Vec<String>,
    /// The keys that already have a warning. A typo that repeats in every item of a batch is
    /// reported only once.
    ignored_keys: Vec<String>,
}

impl Coercion {
    /// Converts the top-level `entries` of a call to match the tool's `fields`.
    pub fn convert_arguments(&mut self, fields: &[Field], entries: &[Entry]) -> Result<()> {
        self.convert_record(fields, entries, &ArgumentPath::Root)
    }

    /// Converts the value `json` to `shape` and appends it to the output.
    fn convert_value(&mut self, shape: &Shape, json: &str, path: &ArgumentPath) -> Result<()> {
        let wrong_type = || type_error(shape, json, path);
        let unquoted =
            || raw::text(json).map_or_else(|| json.to_owned(), |text| text.trim().to_owned());
        match shape {
            Shape::Text | Shape::Date if json.starts_with('"') => {
                check_string_sizes(json, path)?;
                self.json.push_str(json);
            }
            // A number is a Unix timestamp. The date type parses it from a string.
            Shape::Date if json.parse::<u64>().is_ok() => self.push(format_args!("\"{json}\"")),
            Shape::Text | Shape::Date => return Err(wrong_type()),
            Shape::Choice(choices) => {
                let given = unquoted();
                let choice = choices
                    .iter()
                    .find(|choice| same_name(choice, &given))
                    .ok_or_else(wrong_type)?;
                self.push(raw::quote(choice));
            }
            Shape::Integer(range) => {
                let number = parse_integer(&unquoted()).ok_or_else(wrong_type)?;
                self.push(check_range(range, number, path)?);
            }
            Shape::Number => {
                let number = unquoted()
                    .parse()
                    .ok()
                    .and_then(serde_json::Number::from_f64)
                    .ok_or_else(wrong_type)?;
                self.push(number);
            }
            Shape::Boolean => self.push(
                unquoted()
                    .to_ascii_lowercase()
                    .parse::<bool>()
                    .map_err(|_| wrong_type())?,
            ),
            Shape::OneOf(options) => {
                let exact = options.iter().find(|option| has_type_of(option, json));
                return self.convert_value(exact.unwrap_or(&options[0]), json, path);
            }
            Shape::List(_) | Shape::Map(_) | Shape::Record(_) | Shape::Untyped => {
                let decoded = decode_embedded_json(json, path)?;
                return self.convert_container(
                    shape,
                    decoded.as_deref().unwrap_or(json),
                    json,
                    path,
                );
            }
        }
        Ok(())
    }

    /// Converts a list or an object. `given` is the value as the caller sent it. `json` is the
    /// decoded content if `given` was JSON inside a string, and otherwise equals `given`.
    fn convert_container(
        &mut self,
        shape: &Shape,
        json: &str,
        given: &str,
        path: &ArgumentPath,
    ) -> Result<()> {
        if shape.is_untyped() {
            limits::check_untyped_json(format_args!("`{path}`"), json)?;
        }
        let entries = || raw::entries(json).ok_or_else(|| type_error(shape, given, path));
        match shape {
            Shape::List(item) => match raw::items(json) {
                Some(items) => self.convert_list(item, &items, path),
                // In this arm and the next, a single item is accepted as a list of one.
                None if given.starts_with('"') && !accepts_object(item) => {
                    self.convert_list(item, &[given], path)
                }
                None if json.starts_with('{') && accepts_object(item) => {
                    self.convert_list(item, &[json], path)
                }
                None => Err(type_error(shape, given, path)),
            },
            Shape::Map(value) => self.convert_map(value, &entries()?, path),
            Shape::Record(fields) => self.convert_record(fields, &entries()?, path),
            _ => check_string_sizes(json, path).map(|()| self.json.push_str(json)),
        }
    }

    /// Converts a list whose items all have the given `shape`.
    fn convert_list(&mut self, shape: &Shape, items: &[&str], path: &ArgumentPath) -> Result<()> {
        if accepts_object(shape) && items.len() > MAX_BATCH_ITEMS {
            let message = format!(
                "`{path}` has {} items; the limit is {MAX_BATCH_ITEMS}.",
                items.len()
            );
            return Err(Error::new(
                Code::LimitExceeded,
                message,
                "Split the list over several calls.",
            ));
        }
        self.json.push('[');
        for (index, item) in items.iter().enumerate() {
            self.push_separator();
            self.convert_value(shape, item, &ArgumentPath::Index(path, index))?;
        }
        self.json.push(']');
        Ok(())
    }

    /// Converts an object with arbitrary keys whose values all have the given `shape`. Null values
    /// are dropped unless the map accepts any JSON.
    fn convert_map(&mut self, shape: &Shape, entries: &[Entry], path: &ArgumentPath) -> Result<()> {
        self.json.push('{');
        for (key, json) in entries {
            let path = ArgumentPath::Key(path, key);
            if key.len() > MAX_TEXT_BYTES {
                return Err(limits::text_too_long(
                    format_args!("The key `{path}`"),
                    key.len(),
                ));
            }
            if *json == "null" && !matches!(shape, Shape::Untyped) {
                continue;
            }
            self.push_separator();
            self.push(format_args!("{}:", raw::quote(key)));
            match shape {
                Shape::Untyped => {
                    check_string_sizes(json, &path).map(|()| self.json.push_str(json))?
                }
                // A number or a boolean in a map of strings is stored as a string.
                Shape::Text if !json.starts_with(['"', '[', '{']) => {
                    self.convert_value(shape, &raw::quote(json), &path)?
                }
                Shape::Text if json.starts_with('{') => {
                    return Err(nested_object_error(key, json, &path));
                }
                _ => self.convert_value(shape, json, &path)?,
            }
        }
        self.json.push('}');
        Ok(())
    }

    /// Converts an object with known `fields`.
    ///
    /// 1. Match each key to a field, ignoring letter case and separators. An unknown key produces a
    ///    warning. If a field is given in two spellings, the exact spelling wins.
    /// 2. Write the fields in their declared order. A required field that is missing or blank is an
    ///    error.
    fn convert_record(
        &mut self,
        fields: &[Field],
        entries: &[Entry],
        path: &ArgumentPath,
    ) -> Result<()> {
        let mut chosen: Vec<Option<&Entry>> = vec![None; fields.len()];
        for entry @ (key, json) in entries {
            let exact = fields.iter().position(|field| field.name == *key);
            let Some(index) =
                exact.or_else(|| fields.iter().position(|field| same_name(&field.name, key)))
            else {
                if *json != "null" {
                    self.warn_ignored(key, path, || unknown_key_reason(key, fields));
                }
                continue;
            };
            match chosen[index] {
                _ if is_absent(&fields[index].shape, json) => {}
                Some((earlier, _)) if earlier != key => {
                    let (kept, dropped) = if exact.is_some() {
                        (key, earlier)
                    } else {
                        (earlier, key)
                    };
                    self.warn_ignored(dropped, path, || {
                        format!(
                            "it is another spelling of `{}`, which was also given",
                            excerpt(kept)
                        )
                    });
                    if exact.is_some() {
                        chosen[index] = Some(entry);
                    }
                }
                _ => chosen[index] = Some(entry),
            }
        }
        self.json.push('{');
        for (field, entry) in fields.iter().zip(chosen) {
            let field_path = ArgumentPath::Key(path, &field.name);
            match entry {
                Some((_, json)) if !(field.required && is_blank(json)) => {
                    self.push_separator();
                    self.push(format_args!("\"{}\":", field.name));
                    self.convert_value(&field.shape, json, &field_path)?;
                }
                _ if field.required => {
                    let state = if entry.is_some() { "blank" } else { "missing" };
                    let message = format!(
                        "`{field_path}` is {state}; it is required and must be {}.",
                        field.shape.describe()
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

    /// Adds a warning that `key` was ignored, unless the key has been reported already.
    fn warn_ignored(&mut self, key: &str, parent: &ArgumentPath, reason: impl FnOnce() -> String) {
        let short_key = excerpt(key);
        if self.ignored_keys.len() < MAX_WARNINGS && !self.ignored_keys.contains(&short_key) {
            self.warnings.push(format!(
                "Ignored `{}`: {}.",
                ArgumentPath::Key(parent, key),
                reason()
            ));
            self.ignored_keys.push(short_key);
        }
    }

    /// Appends a comma, unless the next value is the first in its list or object.
    fn push_separator(&mut self) {
        if !self.json.ends_with(['[', '{']) {
            self.json.push(',');
        }
    }

    fn push(&mut self, json: impl Display) {
        // Writing to a String cannot fail.
        let _ = write!(self.json, "{json}");
    }
}

/// Returns the reason for ignoring an unknown `key`, with the most similar field name if any.
fn unknown_key_reason(key: &str, fields: &[Field]) -> String {
    match similar_names(key, fields.iter().map(|field| &*field.name)).first() {
        Some(name) => format!("no such argument (did you mean `{name}`?)"),
        None => "no such argument".into(),
    }
}

/// Returns the array or object that is encoded inside the string `json`. Returns `None` if `json`
/// is not a string, or if its content is not a valid array or object.
fn decode_embedded_json(json: &str, path: &ArgumentPath) -> Result<Option<String>> {
    let Some(text) = raw::text(json) else {
        return Ok(None);
    };
    let text = text.trim();
    if !text.starts_with(['[', '{']) || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
    {
        return Ok(None);
    }
    limits::check_json(format_args!("`{path}`"), text.as_bytes())?;
    Ok(Some(text.to_owned()))
}

/// Checks that no string in `json`, at any depth, exceeds [`MAX_TEXT_BYTES`].
fn check_string_sizes(json: &str, path: &ArgumentPath) -> Result<()> {
    if json.len() <= MAX_TEXT_BYTES {
        return Ok(());
    }
    if let Some(text) = raw::text(json).filter(|text| text.len() > MAX_TEXT_BYTES) {
        return Err(limits::text_too_long(format_args!("`{path}`"), text.len()));
    }
    for (index, item) in raw::items(json).unwrap_or_default().into_iter().enumerate() {
        check_string_sizes(item, &ArgumentPath::Index(path, index))?;
    }
    raw::entries(json)
        .unwrap_or_default()
        .iter()
        .try_for_each(|(key, json)| check_string_sizes(json, &ArgumentPath::Key(path, key)))
}

/// Parses a number as an integer, dropping any fractional part.
fn parse_integer(text: &str) -> Option<i128> {
    text.parse().ok().or_else(|| {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .map(|n| n as i128)
    })
}

/// Returns `number` if it is in `range`, and otherwise an error that names the exceeded bound.
fn check_range(range: &RangeInclusive<i128>, number: i128, path: &ArgumentPath) -> Result<i128> {
    let bound = match number {
        _ if number < *range.start() => format!("at least {}", range.start()),
        _ if number > *range.end() => format!("at most {}", range.end()),
        _ => return Ok(number),
    };
    Err(Error::invalid(
        format!("`{path}` must be {bound}."),
        format!("Correct `{path}` and repeat the call."),
    ))
}

/// Returns whether a JSON object is a valid value for `shape`.
fn accepts_object(shape: &Shape) -> bool {
    matches!(shape, Shape::Record(_) | Shape::Map(_) | Shape::Untyped)
}

/// Returns whether `json` already has the JSON type of `shape`, without any conversion.
fn has_type_of(shape: &Shape, json: &str) -> bool {
    match json.as_bytes().first() {
        Some(b'"') => matches!(shape, Shape::Text | Shape::Date | Shape::Choice(_)),
        Some(b'[') => matches!(shape, Shape::List(_) | Shape::Untyped),
        Some(b'{') => accepts_object(shape),
        Some(b't' | b'f') => matches!(shape, Shape::Boolean),
        _ => matches!(shape, Shape::Integer(_) | Shape::Number),
    }
}

/// Builds the error for an object inside a map of strings. Models often mistake a dotted key such
/// as `launch.ticket` for a path, and send `{"launch": {"ticket": …}}`.
fn nested_object_error(key: &str, json: &str, path: &ArgumentPath) -> Error {
    let entries = raw::entries(json).unwrap_or_default();
    let flat = format!(
        "{}.{}",
        excerpt(key),
        excerpt(entries.first().map_or("name", |(inner, _)| inner))
    );
    type_error(&Shape::Text, json, path).with_hint(format!(
        "This object cannot contain nested objects. Write the key as one string, {flat:?}."
    ))
}

/// Builds the error for a value that cannot be converted to `shape`.
fn type_error(shape: &Shape, json: &str, path: &ArgumentPath) -> Error {
    let mut message = format!(
        "`{path}` must be {}, not {}.",
        shape.describe(),
        excerpt(json)
    );
    if let Some(text) = raw::text(json).filter(|text| text.trim_start().starts_with(['[', '{']))
        && let Err(cause) = serde_json::from_str::<serde::de::IgnoredAny>(&text)
    {
        message += &format!(" The string is not valid JSON: {cause}.");
    }
    Error::invalid(message, format!("Correct `{path}` and repeat the call."))
}
