//! A host's config file as a JSON value, and a changed value written back with the rest of the text untouched.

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

pub struct Document {
    pub value: Value,
    format: Format,
    name: String,
    /// Without its byte-order mark, and with plain line feeds if `crlf`.
    text: String,
    bom: bool,
    crlf: bool,
}

impl Document {
    /// A missing file reads as an empty one.
    pub fn read(path: &Path, format: Format) -> Result<Self> {
        Self::parse(&disk::read(path)?.unwrap_or_default(), format, path)
    }

    pub fn parse(bytes: &[u8], format: Format, path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let text = text::decode(bytes, &name)?;
        let mark = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        if mark.is_some_and(|encoding| encoding != UTF_8) {
            let message = format!("{name} is saved as UTF-16, which its host cannot read.");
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
                "Mend that file, then try again.",
            )
        })?;
        Ok(Self {
            value,
            format,
            name,
            text,
            bom: mark.is_some(),
            crlf,
        })
    }

    /// The file's bytes once it holds `value`.
    pub fn holding(&self, value: &Value) -> Result<Vec<u8>> {
        let edited = match self.format {
            _ if *value == self.value => Some(self.text.clone()),
            Format::Json | Format::Jsonc => json::rewrite(&self.text, &self.value, value),
            Format::Toml => toml::rewrite(&self.text, &self.value, value),
            Format::Yaml => yaml::rewrite(&self.text, &self.value, value),
        };
        // Reading the result back catches every layout that the editors get wrong.
        let text = edited.filter(|text| self.format.parse(text).as_ref() == Ok(value)).ok_or_else(|| {
            let message = format!("{} is laid out in a way that cannot be edited safely.", self.name);
            let hint = "Look for a key that appears twice, or a YAML list written in brackets; then try again.";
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
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_file_can_be_taken_from_any_value_to_any_other(steps in prop::collection::vec(object(value()), 1..4)) {
            for (format, start) in [(Format::Json, ""), (Format::Jsonc, "// # mine\n"), (Format::Jsonc, "{ /* # mine */ }"), (Format::Toml, "# mine\r\n"), (Format::Yaml, "# mine\n[]\n")] {
                let mut bytes = start.as_bytes().to_vec();
                for step in &steps {
                    let wanted = if format == Format::Yaml { json!([steps[0], step]) } else { step.clone() };
                    bytes = Document::parse(&bytes, format, Path::new("f"))?.holding(&wanted)?;
                    prop_assert_eq!(Document::parse(&bytes, format, Path::new("f"))?.value, wanted);
                    prop_assert_eq!(String::from_utf8_lossy(&bytes).contains("# mine"), !start.is_empty());
                }
            }
        }
    }
}
