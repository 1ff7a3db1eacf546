//! The definition of one tool: its name, its description, who may call it, and the operation that
//! it runs.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::shape::{self, Field, Shape};
use crate::error::{Error, Result};
use crate::model::{Role, json};
use crate::ops::Context;

/// The name of the argument that selects the project.
pub(super) const NAMESPACE: &str = "namespace_id";
/// The name of the argument that selects a page of the reply.
pub(super) const CURSOR: &str = "cursor";

/// A type-erased operation. It takes the coerced arguments and returns the reply, both as JSON
/// text.
type Operation = dyn Fn(&Context, String) -> Result<String> + Send + Sync;

/// What a call may do to the project, from the least to the most risky. Hosts use this to decide
/// whether to ask the user first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Effect {
    Reads,
    /// Adds records or advances work, without losing data.
    Adds,
    /// Overwrites or deletes stored data.
    Overwrites,
    /// Is so hard to undo that the user should agree first.
    NeedsConsent,
}

/// One entry of the tool table.
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    /// Whether the tool may run a project's `external` operations, such as a push.
    pub has_external_effects: bool,
    /// The roles that may call the tool on a server that was started with `--role`.
    pub(super) roles: &'static [Role],
    /// Whether the tool is listed under `--core`.
    pub(super) core: bool,
    pub(super) execute: Box<Operation>,
    /// Derives `fields` from the operation's argument type.
    derive_fields: fn() -> Vec<Field>,
    /// The tool's arguments. They are derived on first use, so that a server does not have to build
    /// every schema to answer one call.
    fields: OnceLock<Vec<Field>>,
}

impl Tool {
    /// Defines a tool that changes nothing. Hosts run such tools without asking the user.
    pub(super) fn read<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + 'static>(
        name: &'static str,
        roles: &'static [Role],
        description: &'static str,
        operation: fn(&Context, A) -> Result<R>,
    ) -> Self {
        Self {
            effect: Effect::Reads,
            ..Self::write(name, roles, description, operation)
        }
    }

    /// Defines a tool that changes the project. Its effect starts as [`Effect::Adds`].
    pub(super) fn write<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + 'static>(
        name: &'static str,
        roles: &'static [Role],
        description: &'static str,
        operation: fn(&Context, A) -> Result<R>,
    ) -> Self {
        let execute = Box::new(move |cx: &Context, json: String| {
            let arguments =
                serde_json::from_str(&json).map_err(|cause| deserialize_error(&json, &cause))?;
            drop(json);
            serde_json::to_string(&operation(cx, arguments)?).map_err(|cause| {
                Error::internal(format!("The reply could not be written as JSON: {cause}."))
            })
        });
        Self {
            name,
            description,
            effect: Effect::Adds,
            has_external_effects: false,
            roles,
            core: false,
            execute,
            derive_fields: shape::fields_of::<A>,
            fields: OnceLock::new(),
        }
    }

    /// Lists the tool under `--core`.
    pub(super) fn core(self) -> Self {
        Self { core: true, ..self }
    }

    /// Marks the tool as one that overwrites or deletes data.
    pub(super) fn overwrites(self) -> Self {
        Self {
            effect: Effect::Overwrites,
            ..self
        }
    }

    /// Marks the tool as one that the user should confirm.
    pub(super) fn needs_consent(self) -> Self {
        Self {
            effect: Effect::NeedsConsent,
            ..self
        }
    }

    /// Marks the tool as one that may run `external` operations.
    pub(super) fn with_external_effects(self) -> Self {
        Self {
            has_external_effects: true,
            ..self
        }
    }

    pub(super) fn fields(&self) -> &[Field] {
        self.fields.get_or_init(self.derive_fields)
    }

    /// Returns whether the operation declares an argument with this name.
    pub(super) fn has_argument(&self, argument: &str) -> bool {
        self.fields().iter().any(|field| field.name == argument)
    }

    /// Returns whether a missing `namespace_id` may be inferred from the server's working
    /// directory. `namespace_delete` is excluded, because a deletion must name its target.
    pub(super) fn infers_namespace(&self) -> bool {
        self.name != "namespace_delete"
            && self
                .fields()
                .iter()
                .any(|field| field.name == NAMESPACE && field.required)
    }

    /// Returns the JSON Schema of the arguments, as shown in `tools/list`.
    pub fn input_schema(&self) -> Map<String, Value> {
        let mut fields = self.fields().to_vec();
        for field in fields.iter_mut().filter(|field| field.name == NAMESPACE) {
            field.required &= !self.infers_namespace();
        }
        // Any reply may be split into pages, so read-only tools with arguments also list `cursor`.
        if self.effect == Effect::Reads && !fields.is_empty() && !self.has_argument(CURSOR) {
            fields.push(Field {
                name: CURSOR.into(),
                shape: Shape::Text,
                required: false,
                description: None,
            });
        }
        shape::json_schema(&fields)
    }
}

/// Builds the error for arguments that passed coercion but could not be deserialized.
fn deserialize_error(arguments: &str, cause: &serde_json::Error) -> Error {
    let path = json::error_path(cause, arguments).unwrap_or_else(|| "arguments".into());
    let cause = &*json::message_without_position(cause);
    let is_unpaired_surrogate = cause.contains("surrogate") || cause.contains("hex escape");
    let cause = if is_unpaired_surrogate {
        "it contains an unpaired surrogate (\\uD800 to \\uDFFF), which is not valid Unicode"
    } else {
        cause
    };
    let message = format!(
        "`{}` is invalid: {cause:.300}.",
        super::spelling::excerpt(&path)
    );
    Error::invalid(message, "Correct that argument and repeat the call.")
}
