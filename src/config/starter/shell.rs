//! Splits a shell script into its simple commands.
//!
//! This is not a full shell parser. Its result is only compared and shown, and is never run.

use regex_lite::Regex;

/// Returns the text of each command in `script`, without comments and here-documents.
pub fn simple_commands(script: &str) -> Vec<String> {
    let script = without_here_documents(script).replace("\\\n", " ");
    let mut commands = vec![String::new()];
    let mut quote = None;
    // The number of open brackets, as in `$(…)` or `${{ … }}`, inside the current command.
    let mut depth = 0_usize;
    let mut chars = script.chars().peekable();
    while let Some(c) = chars.next() {
        let current = commands.last_mut().expect("the list is never empty");
        let is_word_start = current.is_empty() || current.ends_with(char::is_whitespace);
        match c {
            '\\' if quote != Some('\'') => current.extend([c].into_iter().chain(chars.next())),
            _ if quote.is_some() => {
                quote = quote.filter(|open| *open != c);
                current.push(c);
            }
            '\'' | '"' | '`' => {
                quote = Some(c);
                current.push(c);
            }
            '#' if is_word_start => while chars.next_if(|next| *next != '\n').is_some() {},
            // Inside `[[ … ]]`, `&&` and `||` join conditions.
            '[' if is_word_start && depth == 0 && chars.peek() == Some(&'[') => {
                current.push(c);
                while !current.ends_with(" ]]")
                    && let Some(next) = chars.next()
                {
                    current.push(next);
                }
            }
            '(' | '{' if depth > 0 || !is_word_start => {
                depth += 1;
                current.push(c);
            }
            _ if depth > 0 => {
                depth -= usize::from(matches!(c, ')' | '}'));
                current.push(c);
            }
            // A redirection, such as `2>&1` or `&> log`.
            '&' if current.ends_with('>') || chars.peek() == Some(&'>') => current.push(c),
            // The end of a pattern in a `case` statement, such as `linux)`.
            ')' if !current.trim().contains([' ', '/']) => current.clear(),
            '\n' | ';' | '&' | '|' | '(' | ')' => commands.push(String::new()),
            _ => current.push(c),
        }
    }
    commands
        .iter()
        .map(|command| command.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|command| !command.is_empty())
        .collect()
}

/// Removes the lines of each here-document, which are data and not commands.
fn without_here_documents(script: &str) -> String {
    let start = Regex::new(r#"(?:^|[^<])<<-?\s*['"]?([A-Za-z_]\w*)['"]?\s*(?:$|[>|])"#)
        .expect("the pattern is valid");
    let mut kept = String::new();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        kept.extend([line, "\n"]);
        if let Some(found) = start.captures(line) {
            lines.find(|line| line.trim() == &found[1]);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_script_is_split_where_a_shell_would_split_it() {
        for (script, expected) in [
            (
                "a && b || c; d | e\r\nf",
                &["a", "b", "c", "d", "e", "f"][..],
            ),
            ("a 'x;y' \"|\" \\; 2>&1", &["a 'x;y' \"|\" \\; 2>&1"]),
            ("a \\\r\n  --flag # it's a note\nb", &["a --flag", "b"]),
            ("a $(b | c) ${{ d || e }}", &["a $(b | c) ${{ d || e }}"]),
            ("[[ a && $(b) ]] || c", &["[[ a && $(b) ]]", "c"]),
            ("(cd web && npm test)", &["cd web", "npm test"]),
            ("cat <<'END' > f\ndon't\nEND\nb", &["cat <<'END' > f", "b"]),
            ("case $x in\nlinux) a;;\nesac", &["case $x in", "a", "esac"]),
        ] {
            assert_eq!(simple_commands(script), expected, "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn every_command_is_one_line_of_text(script in r#"[a数 \n'"`\\#$(){}\[\];&|<>]{0,40}"#) {
            for command in simple_commands(&script) {
                prop_assert!(!command.is_empty() && !command.contains('\n'));
            }
        }
    }
}
