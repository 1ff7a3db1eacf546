//! Reading an export whole, before anything is stored.

use std::collections::HashMap;
use std::fmt::Display;

use serde_json::Value;

use super::record::{FORMAT, Record};
use crate::config;
use crate::error::{Code, Error, Result};
use crate::model::text::clip;
use crate::model::{Namespace, NamespaceId};

pub const MAX_EXPORT_BYTES: u64 = 1 << 30;

/// The largest integer that every JSON reader holds exactly.
const MAX_DOC_ID: i64 = 1 << 53;

pub fn too_large(name: &str) -> Error {
    let hint = "Move a project of that size with `agentflow backup PATH`.";
    Error::new(
        Code::LimitExceeded,
        format!("{name} is larger than the limit of 1 GiB."),
        hint,
    )
}

pub struct Export {
    pub project: Namespace,
    /// Everything between the project and the end mark, with the line it starts on.
    pub records: Vec<(usize, Record)>,
}

/// `name` names the file in errors. `id` replaces the project's own.
pub fn read(bytes: &[u8], name: &str, id: Option<NamespaceId>) -> Result<Export> {
    if bytes.starts_with(b"SQLite format 3\0") {
        let hint = "To use a backup, set AGENTFLOW_DB_PATH to a copy of it; `agentflow export` then takes one project out.";
        return Err(Error::invalid(
            format!("{name} is a database, not an export."),
            hint,
        ));
    }
    let text = config::text::decode(bytes, name)?;
    let mut lines = lines(&text, name);
    let format = check_header(lines.next(), name)?;
    let mut next = |ns: &NamespaceId| -> Result<(usize, Record)> {
        let (at, line) = lines.next().ok_or_else(|| cut_short(name))??;
        Ok((
            at,
            Record::from_line(line, format, ns).map_err(|why| bad_line(name, at, why))?,
        ))
    };
    let mut project = match next(&NamespaceId::default())? {
        (_, Record::Project(project)) if !project.id.trim().is_empty() => project,
        (at, _) => {
            return Err(bad_line(
                name,
                at,
                "the second record must be the project, with its id",
            ));
        }
    };
    project.id = id.unwrap_or(project.id);

    let (mut records, mut seen) = (Vec::new(), HashMap::new());
    loop {
        let (at, record) = next(&project.id)?;
        match &record {
            Record::End(_) => break,
            Record::AgentflowExport(_) | Record::Project(_) => {
                return Err(bad_line(name, at, "a file holds one project"));
            }
            Record::Doc(doc) if !(1..MAX_DOC_ID).contains(&doc.id) => {
                return Err(bad_line(
                    name,
                    at,
                    "a doc's id must be a positive integer below 2^53",
                ));
            }
            _ => {}
        }
        if let Some(identity) = record.identity()
            && let Some(first) = seen.insert(identity.clone(), at)
        {
            return Err(bad_line(
                name,
                at,
                format!("{identity} is on line {first} already"),
            ));
        }
        records.push((at, record));
    }
    match lines.next().transpose()? {
        Some((at, _)) => Err(bad_line(
            name,
            at,
            "nothing may follow the end mark; a file holds one project",
        )),
        None => Ok(Export { project, records }),
    }
}

/// Each JSON value and the line it starts on. Any white space may lie between and inside them.
fn lines<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = Result<(usize, Value)>> + 'a {
    // DOS tools end a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1A}');
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut counted, mut line) = (0, 1);
    std::iter::from_fn(move || {
        let start = text.len() - text.get(values.byte_offset()..)?.trim_start().len();
        line += text.get(counted..start)?.matches('\n').count();
        counted = start;
        Some(values.next()?.map(|value| (line, value)).map_err(|cause| {
            if cause.is_eof() {
                cut_short(name)
            } else {
                bad_line(name, line, format!("this is not JSON ({cause})"))
            }
        }))
    })
}

/// Gives the file's format.
fn check_header(first: Option<Result<(usize, Value)>>, name: &str) -> Result<u32> {
    let why = match first.map(|line| line.map(|(_, line)| line["agentflow_export"].as_u64())) {
        Some(Ok(Some(format @ 1..))) if format <= u64::from(FORMAT) => return Ok(format as u32),
        Some(Ok(Some(format @ 1..))) => {
            let message = format!(
                "{name} has format {format}, from a newer agentflow; this one reads up to {FORMAT}."
            );
            return Err(Error::invalid(
                message,
                "Upgrade agentflow, then import it again.",
            ));
        }
        None => "it is empty".into(),
        Some(_) => format!("it does not start with the line {{\"agentflow_export\":{FORMAT}}}"),
    };
    let hint = "Give a file that `agentflow export` wrote.";
    Err(Error::invalid(
        format!("{name} is not an agentflow export: {why}."),
        hint,
    ))
}

fn cut_short(name: &str) -> Error {
    let message = format!("{name} is cut short: it does not end with the line {{\"end\":true}}.");
    Error::invalid(
        message,
        "Nothing was imported. Copy or export the file again.",
    )
}

pub fn bad_line(name: &str, line: usize, why: impl Display) -> Error {
    let message = format!(
        "{name}, line {line}: {}.",
        clip(why.to_string().trim_end_matches('.'), 400)
    );
    Error::invalid(
        message,
        "Nothing was imported. Mend that line, or export the project again.",
    )
}
