//! Builds the requests that set up a new ACP session: a mode in which the agent asks for
//! permission, and the declared model.

use serde_json::{Value, json};

use crate::agents::event::items;

/// The names that agents use for the mode in which they can work but ask first, best match first.
const ASKING_MODES: [&str; 6] = ["default", "manual", "build", "agent", "interactive", "ask"];

pub struct SetupRequest {
    pub method: &'static str,
    pub params: Value,
    /// Whether an error can be ignored, because the session already has the requested value.
    pub is_optional: bool,
}

/// Returns the requests to send, given the agent's response to `session/new`.
pub fn requests(session: &Value, model: Option<&str>) -> Vec<SetupRequest> {
    let mut requests = Vec::new();
    if let Some(modes) = Setting::find(session, "mode") {
        // Copilot's ids are URLs, with the name after a `#`.
        let named = |name| modes.value_where(|id| id.rsplit('#').next() == Some(name));
        let mode = ASKING_MODES.into_iter().find_map(named).or(modes.current);
        requests.extend(mode.map(|mode| modes.request(session, mode)));
    }
    if let Some((model, models)) = model.zip(Setting::find(session, "model")) {
        // OpenCode's ids have the form `provider/model`.
        let has_provider = |id: &str| id.split_once('/').is_some_and(|(_, name)| name == model);
        let id = models
            .value_where(|id| id == model)
            .or(models.value_where(has_provider));
        requests.push(models.request(session, id.unwrap_or(model)));
    }
    requests
}

/// A setting of the session, with the values that the agent offers for it.
struct Setting<'a> {
    /// Either `mode` or `model`.
    category: &'static str,
    /// The id in `configOptions`, or `None` if the agent has only the older, separate methods.
    option_id: Option<&'a str>,
    values: Vec<&'a str>,
    current: Option<&'a str>,
}

impl<'a> Setting<'a> {
    fn find(session: &'a Value, category: &'static str) -> Option<Self> {
        let is_wanted =
            |option: &&Value| option["category"] == category || option["id"] == category;
        if let Some(option) = items(&session["configOptions"]).find(is_wanted) {
            // An entry is either a value or a group of values.
            let entries =
                items(&option["options"]).flat_map(|entry| items(&entry["options"]).chain([entry]));
            return Some(Self {
                category,
                option_id: option["id"].as_str(),
                values: entries
                    .filter_map(|entry| entry["value"].as_str())
                    .collect(),
                current: option["currentValue"].as_str(),
            });
        }
        let [state, available, id, current] = match category {
            "mode" => ["modes", "availableModes", "id", "currentModeId"],
            _ => ["models", "availableModels", "modelId", "currentModelId"],
        };
        let state = session.get(state).filter(|state| state.is_object())?;
        let entries = items(&state[available]);
        Some(Self {
            category,
            option_id: None,
            values: entries.filter_map(|entry| entry[id].as_str()).collect(),
            current: state[current].as_str(),
        })
    }

    fn value_where(&self, is_wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        self.values.iter().copied().find(|value| is_wanted(value))
    }

    /// Returns the request that changes this setting to `value`.
    fn request(&self, session: &Value, value: &str) -> SetupRequest {
        let id = &session["sessionId"];
        let (method, params) = match (self.option_id, self.category) {
            (Some(option), _) => (
                "session/set_config_option",
                json!({"sessionId": id, "configId": option, "value": value}),
            ),
            (None, "mode") => (
                "session/set_mode",
                json!({"sessionId": id, "modeId": value}),
            ),
            (None, _) => (
                "session/set_model",
                json!({"sessionId": id, "modelId": value}),
            ),
        };
        SetupRequest {
            method,
            params,
            is_optional: self.current == Some(value),
        }
    }
}
