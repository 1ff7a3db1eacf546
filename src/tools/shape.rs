//! A simplified schema of a tool's arguments, derived from their Rust type.
//!
//! The same [`Shape`] drives argument coercion and is published to clients as the tool's input
//! schema.

use std::ops::RangeInclusive;

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

/// The depth at which reading a schema stops, so that recursive types terminate. Anything deeper
/// becomes [`Shape::Untyped`].
const MAX_DEPTH: usize = 12;

/// The expected type of one JSON value.
#[derive(Clone, Debug)]
pub enum Shape {
    Text,
    Date,
    /// One of a fixed set of strings.
    Choice(Vec<String>),
    Integer(RangeInclusive<i128>),
    Number,
    Boolean,
    List(Box<Shape>),
    /// An object with arbitrary keys, whose values all have one shape.
    Map(Box<Shape>),
    /// An object with known fields.
    Record(Vec<Field>),
    /// Any JSON. The operation validates the content itself.
    Untyped,
    /// One of several shapes. Only the first is published, but a value that already has the type of
    /// another is accepted too.
    OneOf(Vec<Shape>),
}

/// One argument of a tool, or one field of a nested object.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub shape: Shape,
    pub required: bool,
    pub description: Option<String>,
}

/// Returns the fields of the argument type `A`.
pub fn fields_of<A: JsonSchema>() -> Vec<Field> {
    // Subschemas are not inlined. A type's own doc comment then stays in `$defs`, and only the doc
    // comment of the field is published.
    let root = SchemaGenerator::default()
        .into_root_schema_for::<A>()
        .to_value();
    read_fields(&root, &root, 0)
}

/// Reads the properties of an object `schema`. References are resolved against `root`.
fn read_fields(schema: &Value, root: &Value, depth: usize) -> Vec<Field> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let field = |(name, property): (&String, &Value)| Field {
        name: name.clone(),
        shape: read_shape(property, root, depth + 1),
        required: required.iter().any(|listed| listed == name),
        description: property["description"]
            .as_str()
            .map(|text| text.replace('\n', " ")),
    };
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(field)
        .collect()
}

/// Converts a JSON Schema to a shape. References are resolved against `root`.
fn read_shape(schema: &Value, root: &Value, depth: usize) -> Shape {
    if depth > MAX_DEPTH {
        return Shape::Untyped;
    }
    if let Some(target) = schema["$ref"]
        .as_str()
        .and_then(|path| root.pointer(path.trim_start_matches('#')))
    {
        return read_shape(target, root, depth + 1);
    }
    if let Some(options) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        let options = options.iter().filter(|option| option["type"] != "null");
        return combine_alternatives(
            options
                .map(|option| read_shape(option, root, depth + 1))
                .collect(),
        );
    }
    let choices = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("const"));
    let choices: Vec<String> = choices
        .filter_map(Value::as_str)
        .map(String::from)
        .collect();
    if !choices.is_empty() {
        return Shape::Choice(choices);
    }
    let types = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let shapes = types
        .iter()
        .filter_map(Value::as_str)
        .filter_map(|name| match name {
            "string" if schema["format"] == "date" => Some(Shape::Date),
            "string" => Some(Shape::Text),
            "integer" => Some(Shape::Integer(integer_range(
                schema["format"].as_str().unwrap_or_default(),
            ))),
            "number" => Some(Shape::Number),
            "boolean" => Some(Shape::Boolean),
            "array" => Some(Shape::List(Box::new(read_shape(
                &schema["items"],
                root,
                depth + 1,
            )))),
            "object" if schema.get("properties").is_some() => {
                Some(Shape::Record(read_fields(schema, root, depth)))
            }
            "object" => Some(Shape::Map(Box::new(read_shape(
                &schema["additionalProperties"],
                root,
                depth + 1,
            )))),
            _ => None,
        });
    combine_alternatives(shapes.collect())
}

/// Combines the alternatives in `options` into one shape.
fn combine_alternatives(mut options: Vec<Shape>) -> Shape {
    let choices_of = |option: &Shape| {
        if let Shape::Choice(choices) = option {
            Some(choices.clone())
        } else {
            None
        }
    };
    if options.len() <= 1 {
        options.pop().unwrap_or(Shape::Untyped)
    } else if let Some(choices) = options.iter().map(choices_of).collect::<Option<Vec<_>>>() {
        Shape::Choice(choices.concat())
    } else if options
        .iter()
        .all(|option| matches!(option, Shape::Record(_)))
    {
        Shape::Map(Box::new(Shape::Untyped))
    } else {
        Shape::OneOf(options)
    }
}

/// Returns the values allowed by a schemars integer format such as `uint32` or `int64`.
fn integer_range(format: &str) -> RangeInclusive<i128> {
    let bits = format
        .trim_start_matches(char::is_alphabetic)
        .parse()
        .unwrap_or(64_u32)
        .min(64);
    // Unsigned values are limited to 63 bits, because SQLite cannot store more than i64::MAX.
    if format.starts_with('u') {
        0..=(1 << bits.min(63)) - 1
    } else {
        -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
    }
}

/// Returns the JSON Schema of an object with `fields`, in the subset that every host accepts: no
/// references, one `type` for each property, and `items` on every array.
pub fn json_schema(fields: &[Field]) -> Map<String, Value> {
    let property = |field: &Field| {
        let mut schema = field.shape.json_schema();
        if let Some(description) = &field.description {
            schema["description"] = json!(description);
        }
        (field.name.clone(), schema)
    };
    let mut schema = Map::new();
    schema.insert("type".into(), json!("object"));
    schema.insert(
        "properties".into(),
        fields.iter().map(property).collect::<Map<_, _>>().into(),
    );
    let required: Vec<&str> = fields
        .iter()
        .filter(|field| field.required)
        .map(|field| &*field.name)
        .collect();
    if !required.is_empty() {
        schema.insert("required".into(), json!(required));
    }
    schema
}

impl Shape {
    fn json_schema(&self) -> Value {
        match self {
            Self::Text | Self::Date => json!({"type": "string"}),
            Self::Choice(choices) => json!({"type": "string", "enum": choices}),
            Self::Integer(_) => json!({"type": "integer"}),
            Self::Number => json!({"type": "number"}),
            Self::Boolean => json!({"type": "boolean"}),
            Self::List(item) => json!({"type": "array", "items": item.json_schema()}),
            Self::Map(_) | Self::Untyped => json!({"type": "object"}),
            Self::Record(fields) => json_schema(fields).into(),
            Self::OneOf(options) => options[0].json_schema(),
        }
    }

    /// Returns whether this shape is `Untyped`, or a list or map of untyped values.
    pub fn is_untyped(&self) -> bool {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.is_untyped(),
            other => matches!(other, Self::Untyped),
        }
    }

    /// Describes the shape for an error message. The text completes "must be …".
    pub fn describe(&self) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::Date => "a date such as \"2026-12-25\"".into(),
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
            Self::Integer(_) => "an integer".into(),
            Self::Number => "a number".into(),
            Self::Boolean => "true or false".into(),
            Self::List(item) => format!("a list in which each item is {}", item.describe()),
            Self::Map(value) if matches!(**value, Self::Text) => {
                "an object with string values".into()
            }
            Self::Map(_) | Self::Untyped => "an object".into(),
            Self::Record(fields) => format!("an object with {}", signature(fields)),
            Self::OneOf(options) => options
                .iter()
                .map(Self::describe)
                .collect::<Vec<_>>()
                .join(", or "),
        }
    }
}

/// Lists the names of `fields` for a hint, with the required ones first.
pub fn signature(fields: &[Field]) -> String {
    let names = |required| {
        let chosen = fields.iter().filter(|field| field.required == required);
        chosen
            .map(|field| &*field.name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    match (names(true), names(false)) {
        (required, optional) if required.is_empty() && optional.is_empty() => "no arguments".into(),
        (required, optional) if optional.is_empty() => required,
        (required, optional) if required.is_empty() => format!("any of {optional}"),
        (required, optional) => format!("{required} and optionally {optional}"),
    }
}
