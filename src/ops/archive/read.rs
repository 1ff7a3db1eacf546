//! Parses and validates a whole export file, before the import stores anything.

use std::collections::HashMap;
use std::fmt::Display;

use serde_json::Value;

use super::record::{FORMAT, Record};
use crate::config;
use crate::error::{Code, Error, Result};
use crate::model::text::clip;
use crate::model::{Namespace, NamespaceId};

/// The size of the largest export file that can be imported: 1 GiB.
pub const MAX_EXPORT_BYTES: u64 = 1 << 30;

/// The upper limit for doc ids. Above 2^53, JSON parsers that use floating point lose precision.
const MAX_DOC_ID: i64 = 1 << 53;

/// Returns the error for a file that is larger than [`MAX_EXPORT_BYTES`].
pub fn too_large(name: &str) -> Error {
    let hint =
        "To move a project of this size, copy the whole database with `agentflow backup PATH`.";
    Error::new(
        Code::LimitExceeded,
        format!("{name} is larger than the limit of 1 GiB."),
        hint,
    )
}

/// The parsed content of an export file.
pub struct Export {
    pub project: Namespace,
    /// The records between the project and the end marker, each with the line number where it
    /// starts.
    pub records: Vec<(usize, Record)>,
}

/// Parses an export file. `name` is the file's name for error messages. `id`, if given, replaces
/// the project's id in every record.
pub fn parse_export(bytes: &[u8], name: &str, id: Option<NamespaceId>) -> Result<Export> {
    if bytes.starts_with(b"SQLite format 3\0") {
        let hint = "To use a backup, set AGENTFLOW_DB_PATH to a copy of it. You can then run \
                    `agentflow export` to export one project from it.";
        return Err(Error::invalid(
            format!("{name} is a database, not an export."),
            hint,
        ));
    }
    let text = config::text::decode(bytes, name)?;
    let mut lines = json_values(&text, name);
    let format = check_header(lines.next(), name)?;
    let mut next_record = |ns: &NamespaceId| -> Result<(usize, Record)> {
        let (line_number, value) = lines.next().ok_or_else(|| truncated(name))??;
        let record = Record::from_line(value, format, ns)
            .map_err(|reason| bad_line(name, line_number, reason))?;
        Ok((line_number, record))
    };
    let mut project = match next_record(&NamespaceId::default())? {
        (_, Record::Project(project)) if !project.id.trim().is_empty() => project,
        (line_number, _) => {
            return Err(bad_line(
                name,
                line_number,
                "the second record must be the project, with its id",
            ));
        }
    };
    project.id = id.unwrap_or(project.id);

    let mut records = Vec::new();
    let mut seen = HashMap::new();
    loop {
        let (line_number, record) = next_record(&project.id)?;
        match &record {
            Record::End(_) => break,
            Record::AgentflowExport(_) | Record::Project(_) => {
                return Err(bad_line(
                    name,
                    line_number,
                    "a second project starts here, but a file can contain only one project",
                ));
            }
            Record::Doc(doc) if !(1..MAX_DOC_ID).contains(&doc.id) => {
                return Err(bad_line(
                    name,
                    line_number,
                    "a doc's id must be a positive integer below 2^53",
                ));
            }
            _ => {}
        }
        if let Some(identity) = record.identity()
            && let Some(first) = seen.insert(identity.clone(), line_number)
        {
            return Err(bad_line(
                name,
                line_number,
                format!("{identity} already appears on line {first}"),
            ));
        }
        records.push((line_number, record));
    }
    match lines.next().transpose()? {
        Some((line_number, _)) => Err(bad_line(
            name,
            line_number,
            "there is more data after the end marker, but a file can contain only one project",
        )),
        None => Ok(Export { project, records }),
    }
}

/// Returns each JSON value in `text`, with the line number where it starts. Whitespace between and
/// inside values is ignored, so a value may span several lines.
fn json_values<'a>(
    text: &'a str,
    name: &'a str,
) -> impl Iterator<Item = Result<(usize, Value)>> + 'a {
    // DOS tools end a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1A}');
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    // `line` is the line number at the byte offset `counted`.
    let mut counted = 0;
    let mut line = 1;
    std::iter::from_fn(move || {
        let start = text.len() - text.get(values.byte_offset()..)?.trim_start().len();
        line += text.get(counted..start)?.matches('\n').count();
        counted = start;
        Some(match values.next()? {
            Ok(value) => Ok((line, value)),
            Err(cause) if cause.is_eof() => Err(truncated(name)),
            Err(cause) => Err(bad_line(name, line, format!("this is not JSON ({cause})"))),
        })
    })
}

/// Checks that the first value is the header of a supported format, and returns the format number.
fn check_header(first: Option<Result<(usize, Value)>>, name: &str) -> Result<u32> {
    let declared_format =
        first.map(|parsed| parsed.map(|(_, header)| header["agentflow_export"].as_u64()));
    let reason = match declared_format {
        Some(Ok(Some(format @ 1..))) if format <= u64::from(FORMAT) => return Ok(format as u32),
        Some(Ok(Some(format @ 1..))) => {
            let message = format!(
                "{name} was written by a newer agentflow in format {format}, and this version \
                 only reads formats up to {FORMAT}."
            );
            return Err(Error::invalid(
                message,
                "Upgrade agentflow, then import the file again.",
            ));
        }
        None => "it is empty".into(),
        Some(_) => format!("it does not start with the line {{\"agentflow_export\":{FORMAT}}}"),
    };
    let hint = "Give a file that `agentflow export` wrote.";
    Err(Error::invalid(
        format!("{name} is not an agentflow export: {reason}."),
        hint,
    ))
}

/// Returns the error for a file that ends before its end marker.
fn truncated(name: &str) -> Error {
    let message = format!("{name} is incomplete: it does not end with the line {{\"end\":true}}.");
    Error::invalid(
        message,
        "Nothing was imported. Copy or export the file again.",
    )
}

/// Returns the error for an invalid record that starts on `line`.
pub fn bad_line(name: &str, line: usize, reason: impl Display) -> Error {
    let message = format!(
        "{name}, line {line}: {}.",
        clip(reason.to_string().trim_end_matches('.'), 400)
    );
    Error::invalid(
        message,
        "Nothing was imported. Fix that line, or export the project again.",
    )
}
