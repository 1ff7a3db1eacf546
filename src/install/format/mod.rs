//! Reads a host's config file (JSON, TOML or YAML) as a JSON value, and writes a changed value back
//! without disturbing the rest of the text.

mod json;
mod list;
mod toml;
mod yaml;

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::disk;
use crate::config::text;
use crate::error::{Code, Error, Result};

const BOM: &str = "\u{FEFF}";

/// The syntax of a config file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Format {
    Json,
    /// JSON with comments and trailing commas.
    #[strum(serialize = "JSON")]
    Jsonc,
    Toml,
    Yaml,
}

/// A parsed config file, with the original text that is needed to write it back.
pub struct Document {
    pub value: Value,
    format: Format,
    /// The file's path, for error messages.
    name: String,
    /// The file's text without a byte-order mark. If `crlf` is true, line endings have been
    /// converted to LF.
    text: String,
    /// Whether the file starts with a byte-order mark.
    bom: bool,
    /// Whether every line of the file ends with CRLF.
    crlf: bool,
}

impl Document {
    /// Reads and parses a file. A missing file is treated as empty.
    pub fn read(path: &Path, format: Format) -> Result<Self> {
        Self::parse(&disk::read(path)?.unwrap_or_default(), format, path)
    }

    /// Parses the content of a file. `path` is used only in error messages.
    pub fn parse(bytes: &[u8], format: Format, path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let text = text::decode(bytes, &name)?;
        let bom_encoding = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        if bom_encoding.is_some_and(|encoding| encoding != UTF_8) {
            let message = format!("{name} is saved as UTF-16, which the host cannot read.");
            return Err(Error::new(
                Code::ConfigInvalid,
                message,
                "Save the file as UTF-8, then try again.",
            ));
        }
        let crlf =
            text.contains('\n') && text.matches("\r\n").count() == text.matches('\n').count();
        let text = if crlf {
            text.replace("\r\n", "\n")
        } else {
            text
        };
        let value = format.parse(&text).map_err(|cause| {
            let message = format!(
                "{name} is not valid {format}: {}.",
                cause.trim_end_matches('.')
            );
            Error::new(
                Code::ConfigInvalid,
                message,
                "Fix that file, then try again.",
            )
        })?;
        Ok(Self {
            value,
            format,
            name,
            text,
            bom: bom_encoding.is_some(),
            crlf,
        })
    }

    /// Returns the file's content after changing its value to `value`. Comments, layout, line
    /// endings and the byte-order mark are preserved.
    pub fn render_with(&self, value: &Value) -> Result<Vec<u8>> {
        let edited = match self.format {
            _ if *value == self.value => Some(self.text.clone()),
            Format::Json | Format::Jsonc => json::rewrite(&self.text, &self.value, value),
            Format::Toml => toml::rewrite(&self.text, &self.value, value),
            Format::Yaml => yaml::rewrite(&self.text, &self.value, value),
        };
        // Parse the result again, to catch any layout that the editors handle incorrectly.
        let verified = edited.filter(|text| self.format.parse(text).as_ref() == Ok(value));
        let text = verified.ok_or_else(|| {
            let message = format!(
                "{} has a layout that agentflow cannot edit safely.",
                self.name
            );
            let hint = "Remove any duplicate key, and write YAML lists with dashes and not \
                brackets. Then try again.";
            Error::new(Code::ConfigInvalid, message, hint)
        })?;
        let text = if self.crlf {
            text.replace('\n', "\r\n")
        } else {
            text
        };
        Ok([if self.bom { BOM } else { "" }, &text]
            .concat()
            .into_bytes())
    }
}

impl Format {
    fn parse(self, text: &str) -> Result<Value, String> {
        match self {
            Self::Json => json::parse(text),
            Self::Jsonc => json::parse_with_comments(text),
            Self::Toml => toml::parse(text),
            Self::Yaml => yaml::parse(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            any::<bool>().prop_map(Value::from),
            (0..3).prop_map(Value::from),
            text()
        ];
        scalar.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(text(), 0..3).prop_map(Value::from),
                object(inner)
            ]
        })
    }

    fn text() -> impl Strategy<Value = Value> {
        r#"[a数 #:'"\\\[-]{0,4}"#.prop_map(Value::from)
    }

    fn object(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
        prop::collection::btree_map("[ab.]", values, 0..3).prop_map(Value::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_value_can_be_rewritten_to_any_other(
            steps in prop::collection::vec(object(value()), 1..4),
        ) {
            for (format, start) in [
                (Format::Json, ""),
                (Format::Jsonc, "// # mine\n"),
                (Format::Jsonc, "{ /* # mine */ }"),
                (Format::Toml, "# mine\r\n"),
                (Format::Yaml, "# mine\n[]\n"),
            ] {
                let path = Path::new("f");
                let mut bytes = start.as_bytes().to_vec();
                for step in &steps {
                    let wanted = match format {
                        Format::Yaml => json!([steps[0], step]),
                        _ => step.clone(),
                    };
                    bytes = Document::parse(&bytes, format, path)?.render_with(&wanted)?;
                    prop_assert_eq!(Document::parse(&bytes, format, path)?.value, wanted);
                    let has_comment = String::from_utf8_lossy(&bytes).contains("# mine");
                    prop_assert_eq!(has_comment, !start.is_empty());
                }
            }
        }
    }
}
