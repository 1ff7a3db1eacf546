//! What the operating system says about running processes.

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use system::{all, find, is_of_this_boot};

pub struct Entry {
    pub pid: u32,
    pub group: u32,
    pub name: String,
    pub zombie: bool,
    /// The start time, in a form good only for comparing.
    pub started: String,
    /// `None` where the system does not say.
    pub age: Option<Duration>,
}

impl Entry {
    /// The working directory, where the system shows it to us.
    pub fn dir(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }

    /// The command line; empty where the system does not show it.
    pub fn args(&self) -> Vec<String> {
        let line = std::fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn has_open(&self, path: &Path) -> bool {
        let mut files = std::fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten().flatten();
        files.any(|file| std::fs::read_link(file.path()).is_ok_and(|target| target == path))
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;

    use super::{Duration, Entry};

    /// The unit of times in /proc, the same on every architecture.
    const TICK_MILLIS: u64 = 10;

    pub fn find(pid: u32) -> Option<Entry> {
        read(pid, &boot_id(), uptime())
    }

    pub fn all() -> Vec<Entry> {
        let (boot, uptime) = (boot_id(), uptime());
        let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
        folders.filter_map(|folder| read(folder.file_name().to_str()?.parse().ok()?, &boot, uptime)).collect()
    }

    pub fn is_of_this_boot(started: &str) -> bool {
        started.starts_with(&boot_id())
    }

    fn boot_id() -> String {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
    }

    fn uptime() -> Option<Duration> {
        let text = fs::read_to_string("/proc/uptime").ok()?;
        Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()
    }

    fn read(pid: u32, boot: &str, uptime: Option<Duration>) -> Option<Entry> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name may itself hold spaces and parentheses.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let ticks: u64 = fields.get(19)?.parse().ok()?;
        Some(Entry {
            pid,
            group: fields[2].parse().ok()?,
            name: name.to_owned(),
            zombie: matches!(fields[0], "Z" | "X"),
            started: format!("{boot}/{ticks}"),
            age: uptime.map(|now| now.saturating_sub(Duration::from_millis(ticks * TICK_MILLIS))),
        })
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
mod system {
    use chrono::{NaiveDateTime, Utc};

    use super::Entry;

    pub fn find(pid: u32) -> Option<Entry> {
        ps(&["-p", &pid.to_string()]).pop()
    }

    pub fn all() -> Vec<Entry> {
        ps(&["-A"])
    }

    pub fn is_of_this_boot(started: &str) -> bool {
        find(1).is_some_and(|init| time(&init.started) <= time(started))
    }

    fn time(started: &str) -> Option<NaiveDateTime> {
        NaiveDateTime::parse_from_str(started, "%a %b %d %T %Y").ok()
    }

    fn ps(selection: &[&str]) -> Vec<Entry> {
        let mut ps = std::process::Command::new("ps");
        ps.args(selection).args(["-o", "pid=", "-o", "pgid=", "-o", "state=", "-o", "lstart=", "-o", "ucomm="]);
        let output = ps.env("LC_ALL", "C").env("TZ", "UTC").output().map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&output).lines().filter_map(parse).collect()
    }

    fn parse(line: &str) -> Option<Entry> {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let started = fields.get(3..8)?.join(" ");
        Some(Entry {
            pid: fields[0].parse().ok()?,
            group: fields[1].parse().ok()?,
            name: fields[8..].join(" "),
            zombie: fields[2].starts_with('Z'),
            age: time(&started).and_then(|start| (Utc::now().naive_utc() - start).to_std().ok()),
            started,
        })
    }
}

/// `tasklist` gives no start time, so the program's name stands in for it.
#[cfg(windows)]
mod system {
    use super::Entry;

    pub fn find(pid: u32) -> Option<Entry> {
        all().into_iter().find(|entry| entry.pid == pid)
    }

    pub fn all() -> Vec<Entry> {
        let output = std::process::Command::new("tasklist").args(["/FO", "CSV", "/NH"]).output();
        let output = output.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&output).lines().filter_map(parse).collect()
    }

    pub fn is_of_this_boot(_started: &str) -> bool {
        false
    }

    fn parse(line: &str) -> Option<Entry> {
        let mut fields = line.trim_start_matches('"').split("\",\"");
        let name = fields.next()?.trim_end_matches(".exe").to_owned();
        let pid = fields.next()?.parse().ok()?;
        Some(Entry { pid, group: pid, started: name.clone(), name, zombie: false, age: None })
    }
}
