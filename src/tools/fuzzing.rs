//! Runs argument coercion on arbitrary input, for property tests and the fuzzer. No tool is
//! executed.

use super::coerce::{Coercion, unwrap_arguments};
use super::raw;
use super::table::TABLE;
use crate::error::Code;

/// Coerces `arguments` for the tool `name`, and returns whether they were accepted.
///
/// # Panics
///
/// Panics if an error has an unexpected code or no hint, or if coercing the output a second time
/// changes it.
pub fn try_coercing(name: &str, arguments: &str) -> bool {
    let Some(tool) = TABLE.iter().find(|tool| tool.name == name) else {
        return false;
    };
    let coerce = |json: &str| {
        let object = unwrap_arguments(json)?;
        let mut coercion = Coercion::default();
        coercion
            .convert_arguments(tool.fields(), &raw::entries(&object).unwrap_or_default())
            .map(|()| coercion)
    };
    match coerce(arguments) {
        Ok(first) => {
            assert!(
                raw::entries(&first.json).is_some(),
                "{arguments} became {}",
                first.json
            );
            let second = coerce(&first.json)
                .unwrap_or_else(|error| panic!("{} was refused: {error}", first.json));
            assert_eq!((second.json, second.warnings), (first.json, Vec::new()));
            true
        }
        Err(error) => {
            assert!(
                matches!(error.code, Code::InvalidArgument | Code::LimitExceeded)
                    && !error.hint_for(crate::error::Audience::Agent).is_empty()
            );
            false
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use heck::ToLowerCamelCase;
    use serde_json::{Value, json};

    use super::super::shape::{Field, Shape};
    use super::*;

    /// Returns a correctly typed value of `shape`, and the same value as a model might send it.
    fn clean_and_sloppy(rng: &mut Rng, shape: &Shape) -> (Value, Value) {
        let (clean, sloppy) = match shape {
            Shape::Text | Shape::Date => {
                let text =
                    json!(rng.choice(["plain", "3", "true", "null", "{\"a\":1}", "名 \"x\"\n"]));
                return (text.clone(), text);
            }
            Shape::Choice(choices) => {
                let choice = rng.choice(choices).unwrap();
                return (json!(choice), json!(format!(" {}", choice.to_uppercase())));
            }
            Shape::OneOf(options) => {
                let (clean, _) = clean_and_sloppy(rng, &options[0]);
                return (clean.clone(), clean);
            }
            Shape::Integer(_) => (json!(7), if rng.bool() { json!(7) } else { json!(7.9) }),
            Shape::Number => (json!(2.5), json!(2.5)),
            Shape::Boolean => (json!(true), json!(true)),
            Shape::Untyped => (json!({"a": [1, null]}), json!({"a": [1, null]})),
            Shape::Map(value) if matches!(**value, Shape::Text) => {
                (json!({"aB": "1"}), json!({"aB": 1, "c": null}))
            }
            Shape::Map(_) => (json!({}), json!({})),
            Shape::Record(fields) => clean_and_sloppy_record(rng, fields),
            Shape::List(item) => {
                let (clean, sloppy): (Vec<_>, Vec<_>) = (0..rng.usize(..3))
                    .map(|_| clean_and_sloppy(rng, item))
                    .unzip();
                if sloppy.len() == 1 && sloppy[0].is_string() && rng.bool() {
                    return (clean.into(), sloppy[0].clone());
                }
                (clean.into(), sloppy.into())
            }
        };
        (
            clean,
            if rng.bool() {
                json!(sloppy.to_string())
            } else {
                sloppy
            },
        )
    }

    /// Like [`clean_and_sloppy`], for an object with the given `fields`.
    fn clean_and_sloppy_record(rng: &mut Rng, fields: &[Field]) -> (Value, Value) {
        let mut clean = json!({});
        let mut sloppy = json!({});
        for field in fields {
            let name = if rng.bool() {
                field.name.to_lower_camel_case()
            } else {
                field.name.clone()
            };
            if field.required || rng.bool() {
                (clean[&field.name], sloppy[name]) = clean_and_sloppy(rng, &field.shape);
            } else if rng.bool() {
                sloppy[name] = Value::Null;
            }
        }
        (clean, sloppy)
    }

    #[test]
    fn every_tool_reads_sloppy_arguments_as_the_clean_ones() {
        let mut rng = Rng::with_seed(1);
        for tool in TABLE.iter().cycle().take(TABLE.len() * 30) {
            let (clean, sloppy) = clean_and_sloppy_record(&mut rng, tool.fields());
            let sloppy = sloppy.to_string();
            let mut coercion = Coercion::default();
            let outcome =
                coercion.convert_arguments(tool.fields(), &raw::entries(&sloppy).unwrap());
            assert!(
                outcome.is_ok() && coercion.warnings.is_empty(),
                "{} {sloppy}: {outcome:?}",
                tool.name
            );
            assert_eq!(coercion.json, clean.to_string(), "{} {sloppy}", tool.name);
        }
    }
}
