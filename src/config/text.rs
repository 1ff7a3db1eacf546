//! Reads text files in the encodings that editors save: UTF-8, or UTF-16 with a byte-order mark.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Code, Error, Result};

/// Reads and decodes a file of at most `max_bytes`. A missing file gives a `not_found` error.
pub fn read_file(path: &Path, max_bytes: u64) -> Result<String> {
    let name = path.display().to_string();
    match File::open(path) {
        Ok(file) => read(file, &name, max_bytes),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Err(Error::new(
            Code::NotFound,
            format!("There is no file {name}."),
            "Check the path, then try again.",
        )),
        Err(cause) => Err(Error::io(format_args!("read {name}"), &cause)),
    }
}

/// Reads and decodes a stream of at most `max_bytes`. `name` identifies the stream in errors.
pub fn read(stream: impl Read, name: &str, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    match stream
        .take(max_bytes.saturating_add(1))
        .read_to_end(&mut bytes)
    {
        Ok(size) if size as u64 > max_bytes => Err(Error::new(
            Code::LimitExceeded,
            format!("{name} is larger than the limit of {max_bytes} bytes."),
            "Make the file smaller, then try again.",
        )),
        Ok(_) => decode(&bytes, name),
        Err(cause) => Err(Error::io(format_args!("read {name}"), &cause)),
    }
}

/// Decodes `bytes` and removes the byte-order mark. Line endings are not changed. `name` identifies
/// the input in errors.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    // A zero byte means that the input is binary or in another encoding. Reject it here, because a
    // parser's error about it would not name that cause.
    let Some(invalid_at) = text
        .find('\0')
        .or_else(|| text.find('\u{FFFD}').filter(|_| malformed))
    else {
        return Ok(text.into_owned());
    };
    let message = format!(
        "{name} is not {} text: see line {}.",
        encoding.name(),
        line_at(text.as_bytes(), invalid_at)
    );
    Err(Error::invalid(
        message,
        "Save the file as UTF-8, then try again.",
    ))
}

/// Returns the number of the line that contains the byte at `offset`, counting from 1.
pub(super) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes
        .iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn undecodable_files_name_the_cause() {
        for (bytes, cause) in [
            (&b"a\ncaf\xE9\n"[..], "f is not UTF-8 text: see line 2"),
            (b"a\0b\0", "not UTF-8 text"),
            (b"\xFF\xFEa\0b", "not UTF-16LE text"),
            (b"\xFE\xFF\xD8\0\0a", "not UTF-16BE text"),
        ] {
            let error = decode(bytes, "f").unwrap_err();
            assert!(
                error.code == Code::InvalidArgument && error.message.contains(cause),
                "{error:?}"
            );
        }
    }

    #[test]
    fn a_file_is_read_up_to_its_limit_and_no_further() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("f");
        assert_eq!(read_file(&path, 4).unwrap_err().code, Code::NotFound);
        std::fs::write(&path, "four").unwrap();
        assert_eq!(read_file(&path, 4).unwrap(), "four");
        assert_eq!(read_file(&path, 3).unwrap_err().code, Code::LimitExceeded);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn every_encoding_gives_the_same_text(text in "[a-z数é😀\u{FFFD}\r\n]{0,20}") {
            let saved = format!("\u{FEFF}{text}");
            let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.clone().into_bytes(), saved.into_bytes(), little, big] {
                prop_assert_eq!(&decode(&bytes, "f").unwrap(), &text);
            }
        }
    }
}
