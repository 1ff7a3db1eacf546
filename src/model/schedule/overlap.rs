//! Whether two tasks are about the same files.

/// For declared paths, which may be folders or have wildcards. In doubt they overlap.
pub fn overlap(ours: &[String], theirs: &[String]) -> bool {
    ours.iter()
        .any(|our| theirs.iter().any(|their| paths_overlap(our, their)))
}

/// For paths as git gives them.
pub fn share_a_file(ours: &[String], theirs: &[String]) -> bool {
    ours.iter().any(|file| theirs.contains(file))
}

fn paths_overlap(ours: &str, theirs: &str) -> bool {
    let is_blank = ours.trim().is_empty() || theirs.trim().is_empty();
    let mut pairs = parts(ours)
        .zip(parts(theirs))
        .take_while(|(our, their)| *our != "**" && *their != "**");
    !is_blank && pairs.all(|(our, their)| may_be_alike(our, their))
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.trim()
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."))
}

fn may_be_alike(ours: &str, theirs: &str) -> bool {
    let fits = |pattern: &str, name: &str| match (pattern.split_once('*'), pattern.rsplit_once('*'))
    {
        (Some((start, _)), Some((_, end))) => {
            name.contains('*') || name.starts_with(start) && name.ends_with(end)
        }
        _ => pattern == name,
    };
    fits(ours, theirs) || fits(theirs, ours)
}
