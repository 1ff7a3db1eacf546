//! Routes. A route is a model provider together with a model name.
//!
//! A task or a worker declares the route that it wants in its `route.*` metadata keys. The route
//! that an agent actually used is reported in the `runtime.*` keys. Old clients also use the
//! `runtime.*` keys to declare a route.

use serde::Serialize;

use super::{Metadata, Task};
use crate::error::{Error, Result};

/// A provider and a model. An empty string means that the part is not set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Route {
    pub provider: String,
    pub model: String,
}

/// The record on which a route was declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RouteSource {
    Task,
    Worker,
    #[default]
    Unset,
}

/// The route that a task should use, and where it was declared.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DeclaredRoute {
    pub provider: String,
    pub model: String,
    pub source: RouteSource,
    /// Whether the route was declared in the old way, with `runtime.*` keys.
    pub legacy: bool,
}

impl Route {
    /// Reads a tool's `provider` and `model` arguments. Returns `None` if both are blank, and an
    /// error if only one is.
    pub fn from_arguments(provider: &str, model: &str) -> Result<Option<Self>> {
        match (provider.trim(), model.trim()) {
            ("", "") => Ok(None),
            ("", _) | (_, "") => Err(Error::invalid(
                "Only one of provider and model was given, but they must be given together.",
                "Give both, or leave both out.",
            )),
            (provider, model) => Ok(Some(Self {
                provider: provider.into(),
                model: model.into(),
            })),
        }
    }

    /// Writes this route to the `route.*` keys of `metadata`.
    pub fn declare_in(&self, metadata: &mut Metadata) {
        metadata.insert("route.provider".into(), self.provider.clone());
        metadata.insert("route.model".into(), self.model.clone());
    }

    /// Returns the route that the task's owner reported. A part that was not reported is taken from
    /// the task's own `runtime.*` keys, which an old client may have set.
    pub fn observed_on(task: &Task) -> Self {
        let declared = Self::from_runtime_keys(&task.metadata);
        let reported = |key| Some(task.work.owner.as_ref()?.report.get(key)?.to_owned());
        Self {
            provider: reported("provider").unwrap_or(declared.provider),
            model: reported("model").unwrap_or(declared.model),
        }
    }

    fn from_runtime_keys(metadata: &Metadata) -> Self {
        Self::read(metadata, "runtime.provider", "runtime.model")
    }

    /// Reads a route from the two given metadata keys.
    fn read(metadata: &Metadata, provider: &str, model: &str) -> Self {
        let value = |key| {
            metadata
                .get(key)
                .map_or("", |value| value.trim())
                .to_owned()
        };
        Self {
            provider: value(provider),
            model: value(model),
        }
    }
}

impl DeclaredRoute {
    /// Returns the route declared in a task's metadata.
    pub fn of_task(task: &Metadata) -> Self {
        Self::read(task, RouteSource::Task).unwrap_or_default()
    }

    /// Returns the route declared on the task or, if it has none, the route declared on its worker.
    pub fn of_task_or_worker(task: &Metadata, worker: &Metadata) -> Self {
        Self::read(task, RouteSource::Task)
            .or_else(|| Self::read(worker, RouteSource::Worker))
            .unwrap_or_default()
    }

    pub fn is_set(&self) -> bool {
        self.source != RouteSource::Unset
    }

    /// Reads the `route.*` keys, and falls back to the `runtime.*` keys. If `runtime.status` is
    /// present, those keys are an agent's report and not a declaration, so they are ignored.
    fn read(metadata: &Metadata, source: RouteSource) -> Option<Self> {
        let declared = Route::read(metadata, "route.provider", "route.model");
        let legacy = declared == Route::default() && !metadata.contains_key("runtime.status");
        let route = if legacy {
            Route::from_runtime_keys(metadata)
        } else {
            declared
        };
        (route != Route::default()).then_some(Self {
            provider: route.provider,
            model: route.model,
            source,
            legacy,
        })
    }
}
