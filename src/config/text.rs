//! Text files as editors save them: UTF-8 or UTF-16, with or without a byte-order mark.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Code, Error, Result};

const SAVE_AS_UTF8: &str = "Save the file as UTF-8, then try again.";

/// Reads and decodes a file of at most `max_bytes`. A missing file is `not_found`.
pub fn read_file(path: &Path, max_bytes: u64) -> Result<String> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > max_bytes => Err(Error::new(
            Code::LimitExceeded,
            format!("{name} is larger than the limit of {max_bytes} bytes."),
            "Make the file smaller, then try again.",
        )),
        Ok(_) => decode(&bytes, &name),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            Err(Error::new(Code::NotFound, format!("There is no file {name}."), "Check the path, then try again."))
        }
        Err(cause) => Err(Error::io(format_args!("read {name}"), &cause)),
    }
}

/// The text in `bytes`, less its byte-order mark; line ends stay as they are. `what` names the file in errors.
pub fn decode(bytes: &[u8], what: &str) -> Result<String> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] | [1..=255, 0, 0, 0, ..] | [0, 0, 0, 1..=255, ..] => {
            return Err(Error::invalid(format!("{what} is saved as UTF-32, which is not supported."), SAVE_AS_UTF8));
        }
        // Every format we read opens with an ASCII character, so its zero byte gives away UTF-16 that has no mark.
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes, what)?,
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes, what)?,
        _ => utf8(bytes, what)?,
    };
    Ok(if text.starts_with('\u{FEFF}') { text.trim_start_matches('\u{FEFF}').to_owned() } else { text })
}

/// The line, from 1, that holds byte `offset`.
pub(super) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

fn utf8(bytes: &[u8], what: &str) -> Result<String> {
    std::str::from_utf8(bytes).map(str::to_owned).map_err(|cause| {
        let at = cause.valid_up_to();
        let (line, byte) = (line_at(bytes, at), bytes[at]);
        let message =
            format!("{what} is not UTF-8: line {line} has the byte 0x{byte:02X}, perhaps from a Windows code page.");
        Error::invalid(message, SAVE_AS_UTF8)
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, what: &str) -> Result<String> {
    let damaged = || Error::invalid(format!("{what} starts as UTF-16, but is cut short or damaged."), SAVE_AS_UTF8);
    let (pairs, []) = bytes.as_chunks::<2>() else { return Err(damaged()) };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().map_err(|_| damaged())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn undecodable_files_name_the_cause() {
        for (bytes, cause) in [
            (&b"a\ncaf\xE9\n"[..], "f is not UTF-8: line 2 has the byte 0xE9"),
            (b"\xFF\xFEa\0b", "cut short"),
            (b"\xFF\xFE\x00\xD8a\0", "damaged"),
            (b"\xFF\xFE\0\0a\0\0\0", "UTF-32"),
        ] {
            let error = decode(bytes, "f").unwrap_err();
            assert!(error.code == Code::InvalidArgument && error.message.contains(cause), "{error:?}");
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
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_encoding_gives_the_same_text(text in "[ -~][a-z数é😀\r\n]{0,20}", marked: bool) {
            let saved = if marked { format!("\u{FEFF}{text}") } else { text.clone() };
            let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [saved.into_bytes(), little, big] {
                prop_assert_eq!(&decode(&bytes, "f").unwrap(), &text);
            }
        }
    }
}
