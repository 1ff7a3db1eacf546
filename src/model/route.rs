//! Which model a task or worker asks for (`route.*`), and which one ran (`runtime.*`).

use serde::Serialize;

use super::{Metadata, Task};
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Route {
    pub provider: String,
    pub model: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RouteSource {
    Task,
    Worker,
    #[default]
    Unset,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct DeclaredRoute {
    pub provider: String,
    pub model: String,
    pub source: RouteSource,
    /// Declared the old way, as `runtime.*` keys.
    pub legacy: bool,
}

impl Route {
    /// The `provider` and `model` arguments, which come together or not at all.
    pub fn from_arguments(provider: &str, model: &str) -> Result<Option<Self>> {
        match (provider.trim(), model.trim()) {
            ("", "") => Ok(None),
            ("", _) | (_, "") => Err(Error::invalid(
                "provider and model go together, and only one of them was given.",
                "Give both, or leave both out.",
            )),
            (provider, model) => Ok(Some(Self {
                provider: provider.into(),
                model: model.into(),
            })),
        }
    }

    pub fn declare_in(&self, metadata: &mut Metadata) {
        metadata.insert("route.provider".into(), self.provider.clone());
        metadata.insert("route.model".into(), self.model.clone());
    }

    /// What its holder reported, else what an old client declared with the same keys.
    pub fn observed_on(task: &Task) -> Self {
        let declared = Self::observed(&task.metadata);
        let reported = |key| Some(task.work.holder.as_ref()?.report.get(key)?.to_owned());
        Self {
            provider: reported("provider").unwrap_or(declared.provider),
            model: reported("model").unwrap_or(declared.model),
        }
    }

    fn observed(metadata: &Metadata) -> Self {
        Self::read(metadata, "runtime.provider", "runtime.model")
    }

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
    pub fn of_task(task: &Metadata) -> Self {
        Self::read(task, RouteSource::Task).unwrap_or_default()
    }

    /// The task's declaration, else its worker's.
    pub fn of_task_or_worker(task: &Metadata, worker: &Metadata) -> Self {
        Self::read(task, RouteSource::Task)
            .or_else(|| Self::read(worker, RouteSource::Worker))
            .unwrap_or_default()
    }

    pub fn is_set(&self) -> bool {
        self.source != RouteSource::Unset
    }

    fn read(metadata: &Metadata, source: RouteSource) -> Option<Self> {
        let declared = Route::read(metadata, "route.provider", "route.model");
        let legacy = declared == Route::default() && !metadata.contains_key("runtime.status");
        let route = if legacy {
            Route::observed(metadata)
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
