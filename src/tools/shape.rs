//! The shape of a tool's arguments, read from their type. It guides coercion and is published as the input schema.

use std::ops::RangeInclusive;

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

/// Types that hold themselves are followed this far, and are free objects from there on.
const MAX_DEPTH: usize = 12;

#[derive(Clone, Debug)]
pub enum Shape {
    Text,
    Date,
    Choice(Vec<String>),
    Integer(RangeInclusive<i128>),
    Number,
    Boolean,
    List(Box<Shape>),
    /// Any keys, with values of one shape.
    Map(Box<Shape>),
    Record(Vec<Field>),
    /// Any JSON; what it must hold is the operation's business.
    Free,
    /// Published as the first; a value that is plainly one of the others passes too.
    Either(Vec<Shape>),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub shape: Shape,
    pub required: bool,
    pub description: Option<String>,
}

/// The fields of the argument type `A`.
pub fn fields_of<A: JsonSchema>() -> Vec<Field> {
    // Left as references, a type's own doc comment stays in `$defs`, and only the field's is published.
    let root = SchemaGenerator::default()
        .into_root_schema_for::<A>()
        .to_value();
    read_fields(&root, &root, 0)
}

fn read_fields(schema: &Value, root: &Value, depth: usize) -> Vec<Field> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let field = |(name, property): (&String, &Value)| Field {
        name: name.clone(),
        shape: read(property, root, depth + 1),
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

fn read(schema: &Value, root: &Value, depth: usize) -> Shape {
    if depth > MAX_DEPTH {
        return Shape::Free;
    }
    if let Some(target) = schema["$ref"]
        .as_str()
        .and_then(|path| root.pointer(path.trim_start_matches('#')))
    {
        return read(target, root, depth + 1);
    }
    if let Some(options) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        let options = options.iter().filter(|option| option["type"] != "null");
        return unite(
            options
                .map(|option| read(option, root, depth + 1))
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
            "array" => Some(Shape::List(Box::new(read(
                &schema["items"],
                root,
                depth + 1,
            )))),
            "object" if schema.get("properties").is_some() => {
                Some(Shape::Record(read_fields(schema, root, depth)))
            }
            "object" => Some(Shape::Map(Box::new(read(
                &schema["additionalProperties"],
                root,
                depth + 1,
            )))),
            _ => None,
        });
    unite(shapes.collect())
}

/// One shape for a value that may be any of `options`.
fn unite(mut options: Vec<Shape>) -> Shape {
    let choices = |option: &Shape| {
        if let Shape::Choice(words) = option {
            Some(words.clone())
        } else {
            None
        }
    };
    if options.len() <= 1 {
        options.pop().unwrap_or(Shape::Free)
    } else if let Some(words) = options.iter().map(choices).collect::<Option<Vec<_>>>() {
        Shape::Choice(words.concat())
    } else if options
        .iter()
        .all(|option| matches!(option, Shape::Record(_)))
    {
        Shape::Map(Box::new(Shape::Free))
    } else {
        Shape::Either(options)
    }
}

fn integer_range(format: &str) -> RangeInclusive<i128> {
    let bits = format
        .trim_start_matches(char::is_alphabetic)
        .parse()
        .unwrap_or(64_u32)
        .min(64);
    // SQLite stores nothing above i64::MAX.
    if format.starts_with('u') {
        0..=(1 << bits.min(63)) - 1
    } else {
        -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
    }
}

/// A JSON Schema that every host accepts: inline, one `type` a property, `items` on every array.
pub fn publish(fields: &[Field]) -> Map<String, Value> {
    let property = |field: &Field| {
        let mut schema = field.shape.publish();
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
    fn publish(&self) -> Value {
        match self {
            Self::Text | Self::Date => json!({"type": "string"}),
            Self::Choice(words) => json!({"type": "string", "enum": words}),
            Self::Integer(_) => json!({"type": "integer"}),
            Self::Number => json!({"type": "number"}),
            Self::Boolean => json!({"type": "boolean"}),
            Self::List(item) => json!({"type": "array", "items": item.publish()}),
            Self::Map(_) | Self::Free => json!({"type": "object"}),
            Self::Record(fields) => publish(fields).into(),
            Self::Either(options) => options[0].publish(),
        }
    }

    /// Whether it takes JSON of any shape, or a list or map of such.
    pub fn is_free(&self) -> bool {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.is_free(),
            other => matches!(other, Self::Free),
        }
    }

    /// Completes "must be …".
    pub fn wanted(&self) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::Date => "a date such as \"2026-12-25\"".into(),
            Self::Choice(words) => format!("one of {}", words.join(", ")),
            Self::Integer(_) => "an integer".into(),
            Self::Number => "a number".into(),
            Self::Boolean => "true or false".into(),
            Self::List(item) => format!("a list, each item {}", item.wanted()),
            Self::Map(value) if matches!(**value, Self::Text) => {
                "an object with string values".into()
            }
            Self::Map(_) | Self::Free => "an object".into(),
            Self::Record(fields) => format!("an object with {}", signature(fields)),
            Self::Either(options) => options
                .iter()
                .map(Self::wanted)
                .collect::<Vec<_>>()
                .join(", or "),
        }
    }
}

/// The names of `fields` for a hint, the required ones first.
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
