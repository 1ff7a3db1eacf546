//! The `backup`, `export` and `import` commands. This module handles the files and streams, and
//! `ops::archive` handles their contents.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::ProjectFlag;
use super::terminal::{allow_closed_pipe, escape_json, print};
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::model::text::pluralize;
use crate::ops::Context;
use crate::ops::archive::{self, MAX_EXPORT_BYTES};
use crate::store::new_file::NewFile;

/// The path that means stdin or stdout.
const STANDARD_STREAM: &str = "-";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Copy the whole database to a new file; this is safe while agents are working
    Backup {
        /// The file to create
        path: PathBuf,
    },
    /// Export one project as JSON lines
    Export {
        /// The file to create, or - for stdout
        #[arg(default_value = STANDARD_STREAM)]
        path: PathBuf,
        #[command(flatten)]
        project: ProjectFlag,
    },
    /// Import a project from an export; if the import fails, nothing is added
    Import {
        /// The export file, or - for stdin
        path: PathBuf,
        /// Import the project under this id instead of its original one
        #[arg(long = "as", value_name = "ID")]
        new_id: Option<String>,
    },
}

pub(super) fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Backup { path } => backup(cx, &path),
        Command::Export { path, project } => export(cx, &project.resolve(cx)?.id, &path),
        Command::Import { path, new_id } => import(cx, &path, new_id.as_deref()),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn backup(cx: &Context, path: &Path) -> Result<()> {
    if path == Path::new(STANDARD_STREAM) {
        return Err(Error::invalid(
            "A backup cannot be written to stdout.",
            "Give the name of a new file.",
        ));
    }
    let target = cx.settings.current_dir.join(path);
    let projects = archive::backup(cx, &target)?;
    print(format!(
        "Backed up {} to {}.",
        pluralize(projects, "project"),
        target.display()
    ))
}

/// Exports a project to stdout or to a new file. The file gets its final name only once the export
/// is complete.
fn export(cx: &Context, ns: &NamespaceId, path: &Path) -> Result<()> {
    if path == Path::new(STANDARD_STREAM) {
        return write_export(cx, ns, io::stdout().lock());
    }
    let target = cx.settings.current_dir.join(path);
    NewFile::ensure_absent(&target)?;
    let file = NewFile::at(&target)?;
    write_export(cx, ns, file.open()?)?;
    file.publish()?;
    print(format!(
        "Exported the project {ns} to {}.",
        target.display()
    ))
}

/// Writes one JSON record per line to `out`. A closed pipe is not an error.
fn write_export(cx: &Context, ns: &NamespaceId, out: impl Write) -> Result<()> {
    let mut out = BufWriter::new(out);
    archive::export(cx, ns, |line| {
        allow_closed_pipe(out.write_all(escape_json(serde_json::to_string(line))?.as_bytes()))
            .map(drop)
    })?;
    allow_closed_pipe(out.flush()).map(drop)
}

fn import(cx: &Context, path: &Path, new_id: Option<&str>) -> Result<()> {
    let from_stdin = path == Path::new(STANDARD_STREAM);
    let name = if from_stdin {
        "The input".to_owned()
    } else {
        path.display().to_string()
    };
    let bytes = if from_stdin {
        read_with_limit(io::stdin().lock())
    } else {
        read_file(path)
    };
    let bytes = bytes.map_err(|cause| match cause.kind() {
        ErrorKind::FileTooLarge => archive::too_large(&name),
        ErrorKind::NotFound => Error::new(
            Code::NotFound,
            format!("There is no file {name}."),
            "Check the path.",
        ),
        _ => Error::io(format_args!("read {}", path.display()), &cause),
    })?;
    let imported = archive::import(cx, &bytes, &name, new_id)?;
    print(format!(
        "Imported the project {} with {}.",
        imported.project.id,
        pluralize(imported.tasks, "task")
    ))?;
    if imported
        .project
        .workdir()
        .is_some_and(|workdir| workdir.join(ProjectConfig::FILE_NAME).exists())
    {
        print(
            "The imported project's agentflow.toml is not trusted yet. Run `agentflow trust` in \
             the repository before you continue.",
        )?;
    }
    Ok(())
}

/// Reads an export file. A file over the size limit is refused without being read.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_EXPORT_BYTES {
        Err(ErrorKind::FileTooLarge.into())
    } else {
        read_with_limit(file)
    }
}

/// Reads `input` to its end, and fails with `FileTooLarge` after `MAX_EXPORT_BYTES`.
fn read_with_limit(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = input.take(MAX_EXPORT_BYTES + 1).read_to_end(&mut bytes)?;
    if size as u64 > MAX_EXPORT_BYTES {
        Err(ErrorKind::FileTooLarge.into())
    } else {
        Ok(bytes)
    }
}
