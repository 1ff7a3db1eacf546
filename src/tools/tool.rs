//! One row of the tool table.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::shape::{self, Field, Shape};
use crate::error::{Error, Result};
use crate::model::{Role, json};
use crate::ops::Context;

pub(super) const NAMESPACE: &str = "namespace_id";
pub(super) const CURSOR: &str = "cursor";

/// Takes clean arguments and gives the reply, both as JSON text.
type Runner = dyn Fn(&Context, String) -> Result<String> + Send + Sync;

/// What a call may do to the project. Hosts decide by this whether to ask the user.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Reads,
    /// Adds records or moves work on, and loses nothing.
    Adds,
    /// Overwrites or deletes what was stored.
    Overwrites,
    /// So hard to undo that a person should agree first.
    NeedsConsent,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Access,
    /// It may run a project's `external` operations, such as a push.
    pub reaches_outside: bool,
    pub(super) roles: &'static [Role],
    pub(super) core: bool,
    pub(super) run: Box<Runner>,
    derive_fields: fn() -> Vec<Field>,
    /// Derived on first use: a server must not pay for every schema to answer one call.
    fields: OnceLock<Vec<Field>>,
}

impl Tool {
    /// A tool that changes nothing. Hosts run these without asking.
    pub(super) fn read<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + 'static>(
        name: &'static str,
        roles: &'static [Role],
        description: &'static str,
        operation: fn(&Context, A) -> Result<R>,
    ) -> Self {
        Self {
            effect: Access::Reads,
            ..Self::write(name, roles, description, operation)
        }
    }

    pub(super) fn write<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + 'static>(
        name: &'static str,
        roles: &'static [Role],
        description: &'static str,
        operation: fn(&Context, A) -> Result<R>,
    ) -> Self {
        let run = Box::new(move |cx: &Context, json: String| {
            let arguments =
                serde_json::from_str(&json).map_err(|cause| undecodable(&json, &cause))?;
            drop(json);
            serde_json::to_string(&operation(cx, arguments)?).map_err(|cause| {
                Error::internal(format!("The reply could not be written as JSON: {cause}."))
            })
        });
        let (derive_fields, fields) = (shape::fields_of::<A>, OnceLock::new());
        let (effect, reaches_outside) = (Access::Adds, false);
        Self {
            name,
            description,
            effect,
            reaches_outside,
            roles,
            core: false,
            run,
            derive_fields,
            fields,
        }
    }

    /// Lists the tool under `--core`.
    pub(super) fn core(self) -> Self {
        Self { core: true, ..self }
    }

    pub(super) fn overwrites(self) -> Self {
        Self {
            effect: Access::Overwrites,
            ..self
        }
    }

    pub(super) fn needs_consent(self) -> Self {
        Self {
            effect: Access::NeedsConsent,
            ..self
        }
    }

    pub(super) fn reaching_outside(self) -> Self {
        Self {
            reaches_outside: true,
            ..self
        }
    }

    pub(super) fn fields(&self) -> &[Field] {
        self.fields.get_or_init(self.derive_fields)
    }

    pub(super) fn takes(&self, argument: &str) -> bool {
        self.fields().iter().any(|field| field.name == argument)
    }

    /// Whether the server's directory may stand in for `namespace_id`. A deletion must name its target.
    pub(super) fn finds_namespace(&self) -> bool {
        self.name != "namespace_delete"
            && self
                .fields()
                .iter()
                .any(|field| field.name == NAMESPACE && field.required)
    }

    pub fn input_schema(&self) -> Map<String, Value> {
        let mut fields = self.fields().to_vec();
        for field in fields.iter_mut().filter(|field| field.name == NAMESPACE) {
            field.required &= !self.finds_namespace();
        }
        // Any reply may be cut to fit the host.
        if self.effect == Access::Reads && !fields.is_empty() && !self.takes(CURSOR) {
            fields.push(Field {
                name: CURSOR.into(),
                shape: Shape::Text,
                required: false,
                description: None,
            });
        }
        shape::publish(&fields)
    }
}

fn undecodable(arguments: &str, cause: &serde_json::Error) -> Error {
    let path = json::path_of(cause, arguments).unwrap_or_else(|| "arguments".into());
    let cause = &*json::reason(cause);
    let is_half_character = cause.contains("surrogate") || cause.contains("hex escape");
    let cause = if is_half_character {
        "it holds half of a character, a lone \\uD800 to \\uDFFF"
    } else {
        cause
    };
    let message = format!(
        "`{}` is not usable: {cause:.300}.",
        super::spelling::excerpt(&path)
    );
    Error::invalid(message, "Correct that argument and repeat the call.")
}
